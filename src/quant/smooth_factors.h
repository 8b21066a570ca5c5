/* Dividing a channel of a product's input by a factor, and multiplying its weights by the same,
 * changes no result but moves rounding error between the two. This finds good factors. */
#ifndef QM_QUANT_SMOOTH_FACTORS_H
#define QM_QUANT_SMOOTH_FACTORS_H

#include "ops/layer.h"
#include "quant/channels.h"

/* The layers are the matrix products that read one input, whose peaks and squares are known. Fills
 * `factors`, and says how many times less noise they promise; that is 1 or more. */
qm_status qm_smoothing_factors(const qm_channels *input, const qm_layer *layers, size_t layer_count,
                               float *factors, double *gain, qm_error *err);

#endif
