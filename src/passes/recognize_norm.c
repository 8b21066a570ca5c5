/* LayerNorm and RMSNorm. */
#include "passes/recognize.h"
#include "passes/statistics.h"

enum { LONGEST_BARE_ROW = 1 << 24 };

static qm_shape last_axes(const qm_shape *shape, int axes)
{
    qm_shape row = {.rank = axes};
    for (int a = 0, from = shape->rank - axes; a < axes; a++, from++)
        row.dims[a] = from >= 0 ? shape->dims[from] : QM_UNKNOWN;
    return row;
}

/* Whether a constant holds one number for each element of a row of x, and adds no axis to x. Where
 * the size of an axis is not known, one of 1 in the constant might be broadcast, and is refused. */
static bool fits_row(const qm_value *vector, const qm_value *x, int axes)
{
    const qm_shape *shape = &vector->tensor.shape;
    const qm_shape own = last_axes(shape, axes), row = last_axes(&x->tensor.shape, axes);
    if (shape->rank < axes || shape->rank > QM_MAX(x->tensor.shape.rank, axes))
        return false;
    for (int a = 0; a < axes; a++)
        if (row.dims[a] == QM_UNKNOWN ? own.dims[a] == 1 : own.dims[a] != row.dims[a])
            return false;
    return qm_shape_count(&own) == qm_shape_count(shape);
}

/* From the vectors or else from x. False if neither tells it, or if they disagree. */
static bool find_row(const qm_statistics *n, const qm_value *x, qm_shape *row)
{
    *row = last_axes(&(n->vectors[0] ? n->vectors[0] : x)->tensor.shape, n->axes);
    for (size_t i = 0; i < QM_VECTORS && n->vectors[i]; i++) {
        const qm_shape own = last_axes(&n->vectors[i]->tensor.shape, n->axes);
        if (!fits_row(n->vectors[i], x, n->axes) || !qm_shape_equal(&own, row))
            return false;
    }
    /* A declaration alone must not bring a huge scale of ones into being. */
    return n->axes > 0 && qm_shape_check(row, NULL) == QM_OK &&
           (n->vectors[0] || qm_shape_count(row) <= LONGEST_BARE_ROW);
}

typedef struct {
    bool centred;
    int scale, bias; /* indices of vectors, or NONE */
} form;

enum { NONE = -1 };

static bool has_variance(const qm_formula *f, const qm_statistics *n, bool centred)
{
    const double epsilon = qm_polynomial_constant(&n->radicand);
    const qm_polynomial variance = {
        2, {{1, {[QM_MEAN_SQUARE] = 1}}, {centred ? -1 : 0, {[QM_MEAN] = 2}}}};
    qm_polynomial radicand = qm_polynomial_number(epsilon);
    return qm_polynomial_add(&radicand, &variance, 1) && epsilon >= 0 && epsilon <= 1 &&
           qm_formula_is(f, &n->radicand, &radicand) &&
           (n->floored.count == 0 || qm_formula_is(f, &n->floored, &variance));
}

static bool has_form(const qm_formula *f, const qm_statistics *n, const qm_polynomial *result,
                     form shape)
{
    qm_polynomial wanted = {2,
                            {{1, {[QM_X] = 1, [QM_DEVIATION] = -1}},
                             {shape.centred ? -1 : 0, {[QM_MEAN] = 1, [QM_DEVIATION] = -1}}}};
    if (shape.scale != NONE)
        wanted.terms[0].powers[QM_FIRST_VECTOR + shape.scale] =
            wanted.terms[1].powers[QM_FIRST_VECTOR + shape.scale] = 1;
    if (shape.bias != NONE)
        wanted.terms[wanted.count++] = qm_polynomial_symbol(QM_FIRST_VECTOR + shape.bias).terms[0];
    return qm_formula_is(f, result, &wanted) && has_variance(f, n, shape.centred);
}

/* A formula without a scale is not complete if the scale comes next. */
static bool awaits_scale(const qm_formula *f, int axes)
{
    const qm_value *result = f->root->outputs[0];
    const qm_node *reader = qm_value_sole_reader(result);
    if (!qm_node_is(reader, "Mul"))
        return false;
    const qm_value *other = qm_node_input(reader, qm_node_input(reader, 0) == result);
    return qm_value_constant(other) && fits_row(other, f->x, axes);
}

/* Other runtimes want exactly the shape of a row. */
static qm_value *as_row(qm_graph *graph, qm_value *vector, const qm_shape *row)
{
    const qm_tensor reshaped = {vector->tensor.dtype, *row, vector->tensor.data};
    return vector->tensor.shape.rank == row->rank
               ? vector
               : qm_graph_add_constant(graph, vector->name, "_row", &reshaped);
}

static qm_value *add_ones(qm_graph *graph, const qm_value *x, const qm_shape *row)
{
    qm_value *ones =
        qm_graph_add_constant(graph, x->name, "_ones", &(qm_tensor){x->tensor.dtype, *row, NULL});
    for (size_t i = 0; ones && i < qm_shape_count(row); i++)
        qm_store_double(x->tensor.dtype, ones->tensor.data, i, 1);
    return ones;
}

static void replace(const qm_formula *f, const qm_statistics *n, form shape, const qm_shape *row)
{
    qm_graph *graph = f->root->graph;
    qm_node *node =
        qm_formula_replace(f, shape.centred ? "LayerNormalization" : "RMSNormalization");
    qm_node_set_input(node, 1,
                      shape.scale == NONE ? add_ones(graph, f->x, row)
                                          : as_row(graph, n->vectors[shape.scale], row));
    if (shape.bias != NONE)
        qm_node_set_input(node, 2, as_row(graph, n->vectors[shape.bias], row));
    qm_attr_set_int(node, "axis", -n->axes);
    qm_attr_set_float(node, "epsilon", (float)qm_polynomial_constant(&n->radicand));
}

static bool attempt(qm_formula *f, const form *forms, size_t count)
{
    qm_statistics n;
    qm_polynomial result;
    qm_shape row;
    /* The first reading finds the size of a row, which the sums in the second one need. */
    if (!qm_statistics_read(f, 1, &n, &result) || !find_row(&n, f->x, &row) ||
        !qm_statistics_read(f, (double)qm_shape_count(&row), &n, &result) ||
        (!n.vectors[0] && awaits_scale(f, n.axes)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (has_form(f, &n, &result, forms[i])) {
            replace(f, &n, forms[i], &row);
            return true;
        }
    }
    return false;
}

static bool attempt_layer_norm(qm_formula *f)
{
    static const form forms[] = {
        {true, NONE, NONE}, {true, 0, NONE}, {true, NONE, 0}, {true, 0, 1}, {true, 1, 0}};
    return attempt(f, forms, QM_COUNT(forms));
}

static bool attempt_rms_norm(qm_formula *f)
{
    static const form forms[] = {{false, NONE, NONE}, {false, 0, NONE}};
    return attempt(f, forms, QM_COUNT(forms));
}

bool qm_recognize_layer_norm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return qm_formula_search(match->nodes[0], qm_is_square_root, attempt_layer_norm);
}

bool qm_recognize_rms_norm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return qm_formula_search(match->nodes[0], qm_is_square_root, attempt_rms_norm);
}

bool qm_recognize_norm_bias(qm_graph *graph, const qm_match *match)
{
    enum { SUM, NORM, X, SCALE, BIAS };
    qm_node *node = match->nodes[NORM];
    const qm_shape *row = &match->values[SCALE]->tensor.shape;
    const qm_shape own = last_axes(&match->values[BIAS]->tensor.shape, row->rank);
    if (qm_node_input(node, 2) || qm_attr_int(node, "axis", -1) != -row->rank ||
        !fits_row(match->values[BIAS], match->values[X], row->rank) || !qm_shape_equal(&own, row))
        return false;
    qm_node_set_input(node, 2, as_row(graph, match->values[BIAS], row));
    qm_node_set_output(node, 0, match->values[SUM]);
    qm_node_remove(match->nodes[SUM]);
    return true;
}
