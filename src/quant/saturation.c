#include "quant/saturation.h"

#include <math.h>

#include "ops/layer.h"

static const qm_bounds unbounded = {-INFINITY, INFINITY};

/* Whether an operator within `steps` readers would make the least of differences count. */
static bool is_magnified(const qm_value *value, int steps)
{
    static const char *const lenses[] = {"Log", "Div", "Reciprocal", "Pow", "Sqrt", "Atanh"};
    size_t index;
    QM_EACH_USE (use, value)
        if (qm_choose(use->node->op, lenses, QM_COUNT(lenses), &index, NULL) == QM_OK ||
            (steps > 1 && !use->node->definition->weight_axis && use->node->outputs[0] &&
             is_magnified(use->node->outputs[0], steps - 1)))
            return true;
    return false;
}

static qm_bounds bounds_of_reader(const qm_node *reader)
{
    static const struct {
        const char *op;
        qm_bounds bounds;
    } curves[] = {
        {"Sigmoid", {-8, 8}},
        {"Tanh", {-4, 4}},
        {"HardSwish", {-3, INFINITY}},
        {"Gelu", {-4, INFINITY}},
    };
    qm_bounds bounds;
    if (qm_clamp_bounds(reader, &bounds.min, &bounds.max))
        return bounds;
    if (qm_node_is(reader, "HardSigmoid")) {
        const float slope = qm_attr_float(reader, "alpha", 0.2F),
                    start = qm_attr_float(reader, "beta", 0.5F);
        return slope > 0 ? (qm_bounds){-start / slope, (1 - start) / slope} : unbounded;
    }
    for (size_t i = 0; i < QM_COUNT(curves); i++)
        if (qm_node_is(reader, curves[i].op))
            return is_magnified(reader->outputs[0], 2) ? unbounded : curves[i].bounds;
    return unbounded;
}

/* Whether x * Sigmoid(x) is all that reads x. */
static bool feeds_silu(const qm_value *x)
{
    if (x->use_count != 2 || x->is_output)
        return false;
    const qm_node *a = x->uses->node, *b = x->uses->next->node;
    const qm_node *gate = qm_node_is(a, "Sigmoid") ? a : b, *product = gate == a ? b : a;
    return qm_node_is(gate, "Sigmoid") && qm_node_is(product, "Mul") &&
           qm_value_sole_reader(gate->outputs[0]) == product;
}

qm_saturation qm_saturation_of(const qm_value *value, float largest)
{
    /* Where all of a Sigmoid's results are small, what is negligible is smaller still. */
    const float shift = qm_node_is(qm_value_sole_reader(value), "Sigmoid") ? fminf(largest, 0) : 0;
    if (feeds_silu(value))
        return (qm_saturation){{-8, INFINITY}, NULL};
    const qm_node *reader = qm_value_sole_reader(value);
    const qm_value *addend = NULL;
    if (qm_node_is(reader, "Add")) {
        addend = qm_node_input(reader, qm_node_input(reader, 0) == value);
        reader = qm_value_sole_reader(reader->outputs[0]);
    }
    const qm_bounds bounds = reader ? bounds_of_reader(reader) : unbounded;
    return (qm_saturation){{bounds.min + shift, bounds.max}, addend};
}

static double leaky(double x, double slope)
{
    return x < 0 ? x * slope : x;
}

static double sigmoid(double x, double unused)
{
    (void)unused;
    return 1 / (1 + exp(-x));
}

/* With a steepness of 1.702 it is near enough to a Gelu. */
static double swish(double x, double steepness)
{
    return x * sigmoid(x * steepness, 0);
}

static double hard_swish(double x, double unused)
{
    (void)unused;
    return x * fmin(fmax(x / 6 + 0.5, 0), 1);
}

static double typical_slope(const qm_tensor *slopes)
{
    double squares = 0;
    for (size_t i = 0; i < qm_tensor_count(slopes); i++)
        squares += pow(qm_tensor_double(slopes, i), 2);
    return sqrt(squares / (double)QM_MAX(qm_tensor_count(slopes), 1));
}

qm_response qm_response_of(const qm_value *value)
{
    const qm_node *reader = qm_value_sole_reader(value);
    if (feeds_silu(value))
        return (qm_response){swish, 1};
    if (qm_node_is(reader, "LeakyRelu"))
        return (qm_response){leaky, qm_attr_float(reader, "alpha", 0.01F)};
    if (qm_node_is(reader, "PRelu") && qm_value_constant(qm_node_input(reader, 1)))
        return (qm_response){leaky, typical_slope(&qm_node_input(reader, 1)->tensor)};
    if (!reader || !reader->outputs[0] || is_magnified(reader->outputs[0], 2))
        return (qm_response){0};
    if (qm_node_is(reader, "Gelu"))
        return (qm_response){swish, 1.702};
    return (qm_response){qm_node_is(reader, "HardSwish") ? hard_swish
                         : qm_node_is(reader, "Sigmoid") ? sigmoid
                                                         : NULL,
                         0};
}
