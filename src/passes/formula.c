#include "passes/formula.h"

#include <math.h>

/* These bound the work at each node, so that a pass takes time in proportion to the graph. */
enum { LANDMARK_DISTANCE = 5, X_DISTANCE = 16, MAX_STEPS = 128 };

double qm_value_number(const qm_value *value)
{
    const qm_tensor *tensor = qm_value_constant(value);
    return tensor && qm_tensor_count(tensor) == 1 ? qm_tensor_double(tensor, 0) : NAN;
}

static bool is_inside(const qm_formula *f, const qm_node *node)
{
    for (size_t i = 0; i < f->node_count; i++)
        if (f->nodes[i] == node)
            return true;
    return false;
}

static bool enter(qm_formula *f, const qm_node *node)
{
    if (is_inside(f, node))
        return true;
    if (f->node_count == QM_FORMULA_NODES)
        return false;
    f->nodes[f->node_count++] = node;
    return true;
}

/* A number of a higher rank than x would add axes to the result. */
static bool adds_no_axis(const qm_formula *f, const qm_value *number)
{
    const int rank = number->tensor.shape.rank;
    return rank == 0 || (!f->collapsed && rank <= f->x->tensor.shape.rank);
}

/* Cancelling any other symbol would hide a division by zero. */
static bool invert(const qm_formula *f, qm_polynomial *p)
{
    qm_monomial *term = p->terms;
    for (int s = 0; s < QM_SYMBOLS; s++) {
        if (term->powers[s] != 0 && (s == QM_X || s != f->divisor))
            return false;
        term->powers[s] = -term->powers[s];
    }
    term->factor = 1 / term->factor;
    return p->count == 1;
}

static bool read_binary(qm_formula *f, const qm_node *node, qm_polynomial *out)
{
    qm_polynomial other;
    if (!qm_formula_read(f, qm_node_input(node, 0), out) ||
        !qm_formula_read(f, qm_node_input(node, 1), &other))
        return false;
    if (qm_node_is(node, "Add") || qm_node_is(node, "Sub"))
        return qm_polynomial_add(out, &other, qm_node_is(node, "Add") ? 1 : -1);
    return (qm_node_is(node, "Mul") || invert(f, &other)) && qm_polynomial_multiply(out, &other);
}

static bool read_power(qm_formula *f, const qm_node *node, int power, qm_polynomial *out)
{
    qm_polynomial base;
    bool fits = qm_formula_read(f, qm_node_input(node, 0), &base);
    *out = qm_polynomial_number(1);
    for (int i = 0; fits && i < power; i++)
        fits = qm_polynomial_multiply(out, &base);
    return fits;
}

static bool is_binary(const qm_node *node)
{
    return qm_node_is(node, "Add") || qm_node_is(node, "Mul") || qm_node_is(node, "Sub") ||
           qm_node_is(node, "Div");
}

static bool read_result(qm_formula *f, qm_value *value, qm_polynomial *out)
{
    const qm_node *node = value->producer;
    if (is_binary(node))
        return read_binary(f, node, out);
    if (qm_node_is(node, "Reciprocal"))
        return qm_formula_read(f, qm_node_input(node, 0), out) && invert(f, out);
    if (qm_node_is(node, "Pow")) {
        const double power = qm_value_number(qm_node_input(node, 1));
        if (!adds_no_axis(f, qm_node_input(node, 1)))
            return false;
        if (power == 2 || power == 3)
            return read_power(f, node, (int)power, out);
    }
    return f->leaf(f, value, out);
}

bool qm_formula_read(qm_formula *f, qm_value *value, qm_polynomial *out)
{
    if (!value || ++f->steps > MAX_STEPS || value->tensor.dtype != f->x->tensor.dtype)
        return false;
    if (value == f->x) {
        *out = qm_polynomial_symbol(QM_X);
        return !f->collapsed;
    }
    if (isfinite(qm_value_number(value))) {
        *out = qm_polynomial_number(qm_value_number(value));
        return adds_no_axis(f, value);
    }
    return value->producer ? enter(f, value->producer) && read_result(f, value, out)
                           : f->leaf(f, value, out);
}

static bool is_private(const qm_formula *f, const qm_value *value)
{
    QM_EACH_USE (use, value)
        if (!is_inside(f, use->node))
            return false;
    return !value->is_output;
}

bool qm_formula_read_whole(qm_formula *f, qm_polynomial *out)
{
    f->node_count = f->steps = 0;
    if (!qm_formula_read(f, f->root->outputs[0], out))
        return false;
    for (size_t i = 0; i < f->node_count; i++)
        if (f->nodes[i] != f->root && !is_private(f, f->nodes[i]->outputs[0]))
            return false;
    return true;
}

bool qm_formula_is(const qm_formula *f, const qm_polynomial *p, const qm_polynomial *wanted)
{
    /* The first admits constants of five digits, such as TensorFlow's 0.16667 for a sixth. */
    return qm_polynomial_is(p, wanted, f->x->tensor.dtype == QM_FLOAT32 ? 5e-5 : 2e-3);
}

static bool has_landmark(const qm_node *node, bool (*is_landmark)(const qm_node *), int distance)
{
    if (!node || is_landmark(node))
        return node != NULL;
    if (distance == 0 || !(is_binary(node) || qm_node_is(node, "Reciprocal")))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (has_landmark(qm_node_input(node, i)->producer, is_landmark, distance - 1))
            return true;
    return false;
}

/* All of a formula that is not constant comes from x, so going back this way leads to it. */
static qm_value *step_back(const qm_node *node)
{
    qm_value *first = node ? qm_node_input(node, 0) : NULL;
    return qm_value_constant(first) ? qm_node_input(node, 1) : first;
}

bool qm_formula_search(qm_node *root, bool (*is_landmark)(const qm_node *),
                       bool (*attempt)(qm_formula *))
{
    /* Other runtimes lack the fused operators for the other types. */
    const qm_dtype dtype = root->outputs[0]->tensor.dtype;
    if ((dtype != QM_FLOAT32 && dtype != QM_FLOAT16) ||
        !has_landmark(root, is_landmark, LANDMARK_DISTANCE))
        return false;
    qm_value *x = step_back(root);
    for (int distance = 0; x && distance < X_DISTANCE; distance++, x = step_back(x->producer))
        if (x->use_count > 1 && attempt(&(qm_formula){.root = root, .x = x}))
            return true;
    return false;
}

qm_node *qm_formula_replace(const qm_formula *f, const char *op)
{
    qm_node *node =
        qm_graph_add_node(f->root->graph, f->root, op, QM_INPUTS(f->x), f->root->outputs[0]);
    if (node)
        node->name = f->root->name;
    qm_node_remove(f->root);
    return node;
}
