/* Strided windows on tensors, as in NumPy, and walking several of them in step. */
#ifndef QM_OPS_VIEW_H
#define QM_OPS_VIEW_H

#include "base/tensor.h"

typedef struct {
    qm_dtype dtype;
    qm_shape shape;
    char *data;
    ptrdiff_t strides[QM_MAX_RANK]; /* in elements */
} qm_view;

/* The callers of these have checked shapes and bounds. */
qm_view qm_view_of(const qm_tensor *tensor);
qm_view qm_view_broadcast(const qm_tensor *tensor, const qm_shape *shape);
/* Axis i of the result is axis order[i] of the tensor. */
qm_view qm_view_permute(const qm_tensor *tensor, const int *order);
/* It may reach outside the view, as long as it stays inside the tensor. */
qm_view qm_view_slice(qm_view view, int axis, int64_t start, int64_t count, int64_t step);

/* The views have one shape and one type, and share no element. */
void qm_view_copy(qm_view to, qm_view from);
/* With the first element of `value`, or with zeros for NULL. */
void qm_view_fill(qm_view view, const qm_tensor *value);

enum { QM_WALK_VIEWS = 4 };

/* Visits views of one shape in row-major order, a row at a time. Neighbouring axes that every view
 * steps through evenly count as one, so that rows are as long as they can be:
 *
 *     for (qm_walk row = qm_walk_start(views, 2); row.length; qm_walk_next(&row))
 */
typedef struct {
    size_t length; /* 0 after the last row */
    void *data[QM_WALK_VIEWS];
    ptrdiff_t step[QM_WALK_VIEWS]; /* in elements */

    size_t view_count;
    int outer_rank;
    struct qm_walk_axis {
        int64_t size, position;
        ptrdiff_t bytes[QM_WALK_VIEWS];
    } outer[QM_MAX_RANK]; /* innermost first */
} qm_walk;

qm_walk qm_walk_start(const qm_view *views, size_t count);
void qm_walk_next(qm_walk *walk);

#endif
