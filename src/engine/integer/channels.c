/* The kernels take one scale for a tensor of activations, but one for each filter. So whatever an
 * activation has by channel is handed to the filters before or after it. */
#include "engine/integer/integer.h"
#include "passes/passes.h"

static size_t scale_count(const qm_node *conversion)
{
    return qm_tensor_count(&qm_node_input(conversion, 1)->tensor);
}

/* Whether the conversion has a scale for each channel of an activation, and one zero point. */
static bool has_channel_scales(const qm_node *conversion)
{
    const qm_value *input = qm_node_input(conversion, 0),
                   *zero_point = qm_node_input(conversion, 2);
    const size_t count = scale_count(conversion);
    if (count < 2 || qm_value_constant(input) || input->tensor.shape.rank < 2 ||
        !qm_converts_bytes(conversion) || !qm_converts_by_channel(conversion, 1, count))
        return false;
    for (size_t c = 1; c < count; c++)
        if (qm_of_channel(zero_point, c) != qm_of_channel(zero_point, 0))
            return false;
    return true;
}

static qm_value *add_float(const qm_value *like, const char *suffix, double number)
{
    return qm_graph_add_scalar(like->graph, like->name, suffix, QM_FLOAT32, number);
}

static void convert_in_steps(qm_node *conversion, qm_value *input, const qm_node *model,
                             const qm_value *codes)
{
    qm_value *zero_point =
        qm_graph_add_scalar(codes->graph, codes->name, "_zero_point", codes->tensor.dtype,
                            qm_of_channel(qm_node_input(model, 2), 0));
    qm_node_set_inputs(conversion, QM_INPUTS(input, add_float(codes, "_step", 1), zero_point));
}

/* The bounds of a Relu or Clip in steps from zero, if they are the same for every channel. */
static bool find_clamp_in_steps(const qm_node *encoder, float bounds[2])
{
    const qm_node *clamp = qm_node_input(encoder, 0)->producer;
    const qm_format format = qm_format_of(encoder->outputs[0]->tensor.dtype);
    float limits[2];
    if (!clamp || !qm_clamp_bounds(clamp, &limits[0], &limits[1]))
        return false;
    for (size_t c = 0; c < scale_count(encoder); c++) {
        const qm_affine map = {(float)qm_of_channel(qm_node_input(encoder, 1), c),
                               (int32_t)qm_of_channel(qm_node_input(encoder, 2), c)};
        for (size_t end = 0; end < 2; end++) {
            const float steps = (float)(qm_encode(limits[end], map, &format) - map.zero_point);
            if (c > 0 && steps != bounds[end])
                return false;
            bounds[end] = steps;
        }
    }
    return true;
}

/* Only a float bias can be folded. It is rounded to the unit of the sums again afterwards. */
static void decode_bias(qm_node *node)
{
    qm_layer layer;
    if (!node || !qm_layer_of(node, &layer) || !layer.bias || !layer.bias->producer ||
        !qm_layer_has_channel_bias(&layer) ||
        !qm_converts_by_channel(layer.bias->producer, qm_stored_tensor(layer.bias)->shape.rank - 1,
                                layer.channels))
        return;
    const qm_node *decoder = layer.bias->producer;
    const qm_tensor zeros = {QM_FLOAT32, {1, {(int64_t)layer.channels}}, NULL};
    qm_value *floats = qm_graph_add_constant(node->graph, layer.bias->name, "_floats", &zeros);
    for (size_t c = 0; floats && c < layer.channels; c++)
        qm_store_double(QM_FLOAT32, floats->tensor.data, c,
                        (qm_of_channel(qm_node_input(decoder, 0), c) -
                         qm_of_channel(qm_node_input(decoder, 2), c)) *
                            qm_of_channel(qm_node_input(decoder, 1), c));
    qm_node_set_input(node, 2, floats);
}

/* Quantize(Clip(x), scales) becomes Quantize(Clip(x / scales), 1), whose division can be folded. */
static bool divide_before_encoding(qm_graph *graph, const qm_match *match)
{
    qm_node *encoder = match->nodes[0];
    qm_value *x = match->values[1];
    float bounds[2] = {0};
    if (!has_channel_scales(encoder))
        return false;
    const bool clamps = find_clamp_in_steps(encoder, bounds);
    qm_tensor scales = match->values[2]->tensor;
    scales.shape = (qm_shape){x->tensor.shape.rank - 1, {(int64_t)scale_count(encoder)}};
    for (int axis = 1; axis < scales.shape.rank; axis++)
        scales.shape.dims[axis] = 1;

    qm_value *steps = qm_add_value_like(x, "_steps", QM_FLOAT32),
             *exact = clamps ? qm_node_input(x->producer, 0) : x;
    decode_bias(exact->producer);
    qm_graph_add_node(graph, encoder, "Div",
                      QM_INPUTS(exact, qm_graph_add_constant(graph, x->name, "_scales", &scales)),
                      steps);
    if (clamps) {
        qm_value *clamped = qm_add_value_like(x, "_clamped", QM_FLOAT32);
        qm_graph_add_node(
            graph, encoder, "Clip",
            QM_INPUTS(steps, add_float(x, "_low", bounds[0]), add_float(x, "_high", bounds[1])),
            clamped);
        steps = clamped;
    }
    convert_in_steps(encoder, steps, encoder, match->values[0]);
    return true;
}

/* A filter that reads one channel takes that channel's scale into its own. */
static bool scale_depthwise_filters(qm_graph *graph, const qm_match *match)
{
    qm_node *conv = match->nodes[0], *decoder = match->nodes[1], *weights = match->nodes[4];
    qm_layer layer;
    if (!has_channel_scales(decoder) || !qm_layer_of(conv, &layer) ||
        !qm_converts_by_channel(weights, 0, layer.channels))
        return false;
    const size_t channels = scale_count(decoder);
    if (qm_attr_int(conv, "group", 1) != (int64_t)channels || layer.shape.dims[1] != 1 ||
        layer.channels % channels != 0)
        return false;

    qm_tensor vector = {QM_FLOAT32, {1, {(int64_t)layer.channels}}, NULL};
    qm_value *scales = qm_graph_add_constant(graph, layer.weight->name, "_scale", &vector);
    vector.dtype = match->values[5]->tensor.dtype;
    qm_value *zeros = qm_graph_add_constant(graph, layer.weight->name, "_zero_point", &vector);
    for (size_t f = 0; scales && zeros && f < layer.channels; f++) {
        qm_store_double(QM_FLOAT32, scales->tensor.data, f,
                        qm_of_channel(qm_node_input(weights, 1), f) *
                            qm_of_channel(match->values[3], f / (layer.channels / channels)));
        qm_store_double(vector.dtype, zeros->tensor.data, f,
                        qm_of_channel(qm_node_input(weights, 2), f));
    }
    qm_value *scaled = qm_add_value_like(layer.weight, "_scaled", QM_FLOAT32);
    qm_attr_set_int(qm_graph_add_node(graph, conv, "DequantizeLinear",
                                      QM_INPUTS(match->values[5], scales, zeros), scaled),
                    "axis", 0);
    qm_value *steps = qm_add_value_like(match->values[1], "_steps", QM_FLOAT32);
    convert_in_steps(qm_graph_add_node(graph, conv, "DequantizeLinear", NULL, 0, steps),
                     match->values[2], decoder, match->values[2]);
    qm_node_set_input(conv, 0, steps);
    qm_node_set_input(conv, 1, scaled);
    return true;
}

/* Weights that copy each channel. Their code is large so that the unit of the bias is small. */
static qm_value *add_copying_weights(qm_node *reader, int rank, size_t channels)
{
    enum { ONE = 64 };
    qm_graph *graph = reader->graph;
    const qm_value *result = reader->outputs[0];
    const qm_tensor filters = {QM_INT8, {rank, {(int64_t)channels, 1, 1, 1}}, NULL};
    qm_value *codes = qm_graph_add_constant(graph, result->name, "_ones", &filters);
    qm_value *weights = qm_graph_add_value(graph, result->name, "_weights");
    if (codes)
        memset(codes->tensor.data, ONE, channels);
    qm_graph_add_node(graph, reader, "DequantizeLinear",
                      QM_INPUTS(codes, add_float(result, "_unit", 1.0 / ONE)), weights);
    return weights;
}

/* A batch norm that is not placed takes the arithmetic of the nearest placed node before it, if
 * that needs no floats. It serves the convolution that the norm may become. */
static void hand_down_arithmetic(qm_graph *graph)
{
    const qm_node *placed = NULL;
    QM_EACH_NODE (node, graph) {
        if (node->placement.platform)
            placed = node;
        else if (placed && qm_node_is(node, "BatchNormalization") &&
                 qm_rule_is_integer(placed->placement.arithmetic.requantize))
            node->placement.arithmetic = placed->placement.arithmetic;
    }
}

/* A batch norm that reads codes has no weights to be folded into, so it gets some. The convolution
 * takes over its node, so that reports name that. */
static bool convolve_before_norm(qm_graph *graph, const qm_match *match)
{
    qm_node *node = match->nodes[0];
    qm_value *x = match->values[1], *y = match->values[0];
    const int rank = x->tensor.shape.rank;
    const size_t channels = qm_tensor_count(&match->values[2]->tensor);
    qm_affine affine;
    if (!qm_is_decoder(match->nodes[1], &affine) || rank < 3 || rank > 4 || channels == 0 ||
        node->output_count > 1 || node->placement.platform)
        return false;
    qm_value *weights = add_copying_weights(node, rank, channels);
    qm_value *copy = qm_add_value_like(x, "_copy", QM_FLOAT32);
    qm_node *norm = qm_graph_add_node(
        graph, node->next, node->op,
        QM_INPUTS(copy, match->values[2], match->values[3], match->values[4], match->values[5]), y);
    if (!norm)
        return true;
    norm->attrs = node->attrs;
    node->attrs = NULL;
    node->op = "Conv";
    qm_attr_set_int(node, "group", (int64_t)channels);
    qm_node_set_inputs(node, QM_INPUTS(x, weights));
    qm_node_set_output(node, 0, copy);
    return true;
}

qm_status qm_weigh_channels(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"QuantizeLinear(*, const)", divide_before_encoding},
        {"Conv(&DequantizeLinear(*, const), &DequantizeLinear(const))", scale_depthwise_filters},
        {"BatchNormalization(&DequantizeLinear, const, const, const, const)", convolve_before_norm},
    };
    for (qm_graph *graph = module->graph; graph; graph = graph->next)
        hand_down_arithmetic(graph);
    QM_TRY(qm_rewrite(module, rules, QM_COUNT(rules), err));
    QM_TRY(qm_ops_bind(module, err));
    return qm_fold_into_weights(module, err);
}
