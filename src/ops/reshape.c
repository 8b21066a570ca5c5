/* The same elements in the same order, under another shape. */
#include "ops/families.h"
#include "ops/lists.h"

static qm_status reshape_shape(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    const bool zero_copies = !qm_attr_int(call->node, "allowzero", 0);
    qm_shape asked;
    QM_TRY(qm_input_shape(call, 1, &asked));
    qm_shape shape = asked;
    int64_t *inferred = NULL;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i] == 0 && zero_copies && i < x->shape.rank)
            shape.dims[i] = x->shape.dims[i];
        if (shape.dims[i] == -1 && !inferred) {
            inferred = &shape.dims[i];
            *inferred = 1;
        }
    }
    QM_TRY(qm_shape_check(&shape, call->err));
    const size_t stated = qm_shape_count(&shape);
    if (inferred && stated > 0)
        *inferred = (int64_t)(qm_tensor_count(x) / stated);
    QM_REQUIRE(call, qm_shape_count(&shape) == qm_tensor_count(x), "shape %s cannot become %s",
               QM_SHAPE_OF(x), qm_shape_text(&asked).text);
    call->out[0].shape = shape;
    return QM_OK;
}

static int reshape_rank(const qm_node *node)
{
    return qm_list_length(node, 1);
}

static qm_status flatten_shape(const qm_call *call)
{
    const qm_shape *x = &call->in[0]->shape;
    int axis = x->rank;
    if (qm_attr_int(call->node, "axis", 1) != x->rank)
        QM_TRY(qm_call_axis(call, 1, &axis));
    call->out[0].shape = (qm_shape){
        2, {(int64_t)qm_shape_span(x, 0, axis), (int64_t)qm_shape_span(x, axis, x->rank)}};
    return QM_OK;
}

static qm_status squeeze_shape(const qm_call *call)
{
    const qm_shape *x = &call->in[0]->shape;
    qm_list list;
    qm_axes axes;
    QM_TRY(qm_input_list(call, 1, &list));
    QM_TRY(qm_resolve_axes(call, &list, x->rank, &axes));
    qm_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        QM_REQUIRE(call, !axes.has[i] || x->dims[i] == 1, "axis %d of shape %s is not 1", i,
                   qm_shape_text(x).text);
        if (axes.count ? !axes.has[i] : x->dims[i] != 1)
            shape.dims[shape.rank++] = x->dims[i];
    }
    call->out[0].shape = shape;
    return QM_OK;
}

static int squeeze_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node), count = qm_list_length(node, 1);
    return rank == QM_UNKNOWN || count <= 0 ? QM_UNKNOWN : rank - count;
}

static qm_status unsqueeze_shape(const qm_call *call)
{
    const qm_shape *x = &call->in[0]->shape;
    qm_list list;
    qm_axes axes;
    QM_TRY(qm_input_list(call, 1, &list));
    qm_shape shape = {.rank = x->rank + list.count};
    QM_TRY(qm_require_room(call, shape.rank));
    QM_TRY(qm_resolve_axes(call, &list, shape.rank, &axes));
    for (int i = 0, taken = 0; i < shape.rank; i++)
        shape.dims[i] = axes.has[i] ? 1 : x->dims[taken++];
    call->out[0].shape = shape;
    return QM_OK;
}

static int unsqueeze_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node), count = qm_list_length(node, 1);
    return rank == QM_UNKNOWN || count == QM_UNKNOWN ? QM_UNKNOWN : rank + count;
}

static qm_status dropout_shape(const qm_call *call)
{
    QM_TRY(qm_require_count(call, 1, 1));
    QM_TRY(qm_require_count(call, 2, 1));
    call->out[0].shape = call->out[1].shape = call->in[0]->shape;
    return QM_OK;
}

static qm_status dropout(const qm_call *call)
{
    const qm_tensor *ratio = call->in[1], *training = call->in[2], *mask = &call->out[1];
    if (training && qm_tensor_int(training, 0) && (!ratio || qm_tensor_double(ratio, 0) != 0))
        return QM_UNSUPPORTED(call, "training mode is not supported");
    if (mask->dtype != QM_UNDEFINED)
        memset(mask->data, true, qm_tensor_bytes(mask));
    return call->out[0].dtype == QM_UNDEFINED ? QM_OK : qm_copy_input(call);
}

static qm_dtype dropout_type(const qm_node *node, size_t output)
{
    return output == 0 ? qm_node_input(node, 0)->tensor.dtype : QM_BOOL;
}

const qm_op qm_reshape_ops[] = {
    QM_OP(Identity, 1, 1, qm_shape_of_input, qm_copy_input, QM_FLOW_VIEW, .rank = qm_rank_of_input),
    QM_OP(Reshape, 2, 2, reshape_shape, qm_copy_input, QM_FLOW_VIEW, .shape_inputs = QM_INPUT(1),
          .rank = reshape_rank),
    QM_OP(Flatten, 1, 1, flatten_shape, qm_copy_input, QM_FLOW_VIEW, .rank = qm_rank_two),
    QM_OP(Squeeze, 1, 2, squeeze_shape, qm_copy_input, QM_FLOW_VIEW, .shape_inputs = QM_INPUT(1),
          .rank = squeeze_rank),
    QM_OP(Unsqueeze, 2, 2, unsqueeze_shape, qm_copy_input, QM_FLOW_VIEW,
          .shape_inputs = QM_INPUT(1), .rank = unsqueeze_rank),
    /* No view, since it may have a mask to fill. */
    QM_OP(Dropout, 1, 3, dropout_shape, dropout, QM_FLOW_SELECTS, .optional_outputs = 1,
          .index_inputs = QM_INPUT(1) | QM_INPUT(2), .type = dropout_type,
          .rank = qm_rank_of_input),
    {0},
};
