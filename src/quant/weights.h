/* Quantizing a layer's weights and bias. */
#ifndef QM_QUANT_WEIGHTS_H
#define QM_QUANT_WEIGHTS_H

#include "quant/fit/reconstruct.h"

/* What calibration says of a layer's input. */
typedef struct {
    qm_affine input;
    const qm_channels *means;
} qm_layer_facts;

/* For a unit whose inputs are not emitted yet. */
qm_layer_facts qm_facts_of_layer(const qm_unit *unit, const qm_sites *sites);

/* Replaces the unit's weight and bias by codes behind a decoder. It fails if no scale that the
 * target allows makes the bias and the sums fit. `reconstruction` may be NULL. */
qm_status qm_quantize_layer(const qm_unit *unit, qm_layer_facts facts,
                            qm_reconstruction *reconstruction, qm_error *err);

/* Writes what the unit's weights would stand for, were they rounded plainly, and corrects `bias`,
 * which is NULL or has a number for each channel. The graph stays as it is. */
qm_status qm_preview_layer(const qm_unit *unit, qm_layer_facts facts, float *weights, float *bias,
                           qm_error *err);

/* The operand that holds the layer's bias, or NULL. That of a MatMul belongs to an Add in its unit.
 */
qm_use *qm_find_bias(const qm_unit *unit);

#endif
