/* Reading elements by index. */
#include "ops/families.h"
#include "ops/lists.h"
#include "ops/places.h"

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

static qm_status gather(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *indices = call->in[1];
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    const size_t count = qm_tensor_count(indices);
    size_t *chosen = QM_NEW(call->scratch, size_t, count);
    if (!chosen)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_resolve_index(call, qm_tensor_int(indices, i), x->shape.dims[axis], &chosen[i]));
    qm_take(call->out[0].data, x, axis, chosen, count);
    return QM_OK;
}

int qm_rank_of_gather(const qm_node *node)
{
    const int rank = qm_rank_of_input(node), indices = qm_node_input(node, 1)->tensor.shape.rank;
    return rank == QM_UNKNOWN || indices == QM_UNKNOWN ? QM_UNKNOWN : rank - 1 + indices;
}

static qm_status places_shape(const qm_call *call)
{
    const qm_indexing *indexing = call->node->definition->detail;
    return indexing->shape(call, &call->out[0].shape);
}

static qm_status gather_places(const qm_call *call)
{
    const qm_indexing *indexing = call->node->definition->detail;
    qm_places places;
    QM_TRY(indexing->find(call, &places));
    qm_tensor blocks = *call->in[0];
    blocks.shape = (qm_shape){
        2, {(int64_t)(qm_tensor_count(&blocks) / places.length), (int64_t)places.length}};
    qm_take(call->out[0].data, &blocks, 0, places.blocks, places.count);
    return QM_OK;
}

static int tuples_rank(const qm_node *node)
{
    const qm_shape *indices = &qm_node_input(node, 1)->tensor.shape;
    const int64_t rank = qm_rank_of_input(node), batch = qm_attr_int(node, "batch_dims", 0);
    const int64_t length = indices->rank > 0 ? indices->dims[indices->rank - 1] : QM_UNKNOWN;
    if (length == QM_UNKNOWN || batch < 0 || batch > rank || length > rank - batch)
        return QM_UNKNOWN;
    return indices->rank - 1 + (int)(rank - batch - length);
}

const qm_op qm_gather_ops[] = {
    QM_OP(Gather, 2, 2, gather_shape, gather, QM_FLOW_SELECTS, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_gather),
    QM_OP(GatherElements, 2, 2, places_shape, gather_places, QM_FLOW_SELECTS,
          .index_inputs = QM_INPUT(1), .rank = qm_rank_of_input, .detail = &qm_by_element),
    QM_OP(GatherND, 2, 2, places_shape, gather_places, QM_FLOW_SELECTS, .index_inputs = QM_INPUT(1),
          .rank = tuples_rank, .detail = &qm_by_tuple),
    {0},
};
