/* From a 32-bit sum to an 8-bit code. These scalar forms define the results of every kernel.
 *
 * The code generator leaves out the lines under QM_INTEGER_ONLY where a model has no use for them.
 */
#ifndef QM_KERNELS_REQUANT_H
#define QM_KERNELS_REQUANT_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    QM_REQUANT_FLOAT, /* multiply by `scale` in float32, and round ties to even */
    QM_REQUANT_FIXED, /* `multiplier` and the shifts; no floating point */
    QM_REQUANT_NONE   /* multiply by `scale` and store the float; not for pools */
} qm_requant_kind;

/* Kernels may read this many entries past the last channel of a per-channel array. */
enum { QM_CHANNEL_PADDING = 64 };

typedef struct {
    qm_requant_kind kind;
    int32_t zero_point, min, max; /* of the output */
    /* Per channel. */
#ifndef QM_INTEGER_ONLY
    const float *scale;
#endif
    const int32_t *multiplier;   /* 0 to 2^31 - 1 */
    const int32_t *shift;        /* 1 to 62, applied to the 64-bit product; ties go up */
    const int32_t *second_shift; /* 0 to 31, applied after it; ties go away from zero */
} qm_requant;

/* Rounds ties to even, saturating at +-2^22. NaN gives the lower end. */
static inline int32_t qm_round_even(float value)
{
    const float limit = 0x1p22F;
    const float no_fraction_bits = 0x1.8p23F;
    value = value > -limit ? value : -limit;
    value = value < limit ? value : limit;
    const float shifted = value + no_fraction_bits;
    return (int32_t)(shifted - no_fraction_bits);
}

typedef enum {
    QM_ROUND_HALF_EVEN,
    QM_ROUND_HALF_AWAY,
    QM_ROUND_HALF_UP,
    QM_ROUNDING_COUNT
} qm_rounding;

/* The same with any rule for ties. */
static inline int32_t qm_round(float value, qm_rounding rounding)
{
    const int32_t even = qm_round_even(value);
    const float rest = value - (float)even;
    const int goes_up = rounding == QM_ROUND_HALF_UP || value > 0;
    return rounding == QM_ROUND_HALF_EVEN
               ? even
               : even + (rest == 0.5F && goes_up) - (rest == -0.5F && !goes_up);
}

static inline int32_t qm_clamp(int64_t value, int32_t min, int32_t max)
{
    return value < min ? min : value > max ? max : (int32_t)value;
}

static inline int32_t qm_scale_fixed(int32_t sum, int32_t multiplier, int32_t shift,
                                     int32_t second_shift)
{
    const int64_t product = (int64_t)sum * multiplier + ((int64_t)1 << (shift - 1));
    const int64_t high = qm_clamp(product >> shift, -INT32_MAX, INT32_MAX);
    const int64_t half = ((int64_t)1 << second_shift) >> 1;
    return (int32_t)(high < 0 ? -((half - high) >> second_shift) : (high + half) >> second_shift);
}

static inline int32_t qm_requantize(int32_t sum, const qm_requant *requant, size_t channel)
{
#ifndef QM_INTEGER_ONLY
    if (requant->kind != QM_REQUANT_FIXED)
        return qm_clamp(qm_round_even((float)sum * requant->scale[channel]) + requant->zero_point,
                        requant->min, requant->max);
#endif
    const int64_t scaled = qm_scale_fixed(sum, requant->multiplier[channel],
                                          requant->shift[channel], requant->second_shift[channel]);
    return qm_clamp(scaled + requant->zero_point, requant->min, requant->max);
}

/* The sum of two tensors of codes: round(fma(a, a_ratio, fma(b, b_ratio, offset))), clamped. */
typedef struct {
    float a_ratio, b_ratio, offset;
    int32_t min, max;
} qm_add_params;

/* The last three arguments of qm_scale_fixed(). */
typedef struct {
    int32_t multiplier, shift, second_shift;
} qm_fixed_ratio;

/* The same sum without floating point. */
typedef struct {
    int32_t zeros[2], widening;
    qm_fixed_ratio terms[2], sum;
    int32_t zero_point, min, max;
} qm_fixed_add;

static inline int32_t qm_scale_by(int32_t value, const qm_fixed_ratio *ratio)
{
    return qm_scale_fixed(value, ratio->multiplier, ratio->shift, ratio->second_shift);
}

static inline int32_t qm_add_fixed(int32_t a, int32_t b, const qm_fixed_add *add)
{
    const int64_t sum = (int64_t)qm_scale_by((a - add->zeros[0]) * add->widening, &add->terms[0]) +
                        qm_scale_by((b - add->zeros[1]) * add->widening, &add->terms[1]);
    return qm_clamp((int64_t)qm_scale_by((int32_t)sum, &add->sum) + add->zero_point, add->min,
                    add->max);
}

#endif
