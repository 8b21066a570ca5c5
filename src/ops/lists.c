#include "ops/lists.h"

qm_status qm_input_list(const qm_call *call, size_t input, qm_list *out)
{
    const qm_tensor *tensor = call->in[input];
    const size_t count = tensor ? qm_tensor_count(tensor) : 0;
    QM_TRY(qm_require_indices(call, input));
    if (count > QM_COUNT(out->items))
        return QM_UNSUPPORTED(call, "input %zu lists %zu numbers, too many for a rank of up to %d",
                              input, count, QM_MAX_RANK);
    *out = (qm_list){.count = (int)count};
    for (size_t i = 0; i < count; i++)
        out->items[i] = qm_tensor_int(tensor, i);
    return QM_OK;
}

qm_status qm_attr_list(const qm_call *call, const char *name, qm_list *out)
{
    const qm_ints ints = qm_attr_ints(call->node, name);
    if (ints.count > QM_COUNT(out->items))
        return QM_UNSUPPORTED(call, "'%s' lists %zu numbers, too many for a rank of up to %d", name,
                              ints.count, QM_MAX_RANK);
    *out = (qm_list){.count = (int)ints.count};
    for (size_t i = 0; i < ints.count; i++)
        out->items[i] = ints.items[i];
    return QM_OK;
}

qm_status qm_input_shape(const qm_call *call, size_t input, qm_shape *out)
{
    qm_list list;
    QM_TRY(qm_input_list(call, input, &list));
    QM_TRY(qm_require_room(call, list.count));
    *out = (qm_shape){.rank = list.count};
    memcpy(out->dims, list.items, sizeof out->dims);
    return QM_OK;
}

qm_status qm_resolve_axes(const qm_call *call, const qm_list *list, int rank, qm_axes *out)
{
    *out = (qm_axes){0};
    for (int i = 0; i < list->count; i++) {
        int axis;
        QM_TRY(qm_resolve_axis(call, list->items[i], rank, &axis));
        QM_REQUIRE(call, !out->has[axis], "axis %d is named twice", axis);
        out->has[axis] = true;
        out->items[out->count++] = axis;
    }
    return QM_OK;
}

qm_axes qm_first_axes(int count)
{
    qm_axes axes = {.count = count};
    for (int i = 0; i < count; i++) {
        axes.items[i] = i;
        axes.has[i] = true;
    }
    return axes;
}

qm_shape qm_reduced_shape(const qm_shape *shape, const qm_axes *axes, bool keep)
{
    qm_shape reduced = {0};
    for (int i = 0; i < shape->rank; i++)
        if (keep || !axes->has[i])
            reduced.dims[reduced.rank++] = axes->has[i] ? 1 : shape->dims[i];
    return reduced;
}

qm_status qm_call_axis(const qm_call *call, int64_t fallback, int *out)
{
    const int64_t axis = qm_attr_int(call->node, "axis", fallback);
    return qm_resolve_axis(call, axis, call->in[0]->shape.rank, out);
}

int qm_list_length(const qm_node *node, size_t input)
{
    const qm_value *value = qm_node_input(node, input);
    if (!value)
        return 0;
    const qm_tensor *literal = qm_value_literal(value);
    const qm_shape *shape = literal ? &literal->shape : &value->tensor.shape;
    if (shape->rank == 0)
        return 1;
    return shape->rank == 1 && shape->dims[0] <= QM_MAX_RANK ? (int)shape->dims[0] : QM_UNKNOWN;
}
