/* Rounding a layer's weights shifts the mean of each output channel by the sum of each weight's
 * error times the mean of its input. Taking that shift off the bias costs nothing at run time, and
 * after a Relu, whose means are large, it is most of the weights' error. */
#ifndef QM_QUANT_BIAS_CORRECTION_H
#define QM_QUANT_BIAS_CORRECTION_H

#include "ops/layer.h"
#include "quant/channels.h"

/* Which means of its input the layer needs; `sums` is left NULL. False if it cannot be corrected.
 */
bool qm_means_for(const qm_layer *layer, qm_channels *means);

/* Subtracts the shift from `bias`, which has a value per channel. `rounded` holds the weights as
 * they are after rounding. It does nothing if the means are not those of qm_means_for(). */
void qm_correct_bias(const qm_layer *layer, const qm_channels *means, const float *rounded,
                     double *bias);

#endif
