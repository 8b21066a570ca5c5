/* Resize, in three parts: its geometry (resize.c), copying nearest elements (resize_nearest.c) and
 * interpolating (resize_filter.c). */
#ifndef QM_OPS_RESIZE_H
#define QM_OPS_RESIZE_H

#include "ops/floats.h"

typedef struct {
    size_t in, out;
    float scale;
    float start, end; /* the region that is cropped, from 0 to 1 */
} qm_resize_axis;

typedef struct {
    qm_resize_axis axes[QM_MAX_RANK];
    int rank;
    size_t mode, transform;
} qm_resize;

enum { QM_RESIZE_NEAREST, QM_RESIZE_LINEAR, QM_RESIZE_CUBIC };

typedef struct {
    size_t index;
    float weight;
} qm_tap;

/* Whether each result lies between two neighbours on every axis: no crop, and no antialiasing. */
bool qm_resize_is_plain_linear(const qm_node *node);
/* The geometry, but for the region of a crop. */
qm_status qm_resize_read(const qm_call *call, qm_resize *resize);
/* For a plain linear one: the two taps of each output along the axis, in the call's scratch. */
qm_status qm_resize_linear_taps(const qm_call *call, const qm_resize *resize,
                                const qm_resize_axis *axis, const qm_tap **taps);

bool qm_resize_keeps(const qm_resize_axis *axis);
/* Where output `index` lies in the input. False if it takes the extrapolation value instead. */
bool qm_resize_locate(const qm_resize *resize, const qm_resize_axis *axis, size_t index, float *at);
/* Stores the element of the output's type that is nearest to each float. */
void qm_resize_narrow(qm_dtype dtype, void *to, const float *from, size_t count);

qm_status qm_resize_nearest(const qm_call *call, const qm_resize *resize);
qm_status qm_resize_filter(const qm_call *call, const qm_resize *resize);

#endif
