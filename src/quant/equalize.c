#include "quant/equalize.h"

#include <math.h>

#include "graph/edit.h"
#include "quant/bias_correction.h"

/* Enough to find each channel's peak. Calibration follows, on all of them. */
enum { MOST_SAMPLES = 128 };
/* A channel that is nearly dead on these samples may not be on others. */
static const float weakest_share = 1.0F / 16, largest_margin = 4;

/* Tensors that are joined by operators through which a channel's factor passes. They all get the
 * same factors, and only if layers make and read all of them. There is one record per value. */
typedef struct stream {
    struct stream *parent; /* NULL at the head of the set, which alone has the next four */
    bool pinned, has_dense_reader;
    size_t channels;
    float *shares;       /* of each channel in its tensor's range; then what is left of it */
    qm_channels seen[2]; /* in the even and in the odd items */
    size_t items;
} stream;

static stream *head_of(stream *s)
{
    while (s->parent) {
        if (s->parent->parent)
            s->parent = s->parent->parent;
        s = s->parent;
    }
    return s;
}

static void note_channels(stream *head, size_t channels)
{
    head->pinned |= head->channels && channels && head->channels != channels;
    head->channels = QM_MAX(head->channels, channels);
}

static void join(stream *a, stream *b)
{
    if (a == b)
        return;
    note_channels(a, b->channels);
    a->pinned |= b->pinned;
    a->has_dense_reader |= b->has_dense_reader;
    b->parent = a;
}

/* Float codes gain nothing by factors, and scales per channel need none. */
static bool has_free_factors(const qm_unit *unit)
{
    const qm_config *config = &unit->config;
    const int64_t groups = qm_attr_int(unit->root, "group", 1);
    return config->weight.per_channel && !qm_dtype_is_float(config->weight.dtype) &&
           !config->input.per_channel &&
           (!config->weight.per_group || groups == 1 || groups == (int64_t)unit->layer.channels);
}

qm_unit *qm_open_layer(const qm_dispatch *dispatch, const qm_node *node)
{
    qm_unit *unit = qm_decision_of(dispatch, node)->unit;
    qm_channels input;
    if (!unit || unit->root != node || !unit->has_weights || !has_free_factors(unit) ||
        !qm_value_sole_reader(unit->layer.weight) || !qm_means_for(&unit->layer, &input))
        return NULL;
    const qm_tensor *bias = qm_value_constant(unit->layer.bias);
    if (unit->layer.bias && (!bias || qm_tensor_count(bias) != unit->layer.channels))
        return NULL;
    return qm_node_is(node, "Conv") ||
                   (qm_node_is(node, "Gemm") && qm_node_input(node, 0)->tensor.shape.rank == 2)
               ? unit
               : NULL;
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

static void connect(const qm_dispatch *dispatch, const qm_node *node, stream *streams)
{
    const qm_unit *unit = qm_open_layer(dispatch, node);
    bool passes = false;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!node->operands[i].value || node->definition->flow == QM_FLOW_MEASURES)
            continue;
        stream *input = head_of(&streams[node->operands[i].value->id]);
        if (unit && i == 0) {
            note_channels(input, input_channels(&unit->layer));
            input->has_dense_reader |= unit->layer.shape.dims[1] > 1;
        } else if (passes_factor(node, i)) {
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
        stream *output = head_of(&streams[node->outputs[i]->id]);
        output->pinned |= i > 0 || !(unit || passes) || node->outputs[i]->is_output;
        note_channels(output, unit ? unit->layer.channels : 0);
    }
}

static qm_status see(void *user, const qm_value *value, const qm_tensor *tensor, bool channels_last,
                     qm_error *err)
{
    (void)err;
    stream *s = &((stream *)user)[value->id];
    qm_tensor item = *tensor;
    item.shape.dims[0] = 1;
    for (int64_t i = 0; tensor->shape.rank > 0 && i < tensor->shape.dims[0]; i++) {
        item.data = (float *)tensor->data + (size_t)i * qm_tensor_count(&item);
        qm_channels_add(&s->seen[s->items++ % 2], &item, channels_last);
    }
    return QM_OK;
}

/* Watches the tensors that will be quantized. *any says whether there are some. */
static qm_status choose_watched(qm_dispatch *dispatch, stream *streams, bool *watched, bool *any,
                                qm_error *err)
{
    QM_EACH_NODE (node, dispatch->graph) {
        if (!qm_unit_ending_in(dispatch, node))
            continue;
        stream *own = &streams[node->outputs[0]->id], *head = head_of(own);
        if (head->pinned || head->channels < 2)
            continue;
        for (size_t half = 0; half < 2; half++)
            own->seen[half] = (qm_channels){
                head->channels, .peaks = QM_NEW(&dispatch->arena, float, head->channels)};
        if (!head->shares)
            head->shares = QM_NEW(&dispatch->arena, float, head->channels);
        if (!own->seen[0].peaks || !own->seen[1].peaks || !head->shares)
            return QM_NOMEM(err);
        *any = watched[node->outputs[0]->id] = true;
    }
    return QM_OK;
}

/* Where the halves of the samples disagree on the peaks, as in layers whose channels stand for rare
 * things, new samples will pass those peaks too, and an amplified channel would be clipped. So each
 * peak gets a margin: the cube of the typical disagreement, for the worst of many channels.
 * Depthwise readers lose more by a weak channel than by a rare clip, and get the disagreement
 * itself. */
static void raise_shares(const qm_channels seen[2], stream *head)
{
    float *shares = head->shares;
    const float *even = seen[0].peaks, *odd = seen[1].peaks;
    float largest = 0, higher = 0, lower = 0;
    for (size_t c = 0; c < seen->channels; c++) {
        largest = fmaxf(largest, fmaxf(even[c], odd[c]));
        higher += fmaxf(even[c], odd[c]);
        lower += fminf(even[c], odd[c]);
    }
    const float margin =
        fminf(powf(higher / lower, head->has_dense_reader ? 3 : 1), largest_margin);
    for (size_t c = 0; c < seen->channels; c++)
        shares[c] = fmaxf(
            shares[c], isnormal(largest) ? fminf(fmaxf(even[c], odd[c]) / largest * margin, 1) : 1);
}

/* A channel's share is its largest in any tensor of the stream, so no tensor's range grows. A
 * depthwise reader takes any factor for free. A dense one pays with coarser weights for that
 * channel, and every reader of a stream pays again, so there only a third of the gap in decibels is
 * closed. */
static void choose_factors(stream *streams, size_t count)
{
    for (stream *s = streams; s < streams + count; s++)
        if (s->seen->peaks)
            raise_shares(s->seen, head_of(s));
    for (stream *s = streams; s < streams + count; s++) {
        for (size_t c = 0; s->shares && c < s->channels; c++) {
            const float share = fmaxf(s->shares[c], weakest_share);
            s->shares[c] = s->has_dense_reader ? cbrtf(share) : share;
        }
    }
}

void qm_rescale_layer(qm_unit *unit, const float *input_shares, const float *output_shares)
{
    const qm_layer layer = unit->layer;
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
    qm_layer_of(layer.node, &unit->layer);
}

static void apply(const qm_dispatch *dispatch, stream *streams)
{
    QM_EACH_NODE (node, dispatch->graph) {
        qm_unit *unit = qm_open_layer(dispatch, node);
        const float *output =
            node->outputs[0] ? head_of(&streams[node->outputs[0]->id])->shares : NULL;
        const float *input = unit ? head_of(&streams[qm_node_input(node, 0)->id])->shares : NULL;
        if (unit && (input || output))
            qm_rescale_layer(unit, input, output);
        if (output)
            qm_value_rename(node->outputs[0], QM_EQUALIZED_SUFFIX);
    }
}

qm_status qm_equalize(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    const size_t count = graph->value_ids;
    stream *streams = QM_NEW(&dispatch->arena, stream, count);
    bool *watched = QM_NEW(&dispatch->arena, bool, count), any = false;
    if (!streams || !watched)
        return QM_NOMEM(err);
    for (const qm_value *value = graph->values; value; value = value->next)
        streams[value->id].pinned = !value->producer;
    QM_EACH_NODE (node, graph)
        connect(dispatch, node, streams);
    QM_TRY(choose_watched(dispatch, streams, watched, &any, err));
    if (!any || !calibration->data)
        return QM_OK;
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, see, streams}, calibration,
                            "equalizing", MOST_SAMPLES, err));
    choose_factors(streams, count);
    apply(dispatch, streams);
    return qm_module_status(graph->module, err);
}
