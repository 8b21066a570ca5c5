/* Arithmetic on broadcast inputs. Integers wrap around, and dividing one by zero gives zero, as in
 * NumPy. */
#include "ops/arithmetic.h"

#include <tgmath.h>

#include "ops/families.h"

QM_BINARY_FLOATS(add, float, a + b)
QM_BINARY_INTEGER(add, uint64_t, a + b)
const qm_binary qm_binary_add = {add_floats, add_real, add_integer, NULL};

QM_BINARY_FLOATS(subtract, float, a - b)
QM_BINARY_INTEGER(subtract, uint64_t, a - b)
static const qm_binary subtract = {subtract_floats, subtract_real, subtract_integer, NULL};

QM_BINARY_FLOATS(multiply, float, (a) * (b))
QM_BINARY_INTEGER(multiply, uint64_t, (a) * (b))
const qm_binary qm_binary_multiply = {multiply_floats, multiply_real, multiply_integer, NULL};

/* The lowest integer over -1 would trap too. */
QM_BINARY_FLOATS(divide, float, a / b)
QM_BINARY_INTEGER(divide, int64_t, b == 0 || b == -1 ? multiply_integer(a, b) : a / b)
QM_BINARY_NATURAL(divide, b ? a / b : 0)
static const qm_binary divide = {divide_floats, divide_real, divide_integer, divide_natural};

QM_BINARY_FLOATS(larger, float, a > b || isnan(a) ? a : b)
QM_BINARY_INTEGER(larger, int64_t, QM_MAX(a, b))
QM_BINARY_NATURAL(larger, QM_MAX(a, b))
const qm_binary qm_binary_larger = {larger_floats, larger_real, larger_integer, larger_natural};

QM_BINARY_FLOATS(smaller, float, a < b || isnan(a) ? a : b)
QM_BINARY_INTEGER(smaller, int64_t, QM_MIN(a, b))
QM_BINARY_NATURAL(smaller, QM_MIN(a, b))
const qm_binary qm_binary_smaller = {smaller_floats, smaller_real, smaller_integer,
                                     smaller_natural};

/* The remainder with the sign of the dividend, as in C. */
QM_BINARY_FLOATS(rest, float, fmod(a, b))
QM_BINARY_INTEGER(rest, int64_t, b == 0 || b == -1 ? 0 : a % b)
QM_BINARY_NATURAL(rest, b ? a % b : 0)
static const qm_binary rest = {rest_floats, rest_real, rest_integer, rest_natural};

static double floor_remainder(double a, double b)
{
    const double left = fmod(a, b);
    return left == 0 ? copysign(0.0, b) : (left < 0) != (b < 0) ? left + b : left;
}

static int64_t modulo_integer(int64_t a, int64_t b)
{
    const int64_t left = rest_integer(a, b);
    return left != 0 && (left < 0) != (b < 0) ? left + b : left;
}

/* The remainder with the sign of the divisor, as in Python. */
QM_BINARY_FLOATS(modulo, float, floor_remainder(a, b))
static const qm_binary modulo = {modulo_floats, modulo_real, modulo_integer, rest_natural};

static int64_t power_integer(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result = multiply_integer(result, base);
        base = multiply_integer(base, base);
    }
    return result;
}

/* Squares and cubes are what normalizations and GELU ask for, and pow() is slow. */
QM_BINARY_FLOATS(power, float, b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b))
static const qm_binary power = {power_floats, power_real, power_integer, NULL};

double qm_log_add_exp(double a, double b)
{
    /* Equal infinities have no difference. */
    return a == b ? a + M_LN2 : larger_real(a, b) + log1p(exp(-fabs(a - b)));
}

static qm_status mod(const qm_call *call)
{
    const qm_binary *kind = qm_attr_int(call->node, "fmod", 0) ? &rest : &modulo;
    qm_binary_apply(kind, call->out, call->in[0], call->in[1]);
    return QM_OK;
}

static qm_status mean(const qm_call *call)
{
    float count = (float)call->node->input_count;
    QM_TRY(qm_binary_run(call));
    qm_binary_apply(&divide, call->out, call->out, &(qm_tensor){QM_FLOAT32, .data = &count});
    return QM_OK;
}

const qm_op qm_arithmetic_ops[] = {
    QM_BINARY_OP(Add, qm_binary_add),
    QM_BINARY_OP(Sub, subtract),
    QM_BINARY_OP(Mul, qm_binary_multiply),
    QM_BINARY_OP(Div, divide),
    QM_OP(Mod, 2, 2, qm_binary_shape, mod, QM_FLOW_ELEMENTWISE, .detail = &modulo),
    QM_OP(Pow, 2, 2, qm_broadcast_shape, qm_binary_run, QM_FLOW_ELEMENTWISE, .detail = &power),
    QM_OP(Sum, 1, QM_VARIADIC, qm_binary_shape, qm_binary_run, QM_FLOW_ELEMENTWISE,
          .detail = &qm_binary_add),
    QM_OP(Mean, 1, QM_VARIADIC, qm_binary_shape, mean, QM_FLOW_ELEMENTWISE,
          .detail = &qm_binary_add),
    QM_OP(Max, 1, QM_VARIADIC, qm_binary_shape, qm_binary_run, QM_FLOW_ELEMENTWISE,
          .detail = &qm_binary_larger),
    QM_OP(Min, 1, QM_VARIADIC, qm_binary_shape, qm_binary_run, QM_FLOW_ELEMENTWISE,
          .detail = &qm_binary_smaller),
    {0},
};
