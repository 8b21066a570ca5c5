/* A graph's inputs and outputs, as callers see them. */
#ifndef QM_OPS_PORTS_H
#define QM_OPS_PORTS_H

#include "graph/graph.h"

/* The port has a scale and a zero point if it holds 8-bit codes by one constant map: that of the
 * QuantizeLinear that makes it, or of the DequantizeLinear nodes that alone read its elements. The
 * graph need not be bound. */
qm_port qm_port_of(const qm_value *value);

#endif
