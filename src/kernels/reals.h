/* Arrays of real numbers whose type is known only at run time. Arithmetic on them is in float32. */
#ifndef QM_KERNELS_REALS_H
#define QM_KERNELS_REALS_H

#include <stddef.h>
#include <stdint.h>

typedef enum { QM_REAL_F32, QM_REAL_F16, QM_REAL_BF16, QM_REAL_F64 } qm_real_type;

typedef struct {
    const void *data;
    qm_real_type type;
} qm_reals;

typedef union {
    float value;
    uint32_t bits;
} qm_float_bits;

enum {
    QM_F32_INFINITY = 0x7f800000,
    QM_F32_QUIET = 0x00400000,
    QM_F16_INFINITY = 0x7c00,
    QM_F16_SMALLEST_NORMAL = 0x0400,
    QM_F16_DROPPED_BITS = 13,        /* of float32's fraction */
    QM_F16_REBIAS = (127 - 15) << 23 /* between the two exponents */
};

static inline float qm_float_of_bits(uint32_t bits)
{
    return (qm_float_bits){.bits = bits}.value;
}

/* bits / 2^shift, with ties to even. */
static inline uint32_t qm_drop_bits(uint32_t bits, int shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* These conversions keep the high bits of a NaN and make it quiet, as the processors' own do. */
static inline float qm_widen_f16(uint16_t half)
{
    const uint32_t size = half & 0x7fffU, shifted = size << QM_F16_DROPPED_BITS;
    qm_float_bits wide = {.bits = shifted + QM_F16_REBIAS};
    if (size < QM_F16_SMALLEST_NORMAL)
        wide.value = (float)size * 0x1p-24F;
    else if (size >= QM_F16_INFINITY)
        wide.bits = shifted | QM_F32_INFINITY | (size > QM_F16_INFINITY ? QM_F32_QUIET : 0);
    return qm_float_of_bits((half & 0x8000U) << 16 | wide.bits);
}

static inline uint16_t qm_narrow_f16(float value)
{
    const uint32_t bits = (qm_float_bits){value}.bits;
    const qm_float_bits size = {.bits = bits & INT32_MAX};
    uint32_t half = QM_F16_INFINITY;
    if (size.bits > QM_F32_INFINITY)
        half = (size.bits | QM_F32_QUIET) >> QM_F16_DROPPED_BITS & 0x7fffU;
    else if (size.value < 0x1p-14F) /* from 0.5 on, a float steps as a subnormal half does */
        half = (qm_float_bits){size.value + 0.5F}.bits & 0x7fffU;
    else if (size.value < 0x1p16F)
        half = qm_drop_bits(size.bits - QM_F16_REBIAS, QM_F16_DROPPED_BITS);
    return (uint16_t)((bits >> 16 & 0x8000U) | half);
}

static inline uint16_t qm_narrow_bf16(float value)
{
    const uint32_t bits = (qm_float_bits){value}.bits;
    if ((bits & INT32_MAX) > QM_F32_INFINITY)
        return (uint16_t)((bits | QM_F32_QUIET) >> 16);
    return (uint16_t)qm_drop_bits(bits, 16);
}

static inline size_t qm_real_size(qm_real_type type)
{
    return type == QM_REAL_F32 ? 4 : type == QM_REAL_F64 ? 8 : 2;
}

/* The part of the array from element `first` on. */
static inline qm_reals qm_reals_from(qm_reals reals, size_t first)
{
    return (qm_reals){(const char *)reals.data + first * qm_real_size(reals.type), reals.type};
}

static inline float qm_load_real(qm_reals reals, size_t at)
{
    switch (reals.type) {
    case QM_REAL_F32:
        return ((const float *)reals.data)[at];
    case QM_REAL_F16:
        return qm_widen_f16(((const uint16_t *)reals.data)[at]);
    case QM_REAL_BF16:
        return qm_float_of_bits((uint32_t)((const uint16_t *)reals.data)[at] << 16);
    default:
        return (float)((const double *)reals.data)[at];
    }
}

static inline void qm_store_real(void *data, qm_real_type type, size_t at, float value)
{
    if (type == QM_REAL_F32)
        ((float *)data)[at] = value;
    else if (type == QM_REAL_F64)
        ((double *)data)[at] = value;
    else
        ((uint16_t *)data)[at] = type == QM_REAL_F16 ? qm_narrow_f16(value) : qm_narrow_bf16(value);
}

#endif
