#include "export/plain_convs.h"

#include "graph/edit.h"
#include "kernels/kernels.h"

bool qm_is_dense(qm_node *node, qm_layer *layer)
{
    return (qm_node_is(node, "Gemm") || qm_node_is(node, "MatMul")) && qm_layer_of(node, layer) &&
           layer->shape.rank == 2 && layer->weight->tensor.dtype == QM_FLOAT32 &&
           !qm_attr_int(node, "transA", 0) && qm_attr_float(node, "alpha", 1) == 1 &&
           (!layer->bias || qm_layer_has_channel_bias(layer));
}

const float *qm_dense_rows(const qm_layer *layer)
{
    const float *weights = layer->weight->tensor.data;
    if (layer->axis == 0)
        return weights;
    const size_t depth = layer->count / layer->channels;
    float *rows = qm_module_alloc(layer->node->graph->module, layer->count, sizeof *rows);
    if (rows)
        qm_transpose(depth, layer->channels, sizeof *rows, weights, layer->channels, rows, depth);
    return rows;
}

const float *qm_channel_bias(const qm_layer *layer)
{
    float *bias = qm_module_alloc(layer->node->graph->module, layer->channels, sizeof *bias);
    const float beta = qm_attr_float(layer->node, "beta", 1);
    for (size_t c = 0; bias && c < layer->channels; c++)
        bias[c] = beta * (float)qm_of_channel(layer->bias, c);
    return bias;
}

static bool is_quantized_layer(const qm_float_model *model, qm_node *node, qm_layer *layer)
{
    return qm_layer_of(node, layer) && qm_weight_encoding(model, layer->weight) &&
           (!layer->bias || qm_layer_has_channel_bias(layer));
}

/* A new value with the codes of `like`. */
static qm_value *add_twin(qm_float_model *model, const qm_value *like, const char *suffix)
{
    qm_value *twin = qm_graph_add_value(model->graph, like->name, suffix);
    qm_set_encoding(model, twin, qm_encoding_of(model, like));
    return twin;
}

/* New weights for the output channels of the layer from `first` on. */
static qm_value *add_filters(qm_float_model *model, const qm_layer *layer, const char *suffix,
                             const qm_tensor *filters, size_t first)
{
    const qm_encoding *all = qm_encoding_of(model, layer->weight);
    qm_encoding *own = qm_module_alloc(model->module, 1, sizeof *own);
    if (!own || !filters->data)
        return NULL;
    *own = *all;
    own->axis = 0;
    if (all->count > 1) {
        own->maps += first;
        own->count = (size_t)filters->shape.dims[0];
    }
    qm_value *weight = qm_graph_add_constant(model->graph, layer->weight->name, suffix, filters);
    qm_set_encoding(model, weight, own);
    return weight;
}

static qm_value *add_list(qm_value *stem, const char *suffix, qm_dtype dtype, const void *items,
                          size_t count)
{
    return qm_graph_add_constant(stem->graph, stem->name, suffix,
                                 &(qm_tensor){dtype, {1, {(int64_t)count}}, (void *)items});
}

/* ---- Groups ---- */

static qm_value *add_group(qm_float_model *model, const qm_layer *layer, qm_value *input,
                           size_t first, size_t count)
{
    qm_node *whole = layer->node;
    qm_tensor filters = layer->weight->tensor;
    filters.shape.dims[0] = (int64_t)count;
    filters.data = (float *)filters.data + first * layer->run;
    qm_value *weight = add_filters(model, layer, "_group", &filters, first);
    const float *biases = layer->bias ? qm_channel_bias(layer) : NULL;
    qm_value *bias =
        biases ? add_list(layer->bias, "_group", QM_FLOAT32, biases + first, count) : NULL;
    qm_value *output = add_twin(model, whole->outputs[0], "_group");
    qm_node *conv =
        qm_graph_add_node(model->graph, whole, "Conv", QM_INPUTS(input, weight, bias), output);
    for (const qm_attr *attr = whole->attrs; attr; attr = attr->next)
        if (!qm_same(attr->name, "group"))
            qm_attr_set(conv, attr);
    return output;
}

static void split_layer(qm_float_model *model, const qm_layer *layer, size_t groups)
{
    qm_node *whole = layer->node;
    qm_value *input = qm_node_input(whole, 0);
    qm_value *sizes = add_list(input, "_sizes", QM_INT64, NULL, groups);
    qm_value **results = qm_module_alloc(model->module, groups, sizeof *results);
    qm_node *split = qm_graph_insert_node(model->graph, whole, "Split", groups);
    if (!sizes || !results || !split)
        return;
    qm_node_set_inputs(split, QM_INPUTS(input, sizes));
    qm_attr_set_int(split, "axis", 1);
    const size_t each = layer->channels / groups;
    for (size_t g = 0; g < groups; g++) {
        ((int64_t *)sizes->tensor.data)[g] = layer->shape.dims[1];
        qm_node_set_output(split, g, add_twin(model, input, "_group"));
        results[g] = add_group(model, layer, split->outputs[g], g * each, each);
    }
    qm_attr_set_int(
        qm_graph_add_node(model->graph, whole, "Concat", results, groups, whole->outputs[0]),
        "axis", 1);
    qm_node_remove(whole);
}

qm_status qm_split_groups(qm_float_model *model, qm_error *err)
{
    QM_EACH_NODE (node, model->graph) {
        const int64_t groups = qm_attr_int(node, "group", 1);
        qm_layer layer;
        if (qm_node_is(node, "Conv") && groups > 1 && is_quantized_layer(model, node, &layer) &&
            layer.shape.dims[0] % groups == 0 &&
            (layer.shape.dims[0] > groups || layer.shape.dims[1] > 1))
            split_layer(model, &layer, (size_t)groups);
    }
    return qm_float_model_settle(model, err);
}

/* ---- Planes ---- */

/* Gives the layer's input and output further axes of size 1. A clamp stays next to the layer. */
static void wrap_in_axes(qm_float_model *model, qm_node *node, const int64_t *axes, size_t count)
{
    qm_value *input = qm_node_input(node, 0), *output = node->outputs[0];
    qm_value *list = add_list(output, "_axes", QM_INT64, axes, count);
    qm_value *from = add_twin(model, input, "_planar"), *to = add_twin(model, output, "_planar");
    node->name = qm_node_label(node);
    qm_graph_add_node(model->graph, node, "Unsqueeze", QM_INPUTS(input, list), from);
    qm_node_set_input(node, 0, from);
    qm_node_set_output(node, 0, to);
    qm_node *clamp = qm_value_sole_reader(output);
    if (qm_node_is(clamp, "Relu") || qm_node_is(clamp, "Clip")) {
        qm_value_replace_uses(output, to);
        node = clamp;
        output = clamp->outputs[0];
        to = add_twin(model, output, "_planar");
        qm_node_set_output(clamp, 0, to);
    }
    qm_graph_add_node(model->graph, node->next, "Squeeze", QM_INPUTS(to, list), output);
}

static void flatten_dense(qm_float_model *model, const qm_layer *layer)
{
    qm_node *node = layer->node;
    const int64_t channels = (int64_t)layer->channels, depth = (int64_t)layer->count / channels;
    const qm_tensor filters = {
        QM_FLOAT32, {4, {channels, depth, 1, 1}}, (void *)qm_dense_rows(layer)};
    qm_node_set_input(node, 1, add_filters(model, layer, "_planar", &filters, 0));
    if (layer->bias)
        qm_node_set_input(
            node, 2,
            add_list(layer->bias, "_planar", QM_FLOAT32, qm_channel_bias(layer), layer->channels));
    node->op = "Conv";
    node->attrs = NULL;
    wrap_in_axes(model, node, (const int64_t[]){2, 3}, 2);
}

static void lift_line(qm_float_model *model, const qm_layer *layer)
{
    static const char *const settings[] = {"kernel_shape", "strides", "dilations"};
    qm_node *node = layer->node;
    qm_tensor filters = layer->weight->tensor;
    filters.shape.dims[filters.shape.rank++] = 1;
    qm_node_set_input(node, 1, add_filters(model, layer, "_planar", &filters, 0));
    for (size_t i = 0; i < QM_COUNT(settings); i++) {
        const qm_ints old = qm_attr_ints(node, settings[i]);
        if (old.count == 1)
            qm_attr_set_ints(node, settings[i], (const int64_t[]){old.items[0], 1}, 2);
    }
    const qm_ints pads = qm_attr_ints(node, "pads");
    if (pads.count == 2)
        qm_attr_set_ints(node, "pads", (const int64_t[]){pads.items[0], 0, pads.items[1], 0}, 4);
    wrap_in_axes(model, node, (const int64_t[]){3}, 1);
}

qm_status qm_make_layers_planar(qm_float_model *model, qm_error *err)
{
    QM_EACH_NODE_REVERSED (node, model->graph) {
        qm_layer layer;
        if (!is_quantized_layer(model, node, &layer))
            continue;
        if (qm_node_is(node, "Gemm") && qm_is_dense(node, &layer))
            flatten_dense(model, &layer);
        else if (qm_node_is(node, "Conv") && layer.shape.rank == 3)
            lift_line(model, &layer);
    }
    return qm_float_model_settle(model, err);
}
