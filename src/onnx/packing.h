/* ONNX stores elements of fewer than 8 bits as one stream of bits, lowest first. In memory each has
 * a byte, so that operators index them like any others. */
#ifndef QM_ONNX_PACKING_H
#define QM_ONNX_PACKING_H

#include "base/tensor.h"

static inline bool qm_is_packed(qm_dtype dtype)
{
    return qm_dtype_bits(dtype) < 8;
}

/* The size in a file, for a tensor of any type. */
size_t qm_stored_bytes(const qm_tensor *tensor);

void qm_pack(uint8_t *stream, const qm_tensor *tensor);
void qm_unpack(const qm_tensor *tensor, const uint8_t *stream);

#endif
