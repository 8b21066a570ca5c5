#include "quant/halves.h"

#include "graph/edit.h"

static const float largest_half = 65504;

/* Shapes stay exact. Resize's scales, for one, are float32 whatever its data is. */
static bool is_halved(const qm_node *node, size_t index)
{
    const qm_value *input = qm_node_input(node, index);
    return input && input->tensor.dtype == QM_FLOAT32 &&
           (index >= 32 || !(node->definition->shape_inputs & QM_INPUT(index)));
}

bool qm_can_halve(const qm_node *node)
{
    return !node->domain[0] && !qm_has_subgraph(node) && node->outputs[0] &&
           node->outputs[0]->tensor.dtype == QM_FLOAT32;
}

static qm_value *add_half(const qm_value *value)
{
    qm_value *half = qm_graph_add_value(value->graph, value->name, "_fp16");
    if (half)
        half->tensor = (qm_tensor){QM_FLOAT16, value->tensor.shape, NULL};
    return half;
}

static void add_cast(qm_graph *graph, qm_node *before, qm_value *from, qm_value *to, qm_dtype dtype)
{
    qm_attr_set_int(qm_graph_add_node(graph, before, "Cast", QM_INPUTS(from), to), "to", dtype);
}

/* A mask of -1e9 must stay finite, or its product with zero would be NaN. */
static qm_value *halve_constant(const qm_value *value)
{
    const qm_tensor zeros = {QM_FLOAT16, value->tensor.shape, NULL};
    const float *numbers = value->tensor.data;
    qm_value *half = qm_graph_add_constant(value->graph, value->name, "_fp16", &zeros);
    for (size_t i = 0, count = qm_tensor_count(&zeros); half && i < count; i++)
        qm_store_double(QM_FLOAT16, half->tensor.data, i,
                        QM_MAX(-largest_half, QM_MIN(largest_half, numbers[i])));
    return half;
}

static qm_value *half_of(qm_value *value, qm_node *reader)
{
    if (qm_value_constant(value))
        return halve_constant(value);
    qm_value *source =
        qm_node_is(value->producer, "Cast") ? qm_node_input(value->producer, 0) : NULL;
    if (source && source->tensor.dtype == QM_FLOAT16)
        return source;
    qm_value *half = add_half(value);
    add_cast(reader->graph, reader, value, half, QM_FLOAT16);
    return half;
}

qm_status qm_halve(qm_node *node, qm_error *err)
{
    qm_graph *graph = node->graph;
    for (size_t i = 0; i < node->input_count; i++)
        if (is_halved(node, i))
            qm_node_set_input(node, i, half_of(qm_node_input(node, i), node));
    QM_TRY(qm_module_status(graph->module, err));
    QM_TRY(qm_node_bind(node, err)); /* which tells the outputs that follow the inputs' type */
    for (size_t i = 0; i < node->output_count; i++) {
        qm_value *output = node->outputs[i];
        if (!output || output->tensor.dtype != QM_FLOAT16)
            continue;
        output->tensor.dtype = QM_FLOAT32;
        qm_node_set_output(node, i, add_half(output));
        add_cast(graph, node->next, node->outputs[i], output, QM_FLOAT32);
    }
    return QM_OK;
}
