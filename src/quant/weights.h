/* Quantizing a layer's weights and bias. */
#ifndef QM_QUANT_WEIGHTS_H
#define QM_QUANT_WEIGHTS_H

#include "quant/sites.h"

/* Replaces the unit's weight and bias by codes behind a DequantizeLinear. This is an edit
 * in the sense of graph/edit.h. */
void qm_quantize_layer(const qm_unit *unit, const qm_sites *sites);

/* Puts DequantizeLinear(codes, scale, zero_point) before a node, and returns its result. */
qm_value *qm_add_decoder(qm_node *before, const char *stem, qm_value *codes, qm_value *scale,
                         qm_value *zero_point, int axis);

#endif
