#include "fuzz/mutate_model.h"

#include <math.h>

#include "graph/edit.h"
#include "onnx/onnx.h"
#include "ops/families.h"

enum { MOST_ELEMENTS = 4096, MOST_NODES = 48 };

#define PICK(source, array) ((array)[below(source, QM_COUNT(array))])

/* ---- Choices ---- */

static size_t below(rng *source, size_t count)
{
    return (size_t)random_int(source, 0, (int64_t)QM_MAX(count, 1) - 1);
}

static int64_t other_integer(rng *source, int64_t old)
{
    static const int64_t edges[] = {
        16,        17,        31,        32,        33,        64,           65,        127,
        255,       256,       -128,      65536,     1 << 28,   INT32_MAX,    INT32_MIN, 1LL << 31,
        1LL << 32, 1LL << 35, 1LL << 61, INT64_MAX, INT64_MIN, INT64_MIN + 1};
    if (one_in(source, 4))
        return PICK(source, edges);
    return one_in(source, 2) ? old % 1024 + random_int(source, -2, 2) : random_int(source, -2, 5);
}

static float other_real(rng *source)
{
    static const float edges[] = {0,     -0.0F,  1,      -1,       0.5F,      2,    3,     6,
                                  255,   1e-45F, 1e-38F, 1e-20F,   1e-5F,     1e4F, -1e4F, 3e9F,
                                  1e20F, 3e38F,  -3e38F, INFINITY, -INFINITY, NAN};
    return PICK(source, edges);
}

static qm_dtype other_type(rng *source)
{
    static const qm_dtype usual[] = {QM_FLOAT32, QM_UINT8, QM_INT8,    QM_INT32,
                                     QM_INT64,   QM_BOOL,  QM_FLOAT16, QM_INT4};
    const qm_dtype any = (qm_dtype)random_int(source, 1, QM_FLOAT6E3M2);
    return one_in(source, 2) && qm_dtype_size(any) > 0 ? any : PICK(source, usual);
}

/* Drops, repeats or changes one entry. The list has room for one more. Returns its new length. */
static size_t change_list(rng *source, int64_t *items, size_t count)
{
    const size_t at = below(source, count);
    if (count == 0 || one_in(source, 6)) {
        memmove(items + at + 1, items + at, (count - at) * sizeof *items);
        items[at] = one_in(source, 2) ? 1 : other_integer(source, 0);
        return count + 1;
    }
    if (one_in(source, 5)) {
        memmove(items + at, items + at + 1, (count - at - 1) * sizeof *items);
        return count - 1;
    }
    items[at] = other_integer(source, items[at]);
    return count;
}

static qm_shape other_shape(rng *source, qm_shape shape)
{
    const size_t rank = (size_t)QM_MIN(QM_MAX(shape.rank, 0), QM_MAX_RANK - 1);
    shape.rank = (int)change_list(source, shape.dims, rank);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = QM_MAX(shape.dims[axis], QM_UNKNOWN);
    return shape;
}

static qm_node *any_node(rng *source, const qm_module *module)
{
    qm_node *chosen = NULL;
    int64_t seen = 0;
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            chosen = one_in(source, ++seen) ? node : chosen;
    return chosen;
}

/* One that `node` can read without a cycle, or any for NULL. There may be none. */
static qm_value *earlier_value(rng *source, const qm_graph *graph, const qm_node *node)
{
    qm_value *chosen = NULL;
    int64_t seen = 0;
    for (qm_value *value = graph->values; value; value = value->next)
        if (value->kind != QM_VALUE_RESULT)
            chosen = one_in(source, ++seen) ? value : chosen;
    for (const qm_node *before = graph->first; before != node; before = before->next)
        for (size_t i = 0; i < before->output_count; i++)
            chosen = before->outputs[i] && one_in(source, ++seen) ? before->outputs[i] : chosen;
    return chosen;
}

static qm_value *any_operand(rng *source, const qm_node *node)
{
    return qm_node_input(node, below(source, node->input_count));
}

static const qm_op *any_operator(rng *source)
{
#define LIST_FAMILY(name) qm_##name##_ops,
    static const qm_op *const families[] = {QM_FAMILIES(LIST_FAMILY)};
    const qm_op *family = PICK(source, families);
    size_t count = 0;
    while (family[count].name)
        count++;
    return &family[below(source, count)];
}

/* ---- Tensors ---- */

/* A constant repeats its elements as far as need be, and stays as it is if it would be too large.
 */
static void restate(qm_value *value, qm_dtype dtype, qm_shape shape)
{
    const qm_tensor old = value->tensor;
    qm_tensor new = {dtype, shape, NULL};
    if (value->kind != QM_VALUE_CONSTANT) {
        value->tensor = new;
        qm_onnx_declare(value);
        return;
    }
    if (value->owns_data || qm_shape_check(&shape, NULL) != QM_OK ||
        qm_tensor_count(&new) > MOST_ELEMENTS)
        return;
    new.data = qm_module_alloc(value->graph->module, qm_tensor_bytes(&new), 1);
    if (!new.data)
        return;
    for (size_t i = 0, count = qm_tensor_count(&old); count > 0 && i < qm_tensor_count(&new); i++)
        qm_store_double(dtype, new.data, i, qm_tensor_double(&old, i % count));
    value->tensor = new;
}

static void change_element(rng *source, qm_node *node)
{
    const size_t input = below(source, node->input_count);
    const qm_tensor *old = qm_value_constant(qm_node_input(node, input));
    void *data = old && qm_tensor_count(old) > 0 ? qm_node_edit_constant(node, input) : NULL;
    if (!data)
        return;
    const size_t at = below(source, qm_tensor_count(old));
    if (qm_dtype_is_float(old->dtype))
        qm_store_double(old->dtype, data, at, other_real(source));
    else
        qm_store_int(old->dtype, data, at, other_integer(source, qm_tensor_int(old, at)));
}

static void change_shape(rng *source, qm_node *node)
{
    qm_value *value = any_operand(source, node);
    if (value)
        restate(value, value->tensor.dtype, other_shape(source, value->tensor.shape));
}

static void change_type(rng *source, qm_node *node)
{
    qm_value *value = any_operand(source, node);
    if (!value)
        return;
    const qm_dtype from = value->tensor.dtype, to = other_type(source);
    const bool everywhere = one_in(source, 2);
    for (qm_value *each = node->graph->values; each; each = each->next)
        if (each == value || (everywhere && each->tensor.dtype == from))
            restate(each, to, each->tensor.shape);
}

/* Changing a size wherever it stands tends to keep the model valid. */
static void change_size_everywhere(rng *source, qm_node *node)
{
    const qm_value *value = any_operand(source, node);
    if (!value || value->tensor.shape.rank <= 0)
        return;
    const int64_t from = value->tensor.shape.dims[below(source, (size_t)value->tensor.shape.rank)];
    const int64_t number = other_integer(source, from), to = QM_MAX(number, 0);
    for (qm_value *each = node->graph->values; each; each = each->next) {
        qm_shape shape = each->tensor.shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] == from ? to : shape.dims[axis];
        if (shape.rank > 0)
            restate(each, each->tensor.dtype, shape);
    }
    QM_EACH_NODE (other, node->graph)
        if (qm_attr_int(other, "group", QM_UNKNOWN) == from && from > 1)
            qm_attr_set_int(other, "group", to);
}

/* What was known while planning is known only in a run, or the other way round. */
static void swap_constant_and_input(rng *source, qm_node *node)
{
    qm_graph *graph = node->graph;
    const size_t input = below(source, node->input_count);
    const qm_value *old = qm_node_input(node, input);
    if (!old || qm_dtype_size(old->tensor.dtype) == 0 || graph->owner ||
        qm_shape_check(&old->tensor.shape, NULL) != QM_OK ||
        qm_tensor_count(&old->tensor) > MOST_ELEMENTS)
        return;
    qm_value *new = qm_value_constant(old) ? qm_graph_add_value(graph, "x", "")
                                           : qm_graph_add_constant(graph, "c", "", &old->tensor);
    if (new &&new->kind != QM_VALUE_CONSTANT) {
        qm_graph_add_input(graph, new);
        restate(new, old->tensor.dtype, old->tensor.shape);
    }
    qm_node_set_input(node, input, new);
}

/* ---- Attributes ---- */

static void change_attribute(rng *source, qm_node *node)
{
    const qm_attr *attr = NULL;
    int64_t seen = 0, items[2 * QM_MAX_RANK + 1] = {0};
    for (const qm_attr *each = node->attrs; each; each = each->next)
        attr = !each->graph && one_in(source, ++seen) ? each : attr;
    if (!attr)
        return;
    if (attr->type == QM_ATTR_INT && !one_in(source, 8)) {
        qm_attr_set_int(node, attr->name, other_integer(source, attr->ints[0]));
    } else if (attr->type == QM_ATTR_FLOAT) {
        qm_attr_set_float(node, attr->name, other_real(source));
    } else if (attr->type == QM_ATTR_INTS && attr->count < QM_COUNT(items) && !one_in(source, 12)) {
        for (size_t i = 0; i < attr->count; i++)
            items[i] = attr->ints[i];
        qm_attr_set_ints(node, attr->name, items, change_list(source, items, attr->count));
    } else {
        qm_attr_remove(node, attr->name);
    }
}

static void add_attribute(rng *source, qm_node *node)
{
    static const char *const integers[] = {
        "axis",         "group",     "keepdims",          "transA",
        "transB",       "ceil_mode", "count_include_pad", "block_size",
        "output_dtype", "to",        "antialias",         "layout"};
    static const char *const lists[] = {"axes", "perm",         "strides",        "dilations",
                                        "pads", "kernel_shape", "output_padding", "output_shape"};
    static const char *const words[][2] = {
        {"auto_pad", "SAME_UPPER"}, {"auto_pad", "VALID"}, {"mode", "linear"},
        {"mode", "cubic"},          {"mode", "reflect"},   {"direction", "bidirectional"}};
    const int64_t number = other_integer(source, 1);
    const size_t word = below(source, QM_COUNT(words));
    if (one_in(source, 2))
        qm_attr_set_int(node, PICK(source, integers), number);
    else if (one_in(source, 4))
        qm_attr_set_string(node, words[word][0], words[word][1]);
    else
        qm_attr_set_ints(node, PICK(source, lists), (int64_t[]){number, 1, 0, 2},
                         1 + below(source, 4));
}

static void change_placement(rng *source, qm_node *node)
{
    node->placement = (qm_placement){.platform = "host_int8", .mode = (qm_mode)below(source, 3)};
    node->placement.arithmetic =
        (qm_arithmetic){.rounding = (qm_rounding)below(source, QM_ROUNDING_COUNT),
                        .requantize = (qm_requant_rule)below(source, QM_RULE_COUNT),
                        .add = (qm_add_rule)below(source, QM_ADD_RULE_COUNT),
                        .multiplier_bits = one_in(source, 4) ? (int)random_int(source, 2, 31) : 0,
                        .reciprocal = one_in(source, 4)};
}

/* ---- Structure ---- */

static void change_input(rng *source, qm_node *node)
{
    const size_t input = below(source, node->input_count + !qm_has_subgraph(node));
    if (input < node->input_count || !qm_has_subgraph(node))
        qm_node_set_input(node, input,
                          one_in(source, 3) ? NULL : earlier_value(source, node->graph, node));
}

static void change_outputs(rng *source, qm_node *node)
{
    qm_graph *graph = node->graph;
    qm_value **outputs = qm_module_alloc(graph->module, node->output_count + 1, sizeof *outputs);
    if (!outputs || node->output_count == 0)
        return;
    if (one_in(source, 2) && node->outputs[0] && !graph->owner) {
        qm_graph_add_output(graph, node->outputs[0]);
        return;
    }
    /* A new one, at the end or left out at the front. */
    const bool front = one_in(source, 3);
    memcpy(outputs + front, node->outputs, node->output_count * sizeof *outputs);
    node->outputs = outputs;
    if (!front && one_in(source, 2)) {
        qm_node_set_output(node, node->output_count, qm_graph_add_value(graph, "y", ""));
        qm_graph_add_output(graph, outputs[node->output_count]);
    }
    node->output_count++;
}

static void change_operator(rng *source, qm_node *node)
{
    const qm_op *op = any_operator(source);
    for (int tries = 0; tries < 8; tries++)
        if (op->min_inputs > node->input_count || op->max_inputs < node->input_count)
            op = any_operator(source);
    node->op = op->name;
    node->domain = "";
}

static qm_value *add_before(qm_node *node, const char *op, qm_value *const *inputs, size_t count)
{
    qm_value *result = qm_graph_add_value(node->graph, "v", "");
    qm_graph_add_node(node->graph, node, op, inputs, count, result);
    return result;
}

static void insert_node(rng *source, qm_node *node)
{
    static const char *const usual[] = {"Relu",    "Identity", "Transpose", "Add",  "Mul",
                                        "Sigmoid", "MatMul",   "Softmax",   "Shape"};
    const qm_op *op = one_in(source, 2) ? qm_op_find(PICK(source, usual)) : any_operator(source);
    const size_t input = below(source, node->input_count);
    qm_value *x = qm_node_input(node, input), *other = earlier_value(source, node->graph, node);
    if (x && op->min_inputs <= 2)
        qm_node_set_input(node, input,
                          add_before(node, op->name,
                                     (qm_value *[]){x, one_in(source, 2) ? x : other},
                                     op->min_inputs));
}

static void bypass_node(rng *source, qm_node *node)
{
    if (node->output_count > 0)
        qm_value_replace_uses(node->outputs[0], any_operand(source, node));
    qm_graph_sweep(node->graph);
}

/* Puts QuantizeLinear and DequantizeLinear on the node's first inputs, and on its result. */
static void surround_with_codes(rng *source, qm_node *node)
{
    qm_graph *graph = node->graph;
    const qm_dtype dtype = one_in(source, 2) ? QM_UINT8 : QM_INT8;
    qm_value *scale = qm_graph_add_scalar(graph, "s", "", QM_FLOAT32, 0.02);
    qm_value *zero = qm_graph_add_scalar(graph, "z", "", dtype, (double)below(source, 2) * 100);
    for (size_t i = 0; i < QM_MIN(node->input_count, 2); i++) {
        qm_value *x = qm_node_input(node, i);
        if (!x || (x->tensor.dtype != QM_UNDEFINED && x->tensor.dtype != QM_FLOAT32))
            continue;
        qm_value *codes = add_before(node, "QuantizeLinear", QM_INPUTS(x, scale, zero));
        qm_node_set_input(node, i,
                          add_before(node, "DequantizeLinear", QM_INPUTS(codes, scale, zero)));
    }
    if (node->output_count == 0 || !node->outputs[0] || one_in(source, 4))
        return;
    qm_node *decoder =
        qm_graph_add_node(graph, node->next, "DequantizeLinear", NULL, 0, node->outputs[0]);
    qm_value *exact = qm_graph_add_value(graph, "v", "");
    qm_node_set_output(node, 0, exact);
    if (decoder)
        qm_node_set_inputs(
            decoder, QM_INPUTS(add_before(decoder, "QuantizeLinear", QM_INPUTS(exact, scale, zero)),
                               scale, zero));
}

static void change_opset(rng *source, qm_node *node)
{
    node->graph->module->opset = random_int(source, 7, 29);
}

void mutate_model(qm_module *module, rng *source)
{
    /* Those that are listed twice are chosen twice as often. */
    static void (*const mutations[])(rng *, qm_node *) = {change_element,
                                                          change_element,
                                                          change_element,
                                                          change_shape,
                                                          change_shape,
                                                          change_type,
                                                          change_size_everywhere,
                                                          change_size_everywhere,
                                                          swap_constant_and_input,
                                                          change_attribute,
                                                          change_attribute,
                                                          change_attribute,
                                                          add_attribute,
                                                          change_placement,
                                                          change_input,
                                                          change_outputs,
                                                          change_operator,
                                                          insert_node,
                                                          bypass_node,
                                                          surround_with_codes,
                                                          change_opset};
    qm_node *node = any_node(source, module);
    if (node)
        PICK(source, mutations)(source, node);
    qm_graph_sweep(module->graph);
}

/* ---- Grafting ---- */

/* The donor's first input becomes an output of the graph, and so lengthens a chain. */
static qm_value *adopt(qm_graph *graph, const qm_value *value, rng *source)
{
    if (value->kind == QM_VALUE_CONSTANT)
        return qm_graph_add_constant(graph, value->name, "", &value->tensor);
    if (value->kind == QM_VALUE_INPUT && value == value->graph->inputs.items[0])
        return graph->outputs.items[below(source, graph->outputs.count)];
    qm_value *twin = qm_graph_add_value(graph, value->name, "");
    if (twin && value->kind == QM_VALUE_INPUT) {
        qm_graph_add_input(graph, twin);
        restate(twin, value->tensor.dtype, value->tensor.shape);
    }
    return twin;
}

void graft_model(qm_module *module, const qm_module *donor, rng *source)
{
    qm_graph *graph = module->graph;
    const qm_graph *from = donor->graph;
    qm_value **twins = qm_module_alloc(module, from->value_ids, sizeof *twins);
    if (!twins || from->next || graph->node_ids + from->node_ids > MOST_NODES)
        return;
    for (const qm_value *value = from->values; value; value = value->next)
        twins[value->id] = adopt(graph, value, source);
    QM_EACH_NODE (node, from) {
        qm_node *copy = qm_graph_insert_node(graph, NULL, node->op, node->output_count);
        for (size_t i = 0; i < node->input_count; i++)
            if (qm_node_input(node, i))
                qm_node_set_input(copy, i, twins[qm_node_input(node, i)->id]);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                qm_node_set_output(copy, i, twins[node->outputs[i]->id]);
        for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
            qm_attr_set(copy, attr);
    }
    graph->outputs.count = 0;
    for (size_t i = 0; i < from->outputs.count; i++)
        qm_graph_add_output(graph, twins[from->outputs.items[i]->id]);
}
