/* Giving a model of 16-bit floats the float32 form that the quantizer takes. Integer runtimes know
 * QDQ with float32 scales only. */
#ifndef QM_QUANT_WIDEN_H
#define QM_QUANT_WIDEN_H

#include "graph/module.h"

/* If a convolution or a matrix product of the simplified module is in float16 or bfloat16, makes
 * the main graph compute in float32, and simplifies it again. Inputs and outputs keep their types.
 */
qm_status qm_widen_halves(qm_module *module, qm_error *err);

#endif
