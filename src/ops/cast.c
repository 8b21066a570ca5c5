/* From one element type to another. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"

typedef enum { UP, DOWN, NEAREST } rounding;

static double to_power_of_two(double value, rounding mode)
{
    if (value == 0 || !isfinite(value))
        return value;
    int exponent;
    const double fraction = frexp(fabs(value), &exponent); /* from 0.5 up to 1 */
    const bool up = mode == UP ? fraction > 0.5 : mode == NEAREST && fraction >= 0.75;
    return ldexp(up ? 1 : 0.5, exponent);
}

/* Only the 8-bit floats have a say in how they round and overflow. */
static qm_status cast_to_float8(const qm_call *call)
{
    static const char *const modes[] = {"up", "down", "nearest"};
    const qm_tensor *x = call->in[0], *y = call->out;
    const double limit =
        qm_attr_int(call->node, "saturate", 1) ? qm_dtype_largest(y->dtype) : INFINITY;
    size_t mode;
    QM_TRY(qm_attr_choice(call, "round_mode", modes, QM_COUNT(modes), &mode));
    for (size_t i = 0, count = qm_tensor_count(x); i < count; i++) {
        double value = qm_tensor_double(x, i);
        if (y->dtype == QM_FLOAT8E8M0)
            value = to_power_of_two(value, (rounding)mode);
        qm_store_double(y->dtype, y->data, i, fabs(value) > limit ? copysign(limit, value) : value);
    }
    return QM_OK;
}

/* ONNX leaves a float outside the range undefined. Its reference implementation gives 0. */
static qm_status cast_to_narrow_int(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    const int64_t least = qm_dtype_min(y->dtype), most = qm_dtype_max(y->dtype);
    for (size_t i = 0, count = qm_tensor_count(x); i < count; i++) {
        const int64_t value = qm_tensor_int(x, i);
        qm_store_int(y->dtype, y->data, i, value < least || value > most ? 0 : value);
    }
    return QM_OK;
}

static qm_status cast(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    if (qm_dtype_is_float(y->dtype) && qm_dtype_bits(y->dtype) == 8)
        return cast_to_float8(call);
    if (!qm_dtype_is_float(y->dtype) && qm_dtype_bits(y->dtype) < 8 && qm_dtype_is_float(x->dtype))
        return cast_to_narrow_int(call);
    qm_convert(y->dtype, y->data, x->dtype, x->data, qm_tensor_count(x));
    return QM_OK;
}

static qm_status bit_cast_shape(const qm_call *call)
{
    const qm_dtype from = call->in[0]->dtype, to = call->out[0].dtype;
    QM_REQUIRE(call, qm_dtype_bits(from) == qm_dtype_bits(to), "%s and %s differ in width",
               qm_dtype_name(from), qm_dtype_name(to));
    return qm_shape_of_input(call);
}

static qm_dtype cast_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_attr_dtype(node, "to", QM_UNDEFINED);
}

const qm_op qm_cast_ops[] = {
    QM_OP(Cast, 1, 1, qm_shape_of_input, cast, QM_FLOW_ELEMENTWISE, .type = cast_type),
    /* Input 1 gives a type and nothing else. */
    QM_OP(CastLike, 2, 2, qm_shape_of_input, cast, QM_FLOW_ELEMENTWISE, .index_inputs = QM_INPUT(1),
          .type = qm_type_of_input_1),
    QM_OP(BitCast, 1, 1, bit_cast_shape, qm_copy_input, QM_FLOW_ELEMENTWISE, .type = cast_type),
    {0},
};
