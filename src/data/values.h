/* Which values an input accepts. Every error names the input. */
#ifndef QM_DATA_VALUES_H
#define QM_DATA_VALUES_H

#include "base/tensor.h"

/* Floats convert to floats and integers to integers. Floats are also encoded for an input that
 * holds codes. Pixels given for a float input are more likely to lack their preprocessing than to
 * be meant, so nothing else converts. */
qm_status qm_values_check_type(const qm_port *port, qm_dtype dtype, qm_error *err);

/* Refuses a tensor that would not fit the port even when converted. */
qm_status qm_values_check_fit(const qm_port *port, const qm_tensor *tensor, qm_error *err);

/* Gives the tensor the port's type, freeing its old data. Refuses an integer that does not fit. */
qm_status qm_values_convert(const qm_port *port, qm_tensor *tensor, qm_error *err);

/* The port's codes for floats, and the float32 numbers for its codes. The caller frees the data. */
qm_status qm_values_encode(const qm_port *port, const qm_tensor *numbers, qm_tensor *codes,
                           qm_error *err);
qm_status qm_values_decode(const qm_port *port, const qm_tensor *codes, qm_tensor *numbers,
                           qm_error *err);

static inline bool qm_values_need_encoding(const qm_port *port, qm_dtype dtype)
{
    return port->scale > 0 && qm_dtype_is_float(dtype);
}

/* One NaN or infinity would spoil every range that calibration finds. */
qm_status qm_values_check_finite(const qm_port *port, const qm_tensor *tensor, qm_error *err);

#endif
