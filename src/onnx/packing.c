#include "onnx/packing.h"

#include "base/memory.h"

size_t qm_stored_bytes(const qm_tensor *tensor)
{
    return qm_divide_up(qm_tensor_count(tensor) * qm_dtype_bits(tensor->dtype), 8);
}

void qm_pack(uint8_t *stream, const qm_tensor *tensor)
{
    const uint8_t *elements = tensor->data;
    const unsigned bits = (unsigned)qm_dtype_bits(tensor->dtype), mask = (1U << bits) - 1;
    unsigned pending = 0, pending_bits = 0;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++) {
        pending |= (elements[i] & mask) << pending_bits;
        for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
            *stream++ = (uint8_t)pending;
    }
    if (pending_bits > 0)
        *stream = (uint8_t)pending;
}

void qm_unpack(const qm_tensor *tensor, const uint8_t *stream)
{
    uint8_t *elements = tensor->data;
    const unsigned bits = (unsigned)qm_dtype_bits(tensor->dtype), mask = (1U << bits) - 1;
    unsigned pending = 0, pending_bits = 0;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++) {
        for (; pending_bits < bits; pending_bits += 8)
            pending |= (unsigned)*stream++ << pending_bits;
        elements[i] = (uint8_t)(pending & mask);
        pending >>= bits;
        pending_bits -= bits;
    }
}
