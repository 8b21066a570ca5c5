/* Rounding a layer's weights for the least error of its output on the samples. */
#ifndef QM_QUANT_FIT_GUIDE_H
#define QM_QUANT_FIT_GUIDE_H

#include "quant/fit/compensate.h"
#include "quant/fit/patches.h"

typedef struct {
    const qm_algebra *algebra;
    const qm_layer *layer;
    const qm_format *format;
    qm_unfolding unfolding;
    qm_grid exact, refitted, rounded; /* rows of weights */
    qm_curvature *curvatures;         /* by group; without them, only the bias is guided */
    /* Of the patches as the quantized model has them, and of the error that they give the outputs.
     * They are zero if the layer can have no bias. */
    double *input_means, *error_means;
    float *scratch; /* QM_LANES * depth for each worker */
    bool *settled;  /* likewise, the depth */
} qm_guide;

/* Sets `refitted`: the weights that best undo the error of the quantized layers before. */
void qm_guide_refit(const qm_guide *guide);

/* The ranges, one for all or one for each row, that lose least to rounding and clipping, where each
 * weight counts by the size of its input. */
void qm_guide_ranges(const qm_guide *guide, qm_bounds *ranges, size_t count);

/* Rounds to these maps, and keeps safe pairs. `rounded` gets the values in the layer's order. */
void qm_guide_round(const qm_guide *guide, const qm_affine *maps, size_t count, float *rounded);

/* Gives each output the mean that it has in the float model. `guide->rounded` is set too. */
void qm_guide_bias(const qm_guide *guide, const float *rounded, double *bias);

#endif
