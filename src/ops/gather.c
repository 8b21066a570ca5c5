/* Reading elements by index. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"

static qm_status gather_shape(const qm_call *call)
{
    const qm_shape *x = &call->in[0]->shape, *indices = &call->in[1]->shape;
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_room(call, x->rank - 1 + indices->rank));
    qm_shape shape = {0};
    qm_shape_append(&shape, x, 0, axis);
    qm_shape_append(&shape, indices, 0, indices->rank);
    qm_shape_append(&shape, x, axis + 1, x->rank);
    call->out[0].shape = shape;
    return QM_OK;
}

/* Inlined for a constant size, where memcpy() is a single move. */
static inline void copy_blocks(char *to, const char *from, const size_t *blocks, size_t count,
                               size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + blocks[i] * size, size);
}

static qm_status gather(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *indices = call->in[1];
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    const qm_around around = qm_around_axis(x, axis);
    const size_t count = qm_tensor_count(indices), size = around.inner * qm_dtype_size(x->dtype);
    size_t *blocks = QM_NEW(call->scratch, size_t, count);
    if (!blocks)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_resolve_index(call, qm_tensor_int(indices, i), x->shape.dims[axis], &blocks[i]));
    for (size_t outer = 0; outer < around.outer; outer++) {
        char *to = (char *)call->out[0].data + outer * count * size;
        const char *from = (const char *)x->data + outer * around.size * size;
        if (size == sizeof(float))
            copy_blocks(to, from, blocks, count, sizeof(float));
        else
            copy_blocks(to, from, blocks, count, size);
    }
    return QM_OK;
}

static int gather_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node), indices = qm_node_input(node, 1)->tensor.shape.rank;
    return rank == QM_UNKNOWN || indices == QM_UNKNOWN ? QM_UNKNOWN : rank - 1 + indices;
}

const qm_op qm_gather_ops[] = {
    {"Gather", 2, 2, gather_shape, gather, QM_FLOW_SELECTS, .index_inputs = QM_INPUT(1),
     .rank = gather_rank},
    {0},
};
