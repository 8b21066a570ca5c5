/* What the kinds of convolution share beyond their window. */
#ifndef QM_OPS_CONV_H
#define QM_OPS_CONV_H

#include "ops/op.h"

/* Checks input 0 against the weight, the groups and the bias, if any, and shapes the output. */
qm_status qm_conv_shape(const qm_call *call, const qm_tensor *weight, const qm_tensor *bias);

#endif
