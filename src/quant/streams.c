#include "quant/streams.h"

#include "graph/edit.h"
#include "quant/bias_correction.h"

static qm_stream *head_of(qm_stream *s)
{
    while (s->parent) {
        if (s->parent->parent)
            s->parent = s->parent->parent;
        s = s->parent;
    }
    return s;
}

qm_stream *qm_stream_of(qm_stream *streams, const qm_value *value)
{
    return head_of(&streams[value->id]);
}

static void note_channels(qm_stream *head, size_t channels)
{
    head->pinned |= head->channels && channels && head->channels != channels;
    head->channels = QM_MAX(head->channels, channels);
}

static void join(qm_stream *a, qm_stream *b)
{
    if (a == b)
        return;
    note_channels(a, b->channels);
    a->pinned |= b->pinned;
    a->has_dense_reader |= b->has_dense_reader;
    a->has_narrow_reader |= b->has_narrow_reader;
    a->has_ceiling |= b->has_ceiling;
    b->parent = a;
}

/* Float codes gain nothing by factors, and scales per channel need none. */
static bool takes_factors(const qm_unit *unit)
{
    const qm_config *config = &unit->config;
    const int64_t groups = qm_attr_int(unit->root, "group", 1);
    return !qm_dtype_is_float(config->weight.dtype) && !config->input.per_channel &&
           (!config->weight.per_group || groups == 1 || groups == (int64_t)unit->layer.channels);
}

static bool can_be_rescaled(const qm_layer *layer)
{
    const qm_node *node = layer->node;
    const qm_tensor *bias = qm_value_constant(layer->bias);
    qm_channels input;
    if (!qm_value_sole_reader(layer->weight) || !qm_means_for(layer, &input) ||
        (layer->bias && (!bias || qm_tensor_count(bias) != layer->channels)))
        return false;
    return qm_node_is(node, "Conv") ||
           (qm_node_is(node, "Gemm") && qm_node_input(node, 0)->tensor.shape.rank == 2);
}

qm_unit *qm_open_layer(const qm_dispatch *dispatch, const qm_node *node)
{
    qm_unit *unit = qm_decision_of(dispatch, node)->unit;
    return unit && unit->root == node && unit->has_weights && takes_factors(unit) &&
                   can_be_rescaled(&unit->layer)
               ? unit
               : NULL;
}

/* The node as a layer that can take factors, or NULL. One that stays float takes them too, or it
 * would make its quantized neighbours worse; it has no unit, so it is described in `spare`. */
static qm_layer *open_layer(const qm_dispatch *dispatch, qm_node *node, qm_layer *spare)
{
    qm_unit *unit = qm_open_layer(dispatch, node);
    if (unit)
        return &unit->layer;
    const bool is_float = qm_decision_of(dispatch, node)->kind == QM_FLOAT &&
                          qm_layer_of(node, spare) && qm_value_constant(spare->weight) &&
                          spare->weight->tensor.dtype == QM_FLOAT32;
    return is_float && can_be_rescaled(spare) ? spare : NULL;
}

static size_t input_channels(const qm_layer *layer)
{
    qm_channels input = {0};
    qm_means_for(layer, &input);
    return input.channels;
}

/* Whether multiplying a channel of this operand by a positive number does the same to the result.
 */
static bool passes_factor(const qm_node *node, size_t operand)
{
    static const char *const unary[] = {"Relu",    "LeakyRelu",   "PRelu",
                                        "MaxPool", "AveragePool", "GlobalAveragePool"};
    size_t index;
    const qm_value *input = node->operands[operand].value;
    const int rank = input->tensor.shape.rank;
    if (qm_node_is(node, "Add"))
        return rank != QM_UNKNOWN && rank == node->outputs[0]->tensor.shape.rank;
    /* Flattening one pixel for a Gemm; the count of channels is checked at both ends. */
    if (node->definition->flow == QM_FLOW_VIEW)
        return operand == 0 && qm_node_is(input->producer, "GlobalAveragePool") &&
               qm_node_is(qm_value_sole_reader(node->outputs[0]), "Gemm");
    return operand == 0 && node->outputs[0] &&
           qm_choose(node->op, unary, QM_COUNT(unary), &index, NULL) == QM_OK;
}

/* A Relu6, say, whose result gets codes. Those end at its ceiling too, so a channel may be
 * amplified as far as they have room for it. */
static bool is_rounded_clip(const qm_dispatch *dispatch, const qm_node *node)
{
    float low, high;
    if (!qm_node_is(node, "Clip") || !qm_clamp_bounds(node, &low, &high) || low != 0)
        return false;
    const qm_unit *unit = qm_unit_ending_in(dispatch, node);
    if (unit)
        return qm_dtype_bits(unit->config.output.dtype) <= 8 &&
               unit->offer->output == QM_OUTPUT_OWN;
    const qm_node *reader = qm_value_sole_reader(node->outputs[0]);
    unit = reader ? qm_open_layer(dispatch, reader) : NULL;
    return unit && qm_dtype_bits(unit->config.input.dtype) <= 8;
}

static void connect(const qm_dispatch *dispatch, qm_node *node, qm_stream *streams)
{
    qm_layer spare;
    const qm_layer *layer = open_layer(dispatch, node, &spare);
    const qm_unit *unit = qm_decision_of(dispatch, node)->unit;
    bool passes = false;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!node->operands[i].value || node->definition->flow == QM_FLOW_MEASURES)
            continue;
        qm_stream *input = head_of(&streams[node->operands[i].value->id]);
        if (layer && i == 0) {
            note_channels(input, input_channels(layer));
            input->has_dense_reader |= layer->shape.dims[1] > 1;
            input->has_narrow_reader |= unit && qm_format_bits(&unit->config.weight) < 8;
        } else if (passes_factor(node, i) || (i == 0 && is_rounded_clip(dispatch, node))) {
            input->has_ceiling |= qm_node_is(node, "Clip");
            join(input, head_of(&streams[node->outputs[0]->id]));
            passes = true;
        } else {
            input->pinned = true;
            if (qm_node_is(node, "Add"))
                head_of(&streams[node->outputs[0]->id])->pinned = true;
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        qm_stream *output = head_of(&streams[node->outputs[i]->id]);
        output->pinned |= i > 0 || !(layer || passes) || node->outputs[i]->is_output;
        note_channels(output, layer ? layer->channels : 0);
    }
}

void qm_rescale_layer(qm_layer *edited, const float *input_shares, const float *output_shares)
{
    const qm_layer layer = *edited;
    const size_t planes = (size_t)layer.shape.dims[1 - layer.axis],
                 taps = layer.count / layer.channels / planes;
    const size_t per_group = layer.channels / (input_channels(&layer) / planes);
    float *weights = qm_node_edit_constant(layer.node, 1);
    float *bias = output_shares && layer.bias ? qm_node_edit_constant(layer.node, 2) : NULL;
    for (size_t filter = 0; weights && filter < layer.channels; filter++) {
        const float gain = output_shares ? 1 / output_shares[filter] : 1;
        for (size_t c = 0; c < planes; c++) {
            const float factor =
                gain * (input_shares ? input_shares[filter / per_group * planes + c] : 1);
            float *kernel =
                weights + (layer.axis ? c * layer.channels + filter : filter * planes + c) * taps;
            for (size_t tap = 0; tap < taps; tap++)
                kernel[tap] *= factor;
        }
        if (bias)
            bias[filter] *= gain;
    }
    qm_layer_of(layer.node, edited);
}

void qm_rescale_streams(const qm_dispatch *dispatch, qm_stream *streams)
{
    QM_EACH_NODE (node, dispatch->graph) {
        qm_layer spare, *layer = open_layer(dispatch, node, &spare);
        const float *input = layer ? qm_stream_of(streams, qm_node_input(node, 0))->shares : NULL,
                    *output = layer ? qm_stream_of(streams, node->outputs[0])->shares : NULL;
        if (input || output)
            qm_rescale_layer(layer, input, output);
    }
}

qm_stream *qm_find_streams(qm_dispatch *dispatch)
{
    const qm_graph *graph = dispatch->graph;
    qm_stream *streams = QM_NEW(&dispatch->arena, qm_stream, graph->value_ids);
    if (!streams)
        return NULL;
    for (const qm_value *value = graph->values; value; value = value->next)
        streams[value->id].pinned = !value->producer;
    QM_EACH_NODE (node, graph)
        connect(dispatch, node, streams);
    return streams;
}
