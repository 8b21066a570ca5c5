/* Small loops over rows of floats, written so that the compiler vectorizes them. */
#ifndef QM_OPS_ROWS_H
#define QM_OPS_ROWS_H

#include <stddef.h>

/* In float32 throughout, which makes it several times as fast as qm_dot(). */
float qm_dot_floats(const float *a, const float *b, size_t count);
double qm_sum_floats(const float *x, size_t count);
/* The sum of (x[i] - centre)^2. */
double qm_sum_squares(const float *x, size_t count, float centre);
/* y[i] += factor * x[i] */
void qm_add_scaled(float *restrict y, const float *restrict x, float factor, size_t count);
/* `y` may be `x`. */
void qm_softmax(const float *x, float *y, size_t count);
/* Of `count` elements that are `stride` apart. */
void qm_log_softmax(const float *x, float *y, size_t count, size_t stride);

#endif
