#include "ops/view.h"

#include <string.h>

#include "base/memory.h"

enum { STRIP_STEP = 8, STRIP_WIDTH = 64 };

qm_view qm_view_of(const qm_tensor *tensor)
{
    return qm_view_broadcast(tensor, &tensor->shape);
}

qm_view qm_view_broadcast(const qm_tensor *tensor, const qm_shape *shape)
{
    qm_view view = {tensor->dtype, *shape, tensor->data, {0}};
    ptrdiff_t stride = 1;
    for (int back = 1; back <= tensor->shape.rank; back++) {
        const int64_t size = tensor->shape.dims[tensor->shape.rank - back];
        view.strides[shape->rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return view;
}

qm_view qm_view_permute(const qm_tensor *tensor, const int *order)
{
    const qm_view plain = qm_view_of(tensor);
    qm_view view = plain;
    for (int i = 0; i < plain.shape.rank; i++) {
        view.shape.dims[i] = plain.shape.dims[order[i]];
        view.strides[i] = plain.strides[order[i]];
    }
    return view;
}

qm_view qm_view_slice(qm_view view, int axis, int64_t start, int64_t count, int64_t step)
{
    view.shape.dims[axis] = count;
    /* An empty slice may start anywhere, and a single element may have any step. */
    if (qm_shape_count(&view.shape) > 0)
        view.data += start * view.strides[axis] * (ptrdiff_t)qm_dtype_size(view.dtype);
    view.strides[axis] *= count > 1 ? step : 1;
    return view;
}

/* Inlined for each constant size, where memcpy() is a single move. */
static inline void copy_elements(const qm_walk *row, size_t first, size_t end, ptrdiff_t size)
{
    char *to = row->data[0];
    const char *from = row->data[1];
    const ptrdiff_t to_step = row->step[0] * size, from_step = row->step[1] * size;
    for (ptrdiff_t i = (ptrdiff_t)first; i < (ptrdiff_t)end; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

/* Copies elements first to end - 1 of every row. */
static void copy_strip(qm_walk row, size_t first, size_t end, size_t size)
{
    for (; row.length; qm_walk_next(&row)) {
        if (size == 1)
            copy_elements(&row, first, end, 1);
        else if (size == 2)
            copy_elements(&row, first, end, 2);
        else if (size == 4)
            copy_elements(&row, first, end, 4);
        else
            copy_elements(&row, first, end, 8);
    }
}

void qm_view_copy(qm_view to, qm_view from)
{
    const size_t size = qm_dtype_size(to.dtype);
    qm_walk row = qm_walk_start((qm_view[]){to, from}, 2);
    if (row.step[0] == 1 && row.step[1] == 1) {
        for (; row.length; qm_walk_next(&row))
            memcpy(row.data[0], row.data[1], row.length * size);
        return;
    }
    /* A transpose takes one element from each cache line, and the next row takes its neighbour.
     * In narrow strips, those lines are still in the cache by then. */
    const bool transposes = row.outer_rank > 0 && row.step[1] >= STRIP_STEP;
    const size_t width = transposes ? STRIP_WIDTH : row.length;
    for (size_t first = 0; first < row.length; first += width)
        copy_strip(row, first, QM_MIN(first + width, row.length), size);
}

void qm_view_fill(qm_view view, const qm_tensor *value)
{
    int64_t zero = 0;
    const qm_tensor scalar = {view.dtype, .data = value ? value->data : &zero};
    qm_view_copy(view, qm_view_broadcast(&scalar, &view.shape));
}

/* Whether every view takes one step on `axis` where it would take `size` steps on `inner`. */
static bool continues(const qm_view *views, size_t count, int axis, int inner, int64_t size)
{
    for (size_t v = 0; v < count; v++)
        if (views[v].strides[axis] != views[v].strides[inner] * size)
            return false;
    return true;
}

qm_walk qm_walk_start(const qm_view *views, size_t count)
{
    const qm_shape *shape = &views[0].shape;
    if (qm_shape_count(shape) == 0)
        return (qm_walk){0};
    /* Each group of merged axes, innermost first, moves by the strides of its last axis. */
    int64_t sizes[QM_MAX_RANK] = {1};
    int last[QM_MAX_RANK] = {0}, groups = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        if (groups > 0 && continues(views, count, axis, last[groups - 1], sizes[groups - 1])) {
            sizes[groups - 1] *= shape->dims[axis];
        } else {
            sizes[groups] = shape->dims[axis];
            last[groups++] = axis;
        }
    }
    qm_walk walk = {(size_t)sizes[0], .view_count = count, .outer_rank = groups ? groups - 1 : 0};
    for (size_t v = 0; v < count; v++) {
        const ptrdiff_t size = (ptrdiff_t)qm_dtype_size(views[v].dtype);
        walk.data[v] = views[v].data;
        walk.step[v] = groups ? views[v].strides[last[0]] : 0;
        for (int group = 1; group < groups; group++) {
            walk.outer[group - 1].size = sizes[group];
            walk.outer[group - 1].bytes[v] = views[v].strides[last[group]] * size;
        }
    }
    return walk;
}

void qm_walk_next(qm_walk *walk)
{
    for (int i = 0; i < walk->outer_rank; i++) {
        struct qm_walk_axis *axis = &walk->outer[i];
        const int64_t move = axis->position + 1 < axis->size ? 1 : -axis->position;
        axis->position += move;
        for (size_t v = 0; v < walk->view_count; v++)
            walk->data[v] = (char *)walk->data[v] + move * axis->bytes[v];
        if (move == 1)
            return;
    }
    walk->length = 0;
}
