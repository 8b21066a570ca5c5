#include "ops/floats.h"

qm_status qm_attr_choice(const qm_call *call, const char *attribute, const char *const *names,
                         size_t count, size_t *index)
{
    const char *word = qm_attr_string(call->node, attribute, names[0]);
    QM_TRY_AT(qm_choose(word, names, count, index, call->err), call->err, "%s", attribute);
    return QM_OK;
}

qm_status qm_require_first_output(const qm_call *call)
{
    QM_REQUIRE(call, call->node->outputs[0], "output 0 is missing");
    return QM_OK;
}

qm_status qm_require_any_float(const qm_call *call, size_t input)
{
    const qm_tensor *tensor = call->in[input];
    QM_REQUIRE(call, !tensor || qm_dtype_is_float(tensor->dtype),
               "input %zu is %s, but must be a float", input, qm_dtype_name(tensor->dtype));
    return QM_OK;
}

qm_status qm_require_rank_between(const qm_call *call, size_t input, int least, int most)
{
    const qm_tensor *tensor = call->in[input];
    if (!tensor)
        return QM_OK;
    const bool few = tensor->shape.rank < least;
    QM_REQUIRE(call, !few && tensor->shape.rank <= most,
               "input %zu has shape %s, but needs a rank of at %s %d", input, QM_SHAPE_OF(tensor),
               few ? "least" : "most", few ? least : most);
    return QM_OK;
}

qm_status qm_require_dims(const qm_call *call, size_t input, qm_shape shape)
{
    const qm_tensor *tensor = call->in[input];
    QM_REQUIRE(call, !tensor || qm_shape_fits(&tensor->shape, &shape),
               "input %zu has shape %s, but needs %s", input, QM_SHAPE_OF(tensor),
               qm_shape_text(&shape).text);
    return QM_OK;
}

qm_status qm_require_floats_except(const qm_call *call, uint32_t others)
{
    QM_TRY(qm_require_floats(call, 1));
    for (size_t i = 1; i < call->node->input_count; i++)
        if (!(others & QM_INPUT(i)))
            QM_TRY(qm_require_type(call, i, call->in[0]->dtype));
    return QM_OK;
}

qm_status qm_read_scalar(const qm_call *call, size_t input, int64_t least, int64_t *value)
{
    QM_TRY(qm_require_count(call, input, 1));
    if (call->in[input])
        *value = qm_tensor_int(call->in[input], 0);
    QM_REQUIRE(call, *value >= least, "input %zu is %" PRId64 ", but must be at least %" PRId64,
               input, *value, least);
    return QM_OK;
}

qm_shape qm_shape_from(const size_t *dims, size_t rank)
{
    qm_shape shape = {.rank = (int)rank};
    for (size_t a = 0; a < rank; a++)
        shape.dims[a] = dims[a] == QM_ANY ? QM_UNKNOWN : (int64_t)dims[a];
    return shape;
}

qm_status qm_read_index(const qm_call *call, size_t input, size_t element, size_t limit,
                        size_t *index)
{
    const int64_t value = qm_tensor_int(call->in[input], element);
    if (value < 0 || (uint64_t)value >= limit)
        return QM_FAIL(call->err, QM_ERR_DATA,
                       "input %zu holds %" PRId64 ", which is outside [0, %zu)", input, value,
                       limit);
    *index = (size_t)value;
    return QM_OK;
}

qm_around qm_around_axis(const qm_tensor *tensor, int axis)
{
    const qm_shape *shape = &tensor->shape;
    return (qm_around){qm_shape_span(shape, 0, axis), (size_t)shape->dims[axis],
                       qm_shape_span(shape, axis + 1, shape->rank)};
}

const float *qm_broadcast_floats(const qm_call *call, const qm_tensor *tensor, const qm_shape *to,
                                 size_t count)
{
    const float *values = tensor->data;
    if (qm_tensor_count(tensor) == count)
        return values;
    float *wide = QM_NEW(call->scratch, float, count);
    for (size_t i = 0; wide && i < count; i++)
        wide[i] = values[qm_broadcast_index(&tensor->shape, to, i)];
    return wide;
}

void qm_map_lanes(const qm_tensor *x, int axis, qm_lane_fn *apply, float *y)
{
    const qm_around view = qm_around_axis(x, axis);
    for (size_t block = 0; view.size > 0 && block < view.outer; block++) {
        const size_t start = block * view.size * view.inner;
        for (size_t lane = start; lane < start + view.inner; lane++)
            apply((const float *)x->data + lane, y + lane, view.size, view.inner);
    }
}
