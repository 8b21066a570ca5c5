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

qm_status qm_resolve_axis(const qm_call *call, int64_t axis, int rank, int *out)
{
    QM_REQUIRE(call, axis >= -rank && axis < rank, "axis %" PRId64 " is outside a rank of %d", axis,
               rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return QM_OK;
}

qm_status qm_shape_of_input(const qm_call *call)
{
    call->out[0].shape = call->in[0]->shape;
    return QM_OK;
}

int qm_rank_of_input(const qm_node *node)
{
    return qm_node_input(node, 0)->tensor.shape.rank;
}

int qm_rank_two(const qm_node *node)
{
    (void)node;
    return 2;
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
