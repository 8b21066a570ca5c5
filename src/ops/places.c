#include "ops/places.h"

#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/view.h"

static qm_status make_places(const qm_call *call, size_t count, size_t length, qm_places *out)
{
    *out = (qm_places){QM_NEW(call->scratch, size_t, count), count, length};
    return out->blocks ? QM_OK : QM_NOMEM(call->err);
}

static qm_status element_shape(const qm_call *call, qm_shape *out)
{
    const qm_tensor *x = call->in[0], *indices = call->in[1];
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    QM_TRY(qm_require_indices(call, 1));
    bool fits = indices->shape.rank == x->shape.rank;
    for (int i = 0; fits && i < x->shape.rank; i++)
        fits = i == axis || indices->shape.dims[i] <= x->shape.dims[i];
    QM_REQUIRE(call, fits, "indices of shape %s do not fit into shape %s", QM_SHAPE_OF(indices),
               QM_SHAPE_OF(x));
    *out = indices->shape;
    return QM_OK;
}

static qm_status find_elements(const qm_call *call, qm_places *out)
{
    const qm_tensor *x = call->in[0], *indices = call->in[1];
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    QM_TRY(make_places(call, qm_tensor_count(indices), 1, out));
    /* For each index, the element at which it would point if it were 0. */
    qm_view origins = qm_view_of(x);
    const size_t stride = (size_t)origins.strides[axis], size = qm_dtype_size(x->dtype);
    origins.shape = indices->shape;
    origins.strides[axis] = 0;
    size_t done = 0;
    for (qm_walk row = qm_walk_start(&origins, 1); row.length; qm_walk_next(&row)) {
        const size_t first = (size_t)((char *)row.data[0] - origins.data) / size;
        for (size_t i = 0, index; i < row.length; i++, done++) {
            QM_TRY(
                qm_resolve_index(call, qm_tensor_int(indices, done), x->shape.dims[axis], &index));
            out->blocks[done] = first + i * (size_t)row.step[0] + index * stride;
        }
    }
    return QM_OK;
}

static qm_status tuple_shape(const qm_call *call, qm_shape *out)
{
    const qm_shape *x = &call->in[0]->shape, *indices = &call->in[1]->shape;
    const int64_t batch = qm_attr_int(call->node, "batch_dims", 0);
    QM_TRY(qm_require_indices(call, 1));
    bool fits =
        batch >= 0 && batch < indices->rank && indices->dims[indices->rank - 1] <= x->rank - batch;
    for (int i = 0; fits && i < batch; i++)
        fits = indices->dims[i] == x->dims[i];
    QM_REQUIRE(call, fits, "indices of shape %s do not fit shape %s with %" PRId64 " batch axes",
               qm_shape_text(indices).text, qm_shape_text(x).text, batch);
    const int indexed = (int)(batch + indices->dims[indices->rank - 1]);
    QM_TRY(qm_require_room(call, indices->rank - 1 + x->rank - indexed));
    *out = (qm_shape){0};
    qm_shape_append(out, indices, 0, indices->rank - 1);
    qm_shape_append(out, x, indexed, x->rank);
    return QM_OK;
}

static qm_status find_tuples(const qm_call *call, qm_places *out)
{
    const qm_tensor *indices = call->in[1];
    const qm_shape *x = &call->in[0]->shape;
    const int batch = (int)qm_attr_int(call->node, "batch_dims", 0), last = indices->shape.rank - 1;
    const int indexed = batch + (int)indices->shape.dims[last];
    const size_t per_batch = qm_shape_span(&indices->shape, batch, last);
    QM_TRY(make_places(call, qm_shape_span(&indices->shape, 0, last),
                       qm_shape_span(x, indexed, x->rank), out));
    for (size_t tuple = 0, read = 0; tuple < out->count; tuple++) {
        size_t block = tuple / per_batch, index;
        for (int axis = batch; axis < indexed; axis++) {
            QM_TRY(qm_resolve_index(call, qm_tensor_int(indices, read++), x->dims[axis], &index));
            block = block * (size_t)x->dims[axis] + index;
        }
        out->blocks[tuple] = block;
    }
    return QM_OK;
}

const qm_indexing qm_by_element = {element_shape, find_elements};
const qm_indexing qm_by_tuple = {tuple_shape, find_tuples};

/* Inlined for a constant size, where memcpy() is a single move. */
static inline void copy_blocks(char *to, const char *from, const size_t *chosen, size_t count,
                               size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + chosen[i] * size, size);
}

void qm_take(void *out, const qm_tensor *x, int axis, const size_t *chosen, size_t count)
{
    const qm_around around = qm_around_axis(x, axis);
    const size_t size = around.inner * qm_dtype_size(x->dtype);
    for (size_t outer = 0; count * size > 0 && outer < around.outer; outer++) {
        char *to = (char *)out + outer * count * size;
        const char *from = (const char *)x->data + outer * around.size * size;
        if (size == sizeof(float))
            copy_blocks(to, from, chosen, count, sizeof(float));
        else
            copy_blocks(to, from, chosen, count, size);
    }
}
