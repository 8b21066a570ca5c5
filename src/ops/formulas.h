/* Functions for the expressions of ops/elementwise.h. On doubles they are libm's. On floats they
 * have no calls and no branches, so that the loops around them vectorize, and are right to a few
 * units in the last place. Calibration spends much of its time in them. */
#ifndef QM_OPS_FORMULAS_H
#define QM_OPS_FORMULAS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "kernels/exponential.h"

#define QM_EXP(x) _Generic(x, float : qm_exp_float, default : exp)(x)
#define QM_TANH(x) _Generic(x, float : qm_tanh_float, default : tanh)(x)
#define QM_ERF(x) _Generic(x, float : qm_erf_float, default : erf)(x)
/* condition ? a : b, in the type of b. */
#define QM_PICK(condition, a, b)                                                                   \
    _Generic(b, float : qm_pick_float, default : qm_pick_double)(condition, a, b)

static inline double qm_pick_double(bool condition, double a, double b)
{
    return condition ? a : b;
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
