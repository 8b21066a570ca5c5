#include "ops/gates.h"

#include <strings.h>

#include "ops/formulas.h"

/* Defines a gate's function from a formula in x, alpha and beta. */
#define GATE(name, formula)                                                                        \
    static void name(float *values, size_t count, float alpha, float beta)                         \
    {                                                                                              \
        (void)alpha;                                                                               \
        (void)beta;                                                                                \
        for (size_t i = 0; i < count; i++) {                                                       \
            const float x = values[i];                                                             \
            values[i] = (formula);                                                                 \
        }                                                                                          \
    }

GATE(relu, x < 0 ? 0 : x)
GATE(hyperbolic, qm_tanh_float(x))
GATE(sigmoid, 1 / (1 + qm_exp_float(-x)))
GATE(softsign, x / (1 + fabsf(x)))
GATE(softplus, fmaxf(x, 0) + log1pf(expf(-fabsf(x))))
GATE(leaky_relu, x < 0 ? (alpha * x) : x)
GATE(thresholded_relu, x > alpha ? x : 0)
GATE(elu, x < 0 ? alpha * expm1f(x) : x)
GATE(affine, (alpha * x) + beta)
GATE(scaled_tanh, (alpha * qm_tanh_float(beta * x)))
GATE(hard_sigmoid, qm_clamp_float((alpha * x) + beta, 0, 1))

typedef struct {
    const char *name;
    int parameters;
    qm_gate gate; /* with the default alpha and beta */
} gate_kind;

static const gate_kind kinds[] = {
    {"Relu", 0, {.function = relu}},
    {"Tanh", 0, {.function = hyperbolic}},
    {"Sigmoid", 0, {.function = sigmoid}},
    {"Softsign", 0, {.function = softsign}},
    {"Softplus", 0, {.function = softplus}},
    {"LeakyRelu", 1, {leaky_relu, .alpha = 0.01F}},
    {"ThresholdedRelu", 1, {thresholded_relu, .alpha = 1}},
    {"Elu", 1, {elu, .alpha = 1}},
    {"Affine", 2, {affine, .alpha = 1}},
    {"ScaledTanh", 2, {scaled_tanh, .alpha = 1, .beta = 1}},
    {"HardSigmoid", 2, {hard_sigmoid, .alpha = 0.2F, .beta = 0.5F}},
};

static const gate_kind *find_kind(const char *name)
{
    for (size_t i = 0; i < QM_COUNT(kinds); i++)
        if (strcasecmp(name, kinds[i].name) == 0)
            return &kinds[i];
    return NULL;
}

/* The lists of parameters have entries only for the functions that take one. */
static void take_parameter(const qm_attr *list, size_t *taken, float *parameter)
{
    if (list && list->floats && *taken < list->count)
        *parameter = list->floats[(*taken)++];
}

qm_status qm_gates_read(const qm_call *call, const char *const *defaults, size_t count,
                        size_t directions, qm_gate *gates)
{
    const qm_attr *names = qm_attr_find(call->node, "activations");
    const float clip = qm_attr_float(call->node, "clip", INFINITY);
    QM_REQUIRE(call, !names || (names->strings && names->count >= count * directions),
               "activations needs %zu names", count * directions);
    size_t alphas = 0, betas = 0;
    for (size_t i = 0; i < count * directions; i++) {
        const char *name = names ? names->strings[i] : defaults[i % count];
        const gate_kind *kind = find_kind(name);
        if (!kind)
            return QM_UNSUPPORTED(call, "the activation '%s' is not supported", name);
        gates[i] = kind->gate;
        gates[i].name = kind->name;
        gates[i].clip = clip > 0 ? clip : INFINITY;
        if (kind->parameters >= 1)
            take_parameter(qm_attr_find(call->node, "activation_alpha"), &alphas, &gates[i].alpha);
        if (kind->parameters == 2)
            take_parameter(qm_attr_find(call->node, "activation_beta"), &betas, &gates[i].beta);
    }
    return QM_OK;
}

void qm_gate_apply(const qm_gate *gate, float *values, size_t count)
{
    const float clip = gate->clip;
    for (size_t i = 0; clip < INFINITY && i < count; i++)
        values[i] = qm_clamp_float(values[i], -clip, clip);
    if (gate->kernel)
        gate->kernel(count, values, values);
    else
        gate->function(values, count, gate->alpha, gate->beta);
}
