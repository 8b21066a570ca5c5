#include "ops/rules.h"

qm_status qm_require_type(const qm_call *call, size_t input, qm_dtype dtype)
{
    const qm_tensor *tensor = call->in[input];
    QM_REQUIRE(call, !tensor || tensor->dtype == dtype, "input %zu is %s, but must be %s", input,
               qm_dtype_name(tensor->dtype), qm_dtype_name(dtype));
    return QM_OK;
}

qm_status qm_require_count(const qm_call *call, size_t input, size_t count)
{
    const qm_tensor *tensor = call->in[input];
    QM_REQUIRE(call, !tensor || qm_tensor_count(tensor) == count,
               "input %zu has shape %s, but must hold %zu element%s", input, QM_SHAPE_OF(tensor),
               count, count == 1 ? "" : "s");
    return QM_OK;
}

qm_status qm_require_floats(const qm_call *call, size_t count)
{
    const qm_dtype dtype = call->in[0]->dtype;
    if (!qm_dtype_is_float(dtype))
        return QM_UNSUPPORTED(call, "input 0 is %s, but must be a float", qm_dtype_name(dtype));
    for (size_t i = 1; i < count; i++)
        QM_TRY(qm_require_type(call, i, dtype));
    return QM_OK;
}

qm_status qm_require_indices(const qm_call *call, size_t input)
{
    const qm_tensor *tensor = call->in[input];
    return tensor && tensor->dtype == QM_INT32 ? QM_OK : qm_require_type(call, input, QM_INT64);
}

qm_status qm_require_room(const qm_call *call, int rank)
{
    if (rank > QM_MAX_RANK)
        return QM_UNSUPPORTED(call, "rank %d is above %d", rank, QM_MAX_RANK);
    return QM_OK;
}

qm_status qm_resolve_axis(const qm_call *call, int64_t axis, int rank, int *out)
{
    QM_REQUIRE(call, axis >= -rank && axis < rank, "axis %" PRId64 " is outside a rank of %d", axis,
               rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return QM_OK;
}

qm_status qm_resolve_index(const qm_call *call, int64_t index, int64_t size, size_t *out)
{
    if (index < -size || index >= size)
        return QM_FAIL(call->err, QM_ERR_DATA,
                       "index %" PRId64 " is outside an axis of size %" PRId64, index, size);
    *out = (size_t)(index < 0 ? index + size : index);
    return QM_OK;
}

void qm_shape_append(qm_shape *shape, const qm_shape *from, int first, int end)
{
    for (int i = first; i < end; i++)
        shape->dims[shape->rank++] = from->dims[i];
}

qm_status qm_scratch_copy(const qm_call *call, const qm_tensor *tensor, qm_dtype dtype,
                          qm_tensor *out)
{
    const size_t count = qm_tensor_count(tensor);
    *out = (qm_tensor){dtype, tensor->shape,
                       qm_arena_alloc(call->scratch, count, qm_dtype_size(dtype))};
    if (!out->data)
        return QM_NOMEM(call->err);
    qm_convert(dtype, out->data, tensor->dtype, tensor->data, count);
    return QM_OK;
}

const qm_tensor *qm_value_literal(const qm_value *value)
{
    const bool from_node = value && qm_node_is(value->producer, "Constant");
    const qm_attr *attr = from_node ? qm_attr_find(value->producer, "value") : NULL;
    return attr ? attr->tensor : qm_value_constant(value);
}

qm_dtype qm_attr_dtype(const qm_node *node, const char *name, qm_dtype fallback)
{
    const int64_t number = qm_attr_int(node, name, QM_UNDEFINED);
    if (number == QM_UNDEFINED)
        return fallback;
    return number > 0 && number <= UINT8_MAX && qm_dtype_size((qm_dtype)number) ? (qm_dtype)number
                                                                                : QM_UNDEFINED;
}

qm_status qm_shape_of_input(const qm_call *call)
{
    call->out[0].shape = call->in[0]->shape;
    return QM_OK;
}

qm_status qm_copy_input(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    qm_convert(x->dtype, call->out[0].data, x->dtype, x->data, qm_tensor_count(x));
    return QM_OK;
}

qm_dtype qm_type_int64(const qm_node *node, size_t output)
{
    (void)node, (void)output;
    return QM_INT64;
}

qm_dtype qm_type_of_input_1(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, 1)->tensor.dtype;
}

qm_dtype qm_type_then_indices(const qm_node *node, size_t output)
{
    return output == 0 ? qm_node_input(node, 0)->tensor.dtype : QM_INT64;
}

int qm_rank_of_input(const qm_node *node)
{
    return qm_node_input(node, 0)->tensor.shape.rank;
}

int qm_rank_one(const qm_node *node)
{
    (void)node;
    return 1;
}

int qm_rank_two(const qm_node *node)
{
    (void)node;
    return 2;
}

int qm_rank_three(const qm_node *node)
{
    (void)node;
    return 3;
}

int qm_rank_four(const qm_node *node)
{
    (void)node;
    return 4;
}

/* Counts from the last axis, and gives 1 before the first. */
static int64_t dim_from_end(const qm_shape *shape, int back)
{
    return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

qm_status qm_broadcast(const qm_call *call, qm_shape *shape, const qm_shape *other)
{
    qm_shape wide = {.rank = QM_MAX(shape->rank, other->rank)};
    for (int back = 1; back <= wide.rank; back++) {
        const int64_t a = dim_from_end(shape, back), b = dim_from_end(other, back);
        QM_REQUIRE(call, a == b || a == 1 || b == 1, "shapes %s and %s do not broadcast",
                   qm_shape_text(shape).text, qm_shape_text(other).text);
        wide.dims[wide.rank - back] = a == 1 ? b : a;
    }
    *shape = wide;
    return QM_OK;
}

qm_status qm_require_broadcast(const qm_call *call, const qm_shape *shape, const qm_shape *to)
{
    qm_shape wide = *to;
    QM_TRY(qm_broadcast(call, &wide, shape));
    QM_REQUIRE(call, qm_shape_equal(&wide, to), "shape %s does not broadcast to %s",
               qm_shape_text(shape).text, qm_shape_text(to).text);
    return QM_OK;
}

size_t qm_broadcast_index(const qm_shape *from, const qm_shape *to, size_t index)
{
    size_t source = 0, stride = 1;
    for (int back = 1; back <= from->rank; back++) {
        const size_t size = (size_t)dim_from_end(from, back), wide = (size_t)dim_from_end(to, back);
        source += size == 1 ? 0 : index % wide * stride;
        index /= wide;
        stride *= size;
    }
    return source;
}
