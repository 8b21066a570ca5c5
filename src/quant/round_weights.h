/* Choosing the scales of a layer's weights, and rounding them. */
#ifndef QM_QUANT_ROUND_WEIGHTS_H
#define QM_QUANT_ROUND_WEIGHTS_H

#include "kernels/kernels.h"
#include "quant/channels.h"
#include "quant/dispatch.h"
#include "quant/fit/guide.h"

typedef struct {
    const qm_unit *unit;
    qm_affine input;
    const qm_channels *means;             /* of the input; without them, nothing is refined */
    double *bias;                         /* by channel; it is corrected for the rounding */
    qm_tensor codes, scales, zero_points; /* to fill in; the last two have one entry, or one for
                                             each index of the layer's axis */
    float *rounded;                       /* to fill in too: what the codes stand for */
    const qm_guide *guide;                /* if set, it takes the place of the means */
} qm_rounding_job;

qm_status qm_round_weights(const qm_rounding_job *job, qm_error *err);

/* For each channel, the largest magnitude that its accumulator can reach on any input. `bias` is in
 * the unit of the sums. `widest` has room for twice the channels. */
void qm_widest_sums(const qm_layer *layer, const qm_tensor *codes, const qm_tensor *zero_points,
                    qm_bounds input_steps, const double *bias, double *widest);

#endif
