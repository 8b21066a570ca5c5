/* Functions of one number. */
#include <tgmath.h>

#include "ops/elementwise.h"
#include "ops/families.h"
#include "ops/formulas.h"

static int64_t negate_integer(int64_t x)
{
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t absolute_integer(int64_t x)
{
    return x < 0 ? negate_integer(x) : x;
}

QM_UNARY_WITH(absolute, fabs(x), .integer = absolute_integer, .keeps_unsigned = true);
QM_UNARY_WITH(negate, -x, .integer = negate_integer);
QM_UNARY(sign, x > 0 ? 1 : x < 0 ? -1 : x);
QM_UNARY(reciprocal, 1 / x);
QM_UNARY(round_down, floor(x));
QM_UNARY(round_up, ceil(x));
QM_UNARY(round_even, nearbyint(x));
QM_UNARY(square_root, sqrt(x));
QM_UNARY(exponential, QM_EXP(x));
QM_UNARY(exponential_less_1, expm1(x));
QM_UNARY(logarithm, log(x));
QM_UNARY(logarithm_of_1_plus, log1p(x));
QM_UNARY(error_function, QM_ERF(x));
QM_UNARY(sine, sin(x));
QM_UNARY(cosine, cos(x));
QM_UNARY(tangent, tan(x));
QM_UNARY(arc_sine, asin(x));
QM_UNARY(arc_cosine, acos(x));
QM_UNARY(arc_tangent, atan(x));
QM_UNARY(hyperbolic_sine, sinh(x));
QM_UNARY(hyperbolic_cosine, cosh(x));
QM_UNARY(hyperbolic_tangent, QM_TANH(x));
QM_UNARY(area_sine, asinh(x));
QM_UNARY(area_cosine, acosh(x));
QM_UNARY(area_tangent, atanh(x));

const qm_op qm_math_ops[] = {
    QM_UNARY_OP(Abs, absolute),
    QM_UNARY_OP(Neg, negate),
    QM_UNARY_OP(Sign, sign),
    QM_UNARY_OP(Reciprocal, reciprocal),
    QM_UNARY_OP(Floor, round_down),
    QM_UNARY_OP(Ceil, round_up),
    QM_UNARY_OP(Round, round_even),
    QM_UNARY_OP(Sqrt, square_root),
    QM_UNARY_OP(Exp, exponential),
    QM_UNARY_OP(Expm1, exponential_less_1),
    QM_UNARY_OP(Log, logarithm),
    QM_UNARY_OP(Log1p, logarithm_of_1_plus),
    QM_UNARY_OP(Erf, error_function),
    QM_UNARY_OP(Sin, sine),
    QM_UNARY_OP(Cos, cosine),
    QM_UNARY_OP(Tan, tangent),
    QM_UNARY_OP(Asin, arc_sine),
    QM_UNARY_OP(Acos, arc_cosine),
    QM_UNARY_OP(Atan, arc_tangent),
    QM_UNARY_OP(Sinh, hyperbolic_sine),
    QM_UNARY_OP(Cosh, hyperbolic_cosine),
    QM_UNARY_OP(Tanh, hyperbolic_tangent),
    QM_UNARY_OP(Asinh, area_sine),
    QM_UNARY_OP(Acosh, area_cosine),
    QM_UNARY_OP(Atanh, area_tangent),
    {0},
};
