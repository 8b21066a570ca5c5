/* The geometry of a sliding window, for convolution and pooling in one to three dimensions. */
#ifndef QM_OPS_WINDOW_H
#define QM_OPS_WINDOW_H

#include "ops/rules.h"

typedef struct {
    int64_t in, out, kernel, stride, dilation, pad_before, pad_after;
} qm_window_axis;

enum { QM_DEPTH, QM_HEIGHT, QM_WIDTH, QM_WINDOW_AXES };

/* A window of fewer dimensions has leading axes of size 1. */
typedef struct {
    qm_window_axis axes[QM_WINDOW_AXES];
    int dimensions;
    size_t batch, channels;         /* of the input */
    size_t in_size, out_size, taps; /* elements in one plane, and in the kernel */
} qm_window;

/* Reads the attributes, but leaves `out`, the padding and the sizes open. The kernel's shape comes
 * from `weight` if there is one, else from `kernel_shape`; a global pool's is the whole plane. */
qm_status qm_window_read(const qm_call *call, const qm_tensor *weight, qm_window *window);
/* The same, completed for a convolution or a pool. */
qm_status qm_window_of(const qm_call *call, const qm_tensor *weight, qm_window *window);
/* For a ConvTranspose: the window of the convolution that it transposes, so `in` is its result. */
qm_status qm_window_of_transposed(const qm_call *call, const qm_tensor *weight, qm_window *window);
/* Sets the sizes from the axes. */
qm_status qm_window_measure(const qm_call *call, qm_window *window);
qm_shape qm_window_output_shape(const qm_window *window, size_t channels);

enum { QM_TAP_PADDING = -1, QM_TAP_OUTSIDE = -2 /* past the padding, through ceil_mode */ };

/* For each tap of the window at output position `at`: its place in an input plane, or one of the
 * two above. */
void qm_window_taps(const qm_window *window, size_t at, int64_t *places);

/* How many taps of output position `at` lie in the input, or in that and its padding. */
size_t qm_count_taps(const qm_window_axis *axis, bool with_padding, int64_t at);

/* How far the last window reaches along an axis, counted from the start of the padding. */
static inline int64_t qm_window_reach(const qm_window_axis *axis)
{
    return (axis->out - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

#endif
