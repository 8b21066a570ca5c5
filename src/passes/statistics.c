#include "passes/statistics.h"

#include <math.h>

/* The count of axes if the node reduces exactly the last few, and otherwise 0. */
static int trailing_axes(const qm_node *node, int rank)
{
    const qm_tensor *input = qm_value_constant(qm_node_input(node, 1));
    const qm_ints attr = qm_attr_ints(node, "axes");
    const size_t count = input ? qm_tensor_count(input) : attr.count;
    unsigned seen = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t axis = input ? qm_tensor_int(input, i) : attr.items[i];
        axis -= axis >= 0 && rank > 0 ? rank : 0;
        if (axis >= 0 || axis < -(rank == QM_UNKNOWN ? QM_MAX_RANK : rank) || count > QM_MAX_RANK)
            return 0;
        seen |= 1U << (-1 - axis);
    }
    return seen == (1U << count) - 1 ? (int)count : 0;
}

/* Within a row only x and the vectors vary. */
static bool average(const qm_polynomial *p, double factor, qm_polynomial *out)
{
    *out = (qm_polynomial){0};
    for (size_t i = 0; i < p->count; i++) {
        qm_polynomial term = {1, {p->terms[i]}};
        int *powers = term.terms[0].powers;
        if (powers[QM_X] > 2 || powers[QM_FIRST_VECTOR] || powers[QM_FIRST_VECTOR + 1])
            return false;
        if (powers[QM_X] > 0)
            powers[powers[QM_X] == 1 ? QM_MEAN : QM_MEAN_SQUARE]++;
        powers[QM_X] = 0;
        if (!qm_polynomial_add(out, &term, factor))
            return false;
    }
    return true;
}

static bool read_input(qm_formula *f, const qm_node *node, bool collapsed, qm_polynomial *out)
{
    const bool before = f->collapsed;
    f->collapsed = collapsed;
    const bool read = qm_formula_read(f, qm_node_input(node, 0), out);
    f->collapsed = before;
    return read;
}

static bool holds_x(const qm_polynomial *p)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->terms[i].powers[QM_X])
            return true;
    return false;
}

static bool read_reduction(qm_formula *f, const qm_node *node, qm_polynomial *out)
{
    qm_statistics *n = f->context;
    const int axes = trailing_axes(node, f->x->tensor.shape.rank);
    const bool collapses = qm_attr_int(node, "keepdims", 1) == 0;
    if (axes == 0 || (n->axes && n->axes != axes) || collapses != f->collapsed ||
        (collapses && axes > 1))
        return false;
    n->axes = axes;
    qm_polynomial row;
    return read_input(f, node, false, &row) && holds_x(&row) &&
           average(&row, qm_node_is(node, "ReduceSum") ? n->size : 1, out);
}

bool qm_is_square_root(const qm_node *node)
{
    return qm_node_is(node, "Sqrt") ||
           (qm_node_is(node, "Pow") && fabs(qm_value_number(qm_node_input(node, 1))) == 0.5);
}

static bool read_root(qm_formula *f, const qm_value *value, qm_polynomial *out)
{
    qm_statistics *n = f->context;
    *out = qm_polynomial_symbol(QM_DEVIATION);
    out->terms[0].powers[QM_DEVIATION] =
        qm_value_number(qm_node_input(value->producer, 1)) < 0 ? -1 : 1;
    if (n->deviation)
        return n->deviation == value;
    n->deviation = value;
    return qm_formula_read(f, qm_node_input(value->producer, 0), &n->radicand);
}

/* Flax guards against a variance that rounding has made negative. */
static bool read_floor(qm_formula *f, const qm_node *node, qm_polynomial *out)
{
    qm_statistics *n = f->context;
    const size_t zero_at = qm_value_number(qm_node_input(node, 0)) == 0 ? 0 : 1;
    qm_polynomial zero;
    if (node->input_count != 2 || qm_value_number(qm_node_input(node, zero_at)) != 0 ||
        !qm_formula_read(f, qm_node_input(node, zero_at), &zero) ||
        !qm_formula_read(f, qm_node_input(node, 1 - zero_at), out) || n->floored.count > 0)
        return false;
    n->floored = *out;
    return true;
}

/* Whether a shape is [rows, 1], either as a constant or as jax2tf computes it. */
static bool is_column_shape(const qm_value *shape)
{
    enum { CONCAT, STARTS = 3, ENDS, COLUMNS };
    const qm_tensor *known = qm_value_constant(shape);
    if (known)
        return qm_tensor_count(known) == 2 && qm_tensor_int(known, 1) == 1;
    qm_node *last = shape->producer;
    if (qm_node_is(last, "Cast"))
        last = qm_node_input(last, 0)->producer;
    qm_pattern pattern;
    qm_match m;
    return last &&
           qm_pattern_parse("Concat(&Slice(*, const, const), const)", &pattern, NULL) == QM_OK &&
           qm_pattern_match(&pattern, last, &m) && m.nodes[CONCAT]->input_count == 2 &&
           qm_value_number(m.values[STARTS]) == 0 && qm_value_number(m.values[ENDS]) == 1 &&
           qm_value_number(m.values[COLUMNS]) == 1;
}

/* Whether the node gives back the last axis to a statistic that was reduced without keepdims. */
static bool restores_axis(const qm_node *node, int rank)
{
    if (qm_node_is(node, "Reshape"))
        return rank == 2 && is_column_shape(qm_node_input(node, 1));
    if (!qm_node_is(node, "Unsqueeze"))
        return false;
    const double axis = qm_value_number(qm_node_input(node, 1));
    return axis == -1 || (rank > 0 && axis == rank - 1);
}

static bool is_idle_expand(const qm_node *node)
{
    const qm_node *source = qm_node_is(node, "Expand") ? qm_node_input(node, 0)->producer : NULL;
    return qm_node_is(source, "Reshape") && qm_node_input(source, 1) == qm_node_input(node, 1);
}

static bool read_vector(qm_formula *f, qm_value *value, qm_polynomial *out)
{
    qm_statistics *n = f->context;
    for (int i = 0; i < QM_VECTORS; i++) {
        if (!n->vectors[i] || n->vectors[i] == value) {
            n->vectors[i] = value;
            *out = qm_polynomial_symbol(QM_FIRST_VECTOR + i);
            return !f->collapsed;
        }
    }
    return false;
}

static bool read_leaf(qm_formula *f, qm_value *value, qm_polynomial *out)
{
    const qm_node *node = value->producer;
    if (!node)
        return qm_value_constant(value) && read_vector(f, value, out);
    if (qm_node_is(node, "ReduceMean") || qm_node_is(node, "ReduceSum"))
        return read_reduction(f, node, out);
    if (qm_is_square_root(node))
        return read_root(f, value, out);
    if (qm_node_is(node, "Max"))
        return read_floor(f, node, out);
    if (is_idle_expand(node))
        return read_input(f, node, f->collapsed, out);
    return !f->collapsed && restores_axis(node, f->x->tensor.shape.rank) &&
           read_input(f, node, true, out);
}

bool qm_statistics_read(qm_formula *f, double size, qm_statistics *n, qm_polynomial *result)
{
    *n = (qm_statistics){.size = size};
    f->leaf = read_leaf;
    f->context = n;
    f->divisor = QM_DEVIATION;
    return qm_formula_read_whole(f, result);
}
