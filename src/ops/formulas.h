/* Functions for the expressions of ops/elementwise.h. On doubles they are libm's. On floats they
 * have no calls and no branches, so that the loops around them vectorize, and are right to a few
 * units in the last place. Calibration spends much of its time in them. */
#ifndef QM_OPS_FORMULAS_H
#define QM_OPS_FORMULAS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define QM_EXP(x) _Generic(x, float : qm_exp_float, default : exp)(x)
#define QM_TANH(x) _Generic(x, float : qm_tanh_float, default : tanh)(x)
#define QM_ERF(x) _Generic(x, float : qm_erf_float, default : erf)(x)
/* condition ? a : b, in the type of b. */
#define QM_PICK(condition, a, b)                                                                   \
    _Generic(b, float : qm_pick_float, default : qm_pick_double)(condition, a, b)

static inline uint32_t qm_bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float qm_float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* GCC keeps a branch wherever one of its arms does float arithmetic, since that might trap. */
static inline float qm_pick_float(bool condition, float a, float b)
{
    const uint32_t mask = 0U - condition;
    return qm_float_of((qm_bits_of(a) & mask) | (qm_bits_of(b) & ~mask));
}

static inline double qm_pick_double(bool condition, double a, double b)
{
    return condition ? a : b;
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
    const float log_2_head = 0x1.63p-1F, log_2_tail = (float)(M_LN2 - 0x1.63p-1);
    const float no_fraction_bits = 0x1.8p23F;
    const float shifted = x * (float)M_LOG2E + no_fraction_bits, n = shifted - no_fraction_bits;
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
    uint32_t exponent;
    const float rest = qm_exp_rest(2 * qm_clamp_float(fabsf(x), 0, 10), &exponent);
    const float power = qm_float_of(exponent << 23), grown = power * rest + (power - 1);
    return copysignf(grown / (grown + 2), x);
}

static inline float qm_quintic(float x, const float *c)
{
    const float x2 = x * x;
    return (c[0] + x * c[1]) + x2 * ((c[2] + x * c[3]) + x2 * (c[4] + x * c[5]));
}

/* The coefficients are least-squares fits on Chebyshev nodes. Past 4 the result rounds to 1. */
static inline float qm_erf_float(float x)
{
    /* erf(x) / x as a function of x^2, for x up to 1. */
    static const float near[] = {1.1283791F,   -0.3761235F,  0.112803645F,
                                 -0.02671639F, 0.004923281F, -0.0005654109F};
    /* log(erfc(x)) as a function of x - 1, weighted by erfc(x), for x from 1 to 4. */
    static const float far[] = {-1.8496056F,   -2.6389587F,  -0.8432248F,
                                -0.041033752F, 0.009036479F, -0.0011549077F};
    const float size = qm_clamp_float(fabsf(x), 0, 4);
    uint32_t exponent;
    const float rest = qm_exp_rest(qm_quintic(size - 1, far), &exponent);
    const float large = 1 - (1 + rest) * qm_float_of(exponent << 23);
    return copysignf(qm_pick_float(size < 1, size * qm_quintic(size * size, near), large), x);
}

#endif
