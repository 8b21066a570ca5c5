/* Opsets 7 to 12 become opset 13. Most operators only gained types or attributes on the way, and
 * need no rule. */
#include "graph/rewrite.h"
#include "ops/lists.h"
#include "passes/passes.h"

enum { BASE_OPSET = 13, BASE_IR_VERSION = 7 };

static qm_value *add_value(const qm_node *node, const char *suffix)
{
    return qm_graph_add_value(node->graph, qm_node_label(node), suffix);
}

static qm_value *add_constant(const qm_node *node, const char *suffix, qm_tensor tensor)
{
    return qm_graph_add_constant(node->graph, qm_node_label(node), suffix, &tensor);
}

/* The result of a new node before `node`. */
static qm_value *add_before(qm_node *node, const char *op, qm_value *const *inputs, size_t count,
                            const char *suffix)
{
    qm_value *result = add_value(node, suffix);
    qm_graph_add_node(node->graph, node, op, inputs, count, result);
    return result;
}

/* Passes an output through a new node, whose further inputs and attributes the caller sets. */
static qm_node *add_after(qm_node *node, size_t output, const char *op, const char *suffix)
{
    qm_value *inner = add_value(node, suffix);
    qm_node *after =
        qm_graph_add_node(node->graph, node->next, op, QM_INPUTS(inner), node->outputs[output]);
    qm_node_set_output(node, output, inner);
    return after;
}

/* ---- Rules that need neither types nor ranks ---- */

static bool move_lists_to_inputs(qm_graph *graph, const qm_match *match)
{
    static const struct {
        const char *op, *suffix; /* the attribute's name, after an underscore */
        size_t input;
    } moves[] = {
        {"Pad", "_pads", 1},     {"ReduceSum", "_axes", 1}, {"Slice", "_starts", 1},
        {"Slice", "_ends", 2},   {"Slice", "_axes", 3},     {"Split", "_split", 1},
        {"Squeeze", "_axes", 1}, {"TopK", "_k", 1},         {"Unsqueeze", "_axes", 1},
    };
    (void)graph;
    qm_node *node = match->nodes[0];
    for (size_t i = 0; i < QM_COUNT(moves); i++) {
        const qm_attr *attr = qm_attr_find(node, moves[i].suffix + 1);
        if (!qm_node_is(node, moves[i].op) || !attr ||
            (attr->type != QM_ATTR_INT && attr->type != QM_ATTR_INTS))
            continue;
        const qm_tensor list = {QM_INT64, {1, {(int64_t)attr->count}}, (void *)attr->ints};
        /* An empty attribute means the same as none, which an empty input does not. */
        if (attr->count > 0 || qm_node_is(node, "Pad"))
            qm_node_set_input(node, moves[i].input, add_constant(node, moves[i].suffix, list));
        qm_attr_remove(node, attr->name);
    }
    return true;
}

static bool rename_scatter(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    match->nodes[0]->op = "ScatterElements";
    return true;
}

static void set_resize(qm_node *node, qm_value *scales, const char *mode, const char *rounding)
{
    qm_node_set_input(node, 1, NULL);
    qm_node_set_input(node, 2, scales);
    qm_attr_set_string(node, "mode", mode);
    qm_attr_set_string(node, "coordinate_transformation_mode", "asymmetric");
    qm_attr_set_string(node, "nearest_mode", rounding);
}

/* Whether a scale may be below 1 (for a direction of -1) or above it (for 1). */
static bool may_scale(const qm_value *scales, int direction)
{
    const qm_tensor *known = qm_value_literal(scales);
    for (size_t i = 0; known && i < qm_tensor_count(known); i++)
        if ((qm_tensor_double(known, i) - 1) * direction > 0)
            return true;
    return !known;
}

/* Resize-10 rounds up on the axes that shrink and down on those that grow. Resize-13 has one
 * rounding for all axes, so it takes two of them to do both. */
static void shrink_then_grow(qm_node *node, qm_value *scales)
{
    qm_value *one = add_constant(node, "_one", (qm_tensor){QM_FLOAT32, .data = &(float){1}});
    qm_value *down = add_before(node, "Min", QM_INPUTS(scales, one), "_down");
    qm_value *up = add_before(node, "Max", QM_INPUTS(scales, one), "_up");
    qm_value *shrunk = add_before(node, "Resize", QM_INPUTS(qm_node_input(node, 0)), "_shrunk");
    set_resize(node->previous, down, "nearest", "ceil");
    qm_node_set_input(node, 0, shrunk);
    set_resize(node, up, "nearest", "floor");
}

static bool upgrade_resize(qm_graph *graph, const qm_match *match)
{
    qm_node *node = match->nodes[0];
    if (graph->module->opset >= 11)
        return false;
    qm_value *scales = qm_node_input(node, 1);
    const qm_attr *stated = qm_attr_find(node, "scales");
    if (stated && stated->type == QM_ATTR_FLOATS) {
        const qm_tensor list = {QM_FLOAT32, {1, {(int64_t)stated->count}}, (void *)stated->floats};
        scales = add_constant(node, "_scales", list);
        qm_attr_remove(node, "scales");
    }
    const char *mode = qm_attr_string(node, "mode", "nearest");
    const bool rounds_up =
        qm_node_is(node, "Resize") && qm_same(mode, "nearest") && may_scale(scales, -1);
    node->op = "Resize";
    if (rounds_up && scales && may_scale(scales, 1))
        shrink_then_grow(node, scales);
    else
        set_resize(node, scales, qm_same(mode, "bilinear") ? "linear" : mode,
                   rounds_up ? "ceil" : "floor");
    return true;
}

/* ---- Rules that use them where they are known ---- */

static qm_dtype input_type(const qm_node *node)
{
    const qm_dtype dtype = qm_node_input(node, 0)->tensor.dtype;
    return dtype == QM_UNDEFINED ? QM_FLOAT32 : dtype;
}

static void move_number_to_input(qm_node *node, const char *name, const char *suffix, size_t input)
{
    if (!qm_attr_find(node, name))
        return;
    qm_value *number = add_constant(node, suffix, (qm_tensor){.dtype = input_type(node)});
    if (number)
        qm_store_double(number->tensor.dtype, number->tensor.data, 0, qm_attr_float(node, name, 0));
    qm_node_set_input(node, input, number);
    qm_attr_remove(node, name);
}

static bool upgrade_clip(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    move_number_to_input(match->nodes[0], "min", "_min", 1);
    move_number_to_input(match->nodes[0], "max", "_max", 2);
    return true;
}

static bool upgrade_pad(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    move_number_to_input(match->nodes[0], "value", "_value", 2);
    return true;
}

/* The ratio means nothing outside training. Until opset 10 the mask had the type of the data. */
static bool upgrade_dropout(qm_graph *graph, const qm_match *match)
{
    qm_node *node = match->nodes[0];
    qm_attr_remove(node, "ratio");
    if (graph->module->opset >= 10 || node->output_count < 2 || !node->outputs[1])
        return true;
    qm_attr_set_int(add_after(node, 1, "Cast", "_mask"), "to", input_type(node));
    return true;
}

/* Gives the node its input as a matrix, and gives its result the input's shape again. */
static void run_on_matrix(qm_node *node, int64_t axis)
{
    qm_value *x = qm_node_input(node, 0);
    qm_value *shape = add_before(node, "Shape", QM_INPUTS(x), "_shape");
    qm_node_set_input(node, 0, add_before(node, "Flatten", QM_INPUTS(x), "_matrix"));
    qm_attr_set_int(node->previous, "axis", axis);
    qm_node_set_input(add_after(node, 0, "Reshape", "_rows"), 1, shape);
}

/* These took all axes from `axis` on as one. That is the same if the later ones have size 1. */
static bool upgrade_softmax(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const qm_shape *x = &qm_node_input(node, 0)->tensor.shape;
    const int64_t axis = qm_attr_int(node, "axis", 1);
    bool alone = axis == -1 || (axis >= -x->rank && axis < x->rank);
    for (int i = x->rank - 1; alone && i > (axis < 0 ? axis + x->rank : axis); i--)
        alone = x->dims[i] == 1;
    if (!alone)
        run_on_matrix(node, axis);
    qm_attr_set_int(node, "axis", alone && axis != x->rank - 1 ? axis : -1);
    return true;
}

/* With spatial = 0, each element of a sample has parameters of its own, like a channel. */
static bool upgrade_batch_norm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const bool spatial = qm_attr_int(node, "spatial", 1);
    qm_attr_remove(node, "spatial");
    if (spatial)
        return true;
    qm_value *flat = add_constant(node, "_flat", (qm_tensor){QM_INT64, {1, {1}}, &(int64_t){-1}});
    for (size_t i = 1; i < node->input_count; i++)
        qm_node_set_input(
            node, i, add_before(node, "Reshape", QM_INPUTS(qm_node_input(node, i), flat), "_list"));
    run_on_matrix(node, 1);
    return true;
}

qm_status qm_upgrade_opset(qm_module *module, qm_error *err)
{
    static const qm_rule untyped[] = {
        {"Pad|ReduceSum|Slice|Split|Squeeze|TopK|Unsqueeze", move_lists_to_inputs},
        {"Scatter", rename_scatter},
        {"Upsample|Resize(*)", upgrade_resize},
    };
    static const qm_rule typed[] = {
        {"Clip(*)", upgrade_clip},
        {"Pad(*)", upgrade_pad},
        {"Dropout(*)", upgrade_dropout},
        {"Softmax|LogSoftmax|Hardmax(*)", upgrade_softmax},
        {"BatchNormalization(*)", upgrade_batch_norm},
    };
    /* A model may use other domains only, but the passes add operators of the default one. */
    if (module->opset == 0)
        module->opset = BASE_OPSET;
    module->ir_version = QM_MAX(module->ir_version, BASE_IR_VERSION);
    if (module->opset >= BASE_OPSET)
        return QM_OK;
    QM_TRY(qm_rewrite(module, untyped, QM_COUNT(untyped), err));
    /* Every node now has the inputs that binding asks for. If it fails all the same, the declared
     * types and ranks have to do, and the caller's own binding reports the failure. */
    if (qm_ops_bind(module, NULL) == QM_ERR_NOMEM)
        return QM_NOMEM(err);
    QM_TRY(qm_rewrite(module, typed, QM_COUNT(typed), err));
    module->opset = BASE_OPSET;
    return QM_OK;
}
