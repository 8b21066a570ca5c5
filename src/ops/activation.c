/* Activation functions. Their comparisons are written so that a NaN passes through. */
#include <tgmath.h>

#include "ops/arithmetic.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/formulas.h"

#define AT_LEAST(x, low) ((x) < (low) ? (low) : (x))
#define AT_MOST(x, high) ((x) > (high) ? (high) : (x))
#define CLAMP(x, low, high) AT_MOST(AT_LEAST(x, low), high)
/* log(1 + exp(x)), in a form that cannot overflow. */
#define SOFTPLUS(x) (AT_LEAST(x, 0) + log1p(QM_EXP(-fabs(x))))

static int64_t relu_integer(int64_t x)
{
    return AT_LEAST(x, 0);
}

QM_UNARY_WITH(relu, AT_LEAST(x, 0), .integer = relu_integer, .keeps_unsigned = true);
QM_UNARY_WITH(leaky_relu, QM_PICK(x < 0, (alpha * x), x), .alpha = {"alpha", 0.01F});
QM_UNARY_WITH(thresholded_relu, x > alpha ? x : 0, .alpha = {"alpha", 1});
QM_UNARY_WITH(elu, x < 0 ? alpha * expm1(x) : x, .alpha = {"alpha", 1});
QM_UNARY_WITH(celu, x < 0 ? alpha * expm1(x / alpha) : x, .alpha = {"alpha", 1});
QM_UNARY_WITH(selu, (x < 0 ? alpha * expm1(x) : x) * beta, .alpha = {"alpha", 1.67326319F},
              .beta = {"gamma", 1.05070102F});
QM_UNARY_WITH(shrink, x<-alpha ? x + beta : x> alpha ? x - beta : 0, .alpha = {"lambd", 0.5F},
              .beta = {"bias", 0});
QM_UNARY(sigmoid, 1 / (1 + QM_EXP(-x)));
QM_UNARY_WITH(swish, x / (1 + QM_EXP(-alpha * x)), .alpha = {"alpha", 1});
QM_UNARY_WITH(hard_sigmoid, CLAMP(beta + alpha * x, 0, 1), .alpha = {"alpha", 0.2F},
              .beta = {"beta", 0.5F});
QM_UNARY(hard_swish, QM_PICK(x < -3, 0, QM_PICK(x > 3, x, (x * (1.0F / 6) + 0.5F) * x)));
QM_UNARY(softplus, SOFTPLUS(x));
QM_UNARY(softsign, x / (1 + fabs(x)));
QM_UNARY(mish, QM_TANH(SOFTPLUS(x)) * x);
QM_UNARY(clamp, CLAMP(x, alpha, beta));
QM_UNARY(exact_gelu, x / 2 * (1 + QM_ERF(x * alpha)));
/* (1 + tanh(u)) / 2 is the sigmoid of 2u, which costs less. */
QM_UNARY(tanh_gelu, x / (1 + QM_EXP(-2 * alpha * (x + beta * x * x * x))));

QM_BINARY_FLOATS(prelu, float, QM_PICK(a < 0, (a * b), a))
QM_BINARY_INTEGER(prelu, uint64_t, (int64_t)a < 0 ? a * b : a)
QM_BINARY_NATURAL(prelu, ((void)b, a))
static const qm_binary prelu = {prelu_floats, prelu_real, prelu_integer, prelu_natural};

static qm_status gelu(const qm_call *call)
{
    static const char *const forms[] = {"none", "tanh"};
    size_t approximate;
    QM_TRY(qm_attr_choice(call, "approximate", forms, QM_COUNT(forms), &approximate));
    if (approximate)
        qm_unary_apply(call, &tanh_gelu, sqrt(M_2_PI), 0.044715);
    else
        qm_unary_apply(call, &exact_gelu, M_SQRT1_2, 0);
    return QM_OK;
}

static qm_status gated_shape(const qm_call *call)
{
    QM_TRY(qm_require_floats(call, 2));
    QM_TRY(qm_require_dims(call, 1, call->in[0]->shape));
    return qm_shape_of_input(call);
}

static qm_status gated_gelu(const qm_call *call)
{
    QM_TRY(gelu(call));
    qm_binary_apply(&qm_binary_multiply, call->out, call->out, call->in[1]);
    return QM_OK;
}

static qm_status gated_swish(const qm_call *call)
{
    qm_unary_apply(call, &swish, qm_attr_float(call->node, "alpha", 1), 0);
    qm_binary_apply(&qm_binary_multiply, call->out, call->out, call->in[1]);
    return QM_OK;
}

static qm_status clip_shape(const qm_call *call)
{
    for (size_t bound = 1; bound <= 2; bound++) {
        QM_TRY(qm_require_type(call, bound, call->in[0]->dtype));
        QM_TRY(qm_require_count(call, bound, 1));
    }
    return qm_shape_of_input(call);
}

static qm_status clip(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *low = call->in[1], *high = call->in[2];
    if (qm_dtype_is_float(x->dtype)) {
        qm_unary_apply(call, &clamp, low ? qm_tensor_double(low, 0) : -INFINITY,
                       high ? qm_tensor_double(high, 0) : INFINITY);
        return QM_OK;
    }
    const int64_t flip = qm_order_flip(x->dtype);
    const int64_t least = low ? qm_tensor_int(low, 0) ^ flip : INT64_MIN;
    const int64_t most = high ? qm_tensor_int(high, 0) ^ flip : INT64_MAX;
    for (size_t i = 0, count = qm_tensor_count(x); i < count; i++) {
        const int64_t value = qm_tensor_int(x, i) ^ flip;
        qm_store_int(x->dtype, call->out[0].data, i, CLAMP(value, least, most) ^ flip);
    }
    return QM_OK;
}

const qm_op qm_activation_ops[] = {
    QM_UNARY_OP(Relu, relu),
    QM_UNARY_OP(LeakyRelu, leaky_relu),
    QM_UNARY_OP(ThresholdedRelu, thresholded_relu),
    QM_UNARY_OP(Elu, elu),
    QM_UNARY_OP(Celu, celu),
    QM_UNARY_OP(Selu, selu),
    QM_UNARY_OP(Shrink, shrink),
    QM_UNARY_OP(Sigmoid, sigmoid),
    QM_UNARY_OP(Swish, swish),
    QM_UNARY_OP(HardSigmoid, hard_sigmoid),
    QM_UNARY_OP(HardSwish, hard_swish),
    QM_UNARY_OP(Softplus, softplus),
    QM_UNARY_OP(Softsign, softsign),
    QM_UNARY_OP(Mish, mish),
    QM_BINARY_OP(PRelu, prelu),
    QM_OP(Gelu, 1, 1, qm_shape_of_input, gelu, .flow = QM_FLOW_ELEMENTWISE),
    QM_OP(GeGLU, 2, 2, gated_shape, gated_gelu, QM_FLOW_ELEMENTWISE, .in_float32 = true),
    QM_OP(SwiGLU, 2, 2, gated_shape, gated_swish, QM_FLOW_ELEMENTWISE, .in_float32 = true),
    QM_OP(Clip, 1, 3, clip_shape, clip, QM_FLOW_ELEMENTWISE,
          .index_inputs = QM_INPUT(1) | QM_INPUT(2)),
    {0},
};
