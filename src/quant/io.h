/* Integer inputs and outputs for a quantized model. */
#ifndef QM_QUANT_IO_H
#define QM_QUANT_IO_H

#include "quant/calibrate.h"

/* Turns the float inputs and outputs of an emitted model into codes of `dtype`, under the same
 * names. Any type but int8 and uint8 leaves them as they are. */
qm_status qm_quantize_io(qm_module *module, qm_dtype dtype, const qm_sites *sites,
                         const qm_calibration *calibration, qm_error *err);

#endif
