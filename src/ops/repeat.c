/* Making a tensor larger by repeating it. */
#include "ops/families.h"
#include "ops/lists.h"
#include "ops/view.h"

static qm_status expand_shape(const qm_call *call)
{
    QM_TRY(qm_input_shape(call, 1, &call->out[0].shape));
    return qm_broadcast(call, &call->out[0].shape, &call->in[0]->shape);
}

static qm_status expand(const qm_call *call)
{
    qm_view_copy(qm_view_of(call->out), qm_view_broadcast(call->in[0], &call->out[0].shape));
    return QM_OK;
}

static int expand_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node), count = qm_list_length(node, 1);
    return rank == QM_UNKNOWN || count == QM_UNKNOWN ? QM_UNKNOWN : QM_MAX(rank, count);
}

static qm_status tile_shape(const qm_call *call)
{
    qm_shape shape = call->in[0]->shape;
    qm_list repeats;
    QM_TRY(qm_require_count(call, 1, (size_t)shape.rank));
    QM_TRY(qm_input_list(call, 1, &repeats));
    for (int i = 0; i < shape.rank; i++) {
        const int64_t times = repeats.items[i];
        QM_REQUIRE(call,
                   times >= 0 && !__builtin_mul_overflow(shape.dims[i], times, &shape.dims[i]),
                   "axis %d cannot be repeated %" PRId64 " times", i, times);
    }
    call->out[0].shape = shape;
    return QM_OK;
}

/* Puts the input in a corner of the output, and doubles what is there along one axis at a time. */
static qm_status tile(const qm_call *call)
{
    const qm_shape *shape = &call->out[0].shape;
    qm_view done = qm_view_of(call->out);
    done.shape = call->in[0]->shape;
    qm_view_copy(done, qm_view_of(call->in[0]));
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        for (int64_t *size = &done.shape.dims[axis]; *size < shape->dims[axis];) {
            const int64_t more = QM_MIN(*size, shape->dims[axis] - *size);
            qm_view_copy(qm_view_slice(done, axis, *size, more, 1),
                         qm_view_slice(done, axis, 0, more, 1));
            *size += more;
        }
    }
    return QM_OK;
}

const qm_op qm_repeat_ops[] = {
    QM_OP(Expand, 2, 2, expand_shape, expand, QM_FLOW_SELECTS, .shape_inputs = QM_INPUT(1),
          .rank = expand_rank),
    QM_OP(Tile, 2, 2, tile_shape, tile, QM_FLOW_SELECTS, .shape_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input),
    {0},
};
