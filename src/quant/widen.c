#include "quant/widen.h"

#include "graph/edit.h"
#include "ops/op.h"
#include "passes/passes.h"

/* A value that was a half, in its two types. One is the value itself; the other is made on demand.
 */
typedef struct {
    qm_dtype dtype;
    qm_value *half, *wide;
} forms;

static bool is_half(qm_dtype dtype)
{
    return dtype == QM_FLOAT16 || dtype == QM_BFLOAT16;
}

static bool has_half_layer(const qm_graph *graph)
{
    QM_EACH_NODE (node, graph)
        if (node->definition->weight_axis && is_half(qm_node_input(node, 0)->tensor.dtype))
            return true;
    return false;
}

/* Subgraphs declare their types, other domains may have no other, and a table would double in size.
 */
static bool stays_half(const qm_node *node)
{
    return qm_has_subgraph(node) || node->domain[0] || qm_node_is(node, "BitCast") ||
           (qm_node_is(node, "Gather") && qm_value_constant(qm_node_input(node, 0)));
}

static qm_value *convert(qm_value *value, qm_dtype dtype, qm_node *before)
{
    qm_graph *graph = value->graph;
    const char *suffix = dtype == QM_FLOAT32 ? "_wide" : "_half";
    const qm_tensor *constant = qm_value_constant(value);
    const qm_tensor tensor = {dtype, value->tensor.shape, NULL};
    qm_value *result = constant ? qm_graph_add_constant(graph, value->name, suffix, &tensor)
                                : qm_graph_add_value(graph, value->name, suffix);
    if (result && constant) {
        qm_convert(dtype, result->tensor.data, constant->dtype, constant->data,
                   qm_tensor_count(constant));
    } else if (result) {
        result->tensor = tensor;
        qm_attr_set_int(qm_graph_add_node(graph, before, "Cast", QM_INPUTS(value), result), "to",
                        dtype);
    }
    return result;
}

static void convert_operands(qm_node *node, forms *values)
{
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        forms *own = operand ? &values[operand->id] : NULL;
        if (!own || !is_half(own->dtype))
            continue;
        const bool half = stays_half(node);
        if (half && !own->half)
            own->half = convert(own->wide, own->dtype, node);
        if (!half && !own->wide)
            own->wide = convert(own->half, QM_FLOAT32, node);
        qm_node_set_input(node, i, half ? own->half : own->wide);
    }
}

/* An inner value keeps its name, for recipes and reports. An output keeps its type too. */
static void settle_result(qm_node *node, size_t index, forms *own)
{
    qm_graph *graph = node->graph;
    qm_value *value = node->outputs[index];
    if (!value->is_output) {
        value->declaration = (qm_bytes){0};
        *own = (forms){own->dtype, .wide = value};
        return;
    }
    own->wide = qm_graph_add_value(graph, value->name, "_wide");
    if (own->wide)
        own->wide->tensor = value->tensor;
    value->tensor.dtype = own->dtype;
    qm_node_set_output(node, index, own->wide);
    qm_attr_set_int(qm_graph_add_node(graph, node->next, "Cast", QM_INPUTS(own->wide), value), "to",
                    own->dtype);
}

static qm_status widen_node(qm_node *node, forms *values, qm_error *err)
{
    convert_operands(node, values);
    QM_TRY(qm_module_status(node->graph->module, err));
    if (stays_half(node))
        return QM_OK;
    if (qm_node_is(node, "Cast") && is_half(node->outputs[0]->tensor.dtype))
        qm_attr_set_int(node, "to", QM_FLOAT32);
    QM_TRY(qm_node_bind(node, err)); /* which tells the results that follow the inputs' type */
    for (size_t i = 0; i < node->output_count; i++) {
        const qm_value *result = node->outputs[i];
        if (result && result->tensor.dtype != values[result->id].dtype)
            settle_result(node, i, &values[result->id]);
    }
    return qm_module_status(node->graph->module, err);
}

static qm_status widen_graph(qm_graph *graph, qm_arena *arena, qm_error *err)
{
    forms *values = QM_NEW(arena, forms, graph->value_ids);
    if (!values)
        return QM_NOMEM(err);
    for (qm_value *value = graph->values; value; value = value->next)
        values[value->id] = (forms){value->tensor.dtype, .half = value};
    QM_EACH_NODE (node, graph)
        QM_TRY(widen_node(node, values, err));
    return QM_OK;
}

qm_status qm_widen_halves(qm_module *module, qm_error *err)
{
    if (!has_half_layer(module->graph))
        return QM_OK;
    qm_arena arena = {0};
    const qm_status status = widen_graph(module->graph, &arena, err);
    qm_arena_free(&arena);
    return status == QM_OK ? qm_simplify(module, err) : status;
}
