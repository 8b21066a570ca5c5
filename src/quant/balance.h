/* Neighbouring pixels are much alike, so what a convolution loses to rounding is mostly the sum of
 * the errors in each of its kernels. Rounding a few weights the other way brings that sum to zero.
 */
#ifndef QM_QUANT_BALANCE_H
#define QM_QUANT_BALANCE_H

#include "scheme/format.h"

/* `rounded` holds the values of the nearest codes of one kernel's `exact` weights. Both it and
 * `codes` are changed. */
void qm_balance_kernel(const float *exact, size_t taps, qm_affine map, const qm_format *format,
                       float *rounded);

#endif
