/* Quantizing a layer's weights and bias. */
#ifndef QM_QUANT_WEIGHTS_H
#define QM_QUANT_WEIGHTS_H

#include "quant/sites.h"

/* Replaces the unit's weight and bias by codes behind a decoder. It fails if no scale that the
 * target allows makes the bias and the sums fit. */
qm_status qm_quantize_layer(const qm_unit *unit, const qm_sites *sites, qm_error *err);

/* The operand that holds the layer's bias, or NULL. That of a MatMul belongs to an Add in its unit.
 */
qm_use *qm_find_bias(const qm_unit *unit);

#endif
