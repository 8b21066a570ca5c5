/* The same elements in another order. */
#include "ops/families.h"
#include "ops/lists.h"
#include "ops/view.h"

static qm_status transposed_view(const qm_call *call, qm_view *out)
{
    const int rank = call->in[0]->shape.rank;
    qm_list list;
    QM_TRY(qm_attr_list(call, "perm", &list));
    if (list.count == 0)
        for (; list.count < rank; list.count++)
            list.items[list.count] = rank - 1 - list.count;
    QM_REQUIRE(call, list.count == rank, "'perm' has %d axes, but the input has %d", list.count,
               rank);
    qm_axes order;
    QM_TRY(qm_resolve_axes(call, &list, rank, &order));
    *out = qm_view_permute(call->in[0], order.items);
    return QM_OK;
}

static qm_status transpose_shape(const qm_call *call)
{
    qm_view view;
    QM_TRY(transposed_view(call, &view));
    call->out[0].shape = view.shape;
    return QM_OK;
}

static qm_status transpose(const qm_call *call)
{
    qm_view view;
    QM_TRY(transposed_view(call, &view));
    qm_view_copy(qm_view_of(call->out), view);
    return QM_OK;
}

static int transpose_rank(const qm_node *node)
{
    const size_t count = qm_attr_ints(node, "perm").count;
    return count > 0 && count <= QM_MAX_RANK ? (int)count : qm_rank_of_input(node);
}

const qm_op qm_transpose_ops[] = {
    {"Transpose", 1, 1, transpose_shape, transpose, QM_FLOW_SELECTS, .rank = transpose_rank},
    {0},
};
