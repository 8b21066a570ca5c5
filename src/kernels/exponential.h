/* exp() and tanh() of a float, with no calls and no branches. They are right to a few units in the
 * last place. */
#ifndef QM_KERNELS_EXPONENTIAL_H
#define QM_KERNELS_EXPONENTIAL_H

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t qm_bits_of(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float qm_float_of(uint32_t bits)
{
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

/* GCC keeps a branch wherever one of its arms does float arithmetic, since that might trap. */
static inline float qm_pick_float(bool condition, float a, float b)
{
    const uint32_t mask = 0U - condition;
    return qm_float_of((qm_bits_of(a) & mask) | (qm_bits_of(b) & ~mask));
}

/* A NaN passes through. */
static inline float qm_clamp_float(float x, float low, float high)
{
    return qm_pick_float(x < low, low, qm_pick_float(x > high, high, x));
}

/* Splits exp(x) into 2^n * (1 + rest), and gives n plus the bias of a float's exponent. */
static inline float qm_exp_rest(float x, uint32_t *exponent)
{
    /* The first part of log(2) has so few bits that its multiples are exact. */
    const float log_2_head = 0x1.63p-1F, log_2_tail = (float)(0.69314718055994530942 - 0x1.63p-1);
    const float log_2_of_e = (float)1.4426950408889634074, no_fraction_bits = 0x1.8p23F;
    const float shifted = x * log_2_of_e + no_fraction_bits, n = shifted - no_fraction_bits;
    *exponent = qm_bits_of(shifted) - qm_bits_of(no_fraction_bits) + 127;
    /* Taylor's series, for an r within log(2) / 2 of zero. */
    const float r = x - n * log_2_head - n * log_2_tail, r2 = r * r;
    const float tail = (1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720 + r * (1.0F / 5040));
    return r + r2 * ((0.5F + r * (1.0F / 6)) + r2 * tail);
}

static inline float qm_exp_float(float x)
{
    uint32_t exponent;
    const float rest = qm_exp_rest(qm_clamp_float(x, -104, 89), &exponent);
    /* 2^n comes in two halves, so that results overflow and fade out where they should. */
    const uint32_t both = exponent + 127, half = both / 2;
    return (1 + rest) * qm_float_of(half << 23) * qm_float_of((both - half) << 23);
}

/* From exp(2x) - 1, which keeps its precision near zero. Past 10 the result rounds to 1. */
static inline float qm_tanh_float(float x)
{
    const uint32_t sign = qm_bits_of(x) & 0x80000000;
    const float size = qm_float_of(qm_bits_of(x) ^ sign);
    uint32_t exponent;
    const float rest = qm_exp_rest(2 * qm_clamp_float(size, 0, 10), &exponent);
    const float power = qm_float_of(exponent << 23), grown = power * rest + (power - 1);
    return qm_float_of(qm_bits_of(grown / (grown + 2)) | sign);
}

#endif
