/* Multiplying the channels of weights that are already quantized. They keep their codes, and their
 * scales take the factors. */
#ifndef QM_PASSES_SCALE_CODES_H
#define QM_PASSES_SCALE_CODES_H

#include "ops/layer.h"

/* Whether the weights are 8-bit codes that this layer alone decodes, as a whole or by channel. */
bool qm_can_scale_codes(const qm_layer *layer);
/* A scale must be positive, so a negative factor goes into the codes, which need room for that. */
bool qm_can_negate_codes(const qm_layer *layer, size_t channel);

/* `bias` is what the layer will have. It is exact, except for a channel whose factor is so small
 * that the bias would not fit in 32 bits at its scale: that is rounded to a scale that does. */
void qm_scale_codes(const qm_layer *layer, const double *factors, const float *bias);

#endif
