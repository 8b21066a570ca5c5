/* GELU and HardSwish. Each is a polynomial in x and a gate: a curve of another polynomial in x. */
#include <math.h>

#include "passes/formula.h"
#include "passes/recognize.h"

enum { GATE = QM_X + 1 };

typedef enum { NO_CURVE, ERF, TANH, RAMP /* clips to between 0 and 1 */ } curve;

typedef struct {
    const qm_value *value;
    curve curve;
    qm_polynomial argument;
} gate;

typedef struct {
    const char *op, *approximate;
    curve curve;
    qm_polynomial argument, result;
} activation;

#define ROOT_OF_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

/* A term is a factor with the powers of x and of the gate. */
static const activation activations[] = {
    {"Gelu", NULL, ERF, {1, {{M_SQRT1_2, {1}}}}, {2, {{0.5, {1}}, {0.5, {1, 1}}}}},
    {"Gelu",
     "tanh",
     TANH,
     {2, {{ROOT_OF_2_OVER_PI, {1}}, {ROOT_OF_2_OVER_PI * 0.044715, {3}}}},
     {2, {{0.5, {1}}, {0.5, {1, 1}}}}},
    {"HardSwish", NULL, RAMP, {2, {{0.5, {0}}, {1.0 / 6, {1}}}}, {1, {{1, {1, 1}}}}},
};

static curve curve_of(const qm_node *node)
{
    if (qm_node_is(node, "Clip") || qm_node_is(node, "HardSigmoid"))
        return RAMP;
    if (qm_node_is(node, "Erf"))
        return ERF;
    return qm_node_is(node, "Tanh") ? TANH : NO_CURVE;
}

static bool is_gate(const qm_node *node)
{
    return curve_of(node) != NO_CURVE;
}

/* A node computes height * curve(slope * input + offset). */
typedef struct {
    double height, slope, offset;
} stretch;

static stretch stretch_of(const qm_node *node)
{
    if (qm_node_is(node, "HardSigmoid"))
        return (stretch){1, qm_attr_float(node, "alpha", 0.2F), qm_attr_float(node, "beta", 0.5F)};
    if (!qm_node_is(node, "Clip"))
        return (stretch){1, 1, 0};
    const double low = qm_value_number(qm_node_input(node, 1)),
                 high = qm_value_number(qm_node_input(node, 2));
    return (stretch){low == 0 ? high : NAN, 1 / high, 0};
}

static bool read_gate(qm_formula *formula, qm_value *value, qm_polynomial *out)
{
    gate *g = formula->context;
    const qm_node *node = value->producer;
    if (!is_gate(node) || (g->value && g->value != value))
        return false;
    const stretch s = stretch_of(node);
    qm_polynomial input;
    *g = (gate){value, curve_of(node), qm_polynomial_number(s.offset)};
    *out = qm_polynomial_symbol(GATE);
    out->terms[0].factor = s.height;
    return s.height > 0 && qm_formula_read(formula, qm_node_input(node, 0), &input) &&
           qm_polynomial_add(&g->argument, &input, s.slope);
}

static bool attempt(qm_formula *formula)
{
    gate g = {0};
    qm_polynomial result;
    formula->leaf = read_gate;
    formula->context = &g;
    if (!qm_formula_read_whole(formula, &result))
        return false;
    for (const activation *a = activations; a < activations + QM_COUNT(activations); a++) {
        if (a->curve != g.curve || !qm_formula_is(formula, &g.argument, &a->argument) ||
            !qm_formula_is(formula, &result, &a->result))
            continue;
        qm_node *node = qm_formula_replace(formula, a->op);
        if (a->approximate)
            qm_attr_set_string(node, "approximate", a->approximate);
        return true;
    }
    return false;
}

bool qm_recognize_activation(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return qm_formula_search(match->nodes[0], is_gate, attempt);
}
