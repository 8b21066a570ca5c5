/* Walks the graph, and hands each node to its translator. */
#include "export/ncnn/net.h"
#include "export/shapes.h"
#include "graph/edit.h"

static const qm_translator *find_translator(const qm_node *node)
{
    const qm_translator *const families[] = {qm_ncnn_windows, qm_ncnn_functions, qm_ncnn_movers};
    for (size_t i = 0; i < QM_COUNT(families); i++)
        for (const qm_translator *row = families[i]; row->op; row++)
            if (qm_node_is(node, row->op))
                return row;
    return NULL;
}

static qm_status check_tensor(const qm_value *value, qm_error *err)
{
    const qm_tensor *tensor = &value->tensor;
    if (tensor->dtype != QM_FLOAT32)
        return QM_FAIL(
            err, QM_ERR_UNSUPPORTED,
            "tensor '%s' is %s, not float32; a recipe can move the nodes around it to an fp32 part",
            value->name, qm_dtype_name(tensor->dtype));
    if (!qm_shape_is_known(&tensor->shape))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "the shape of tensor '%s' depends on the data",
                       value->name);
    if (qm_tensor_count(tensor) == 0 || qm_tensor_count(tensor) > INT32_MAX)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "tensor '%s' is empty, or too large", value->name);
    return QM_OK;
}

static qm_status check_node(const qm_node *node, qm_error *err)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        if (input && !qm_op_is_data_input(node->definition, i) && !qm_value_constant(input))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "input %zu is not a constant", i);
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            QM_TRY(check_tensor(node->outputs[i], err));
    return check_tensor(qm_node_input(node, 0), err);
}

static qm_status translate(qm_net *net, qm_node *node, qm_error *err)
{
    const qm_translator *row = find_translator(node);
    if (!row)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "there is no layer for it; a recipe can move it to an fp32 part");
    QM_TRY(check_node(node, err));
    qm_module *module = net->model->module;
    net->node = node;
    QM_TRY(qm_call_on_graph(&net->call, node, &module->arena, err));
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            net->call.out[i] = node->outputs[i]->tensor;
    QM_TRY(row->translate(net, row));
    return qm_module_status(module, err);
}

/* Gives the layers from `first` on the names that they lack. */
static void name_layers(qm_net *net, size_t first, const char *stem)
{
    for (size_t i = first; i < net->layers.count; i++) {
        qm_ncnn_layer *layer = &net->layers.items[i];
        const qm_value *made =
            layer->result ? NULL : qm_graph_add_value(net->model->graph, stem, "_step");
        if (made)
            layer->result = made->name;
    }
}

static qm_status add_input(qm_net *net, const qm_value *input, qm_error *err)
{
    QM_TRY(check_tensor(input, err));
    const qm_blob blob = qm_net_add(net, "Input", NULL, 0, qm_blob_shape(&input->tensor.shape));
    qm_net_set_shape(net, blob);
    qm_net_bind(net, input, blob);
    return QM_OK;
}

qm_status qm_net_build(qm_net *net, const qm_float_model *model, qm_error *err)
{
    const qm_graph *graph = model->graph;
    *net = (qm_net){model,
                    .blobs = qm_module_alloc(model->module, graph->value_ids, sizeof *net->blobs)};
    QM_TRY(qm_module_status(model->module, err));
    for (size_t i = 0; i < graph->inputs.count; i++)
        QM_TRY(add_input(net, graph->inputs.items[i], err));
    QM_EACH_NODE (node, graph) {
        const size_t first = net->layers.count;
        QM_TRY(qm_node_locate(node, translate(net, node, err), err));
        name_layers(net, first, node->name);
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (qm_value_constant(graph->outputs.items[i]))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "output '%s' is a constant",
                           graph->outputs.items[i]->name);
    return qm_module_status(model->module, err);
}
