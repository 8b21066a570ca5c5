#include "quant/gates.h"

#include <math.h>

#include "graph/edit.h"
#include "quant/equalize.h"
#include "quant/streams.h"

enum { MOST_SAMPLES = 32 };
/* Ratios of power: 23 dB of signal to noise is left alone, and so is a gain under 10 dB. */
static const double enough_clarity = 200, least_gain = 10;
/* A channel that is nearly dead on these samples may not be on others. */
static const float weakest_share = 1.0F / 256;
static const char reason[] = "its channels differ too much in range for one scale";

/* output = product(input), or product(input, curve(input)), between two convolutions. */
typedef struct {
    qm_unit *maker, *reader;
    qm_node *product, *curve;
    qm_value *input, *output;
    bool chosen;
} gate;

static bool is_left_to_policy(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_unit *unit = qm_unit_ending_in(dispatch, node);
    return unit && unit->node_count == 1 && !unit->setting.placed_at && !unit->offer->origin;
}

static bool find_activation(const qm_dispatch *dispatch, gate *g)
{
    g->product = g->output->producer;
    if (qm_node_is(g->product, "HardSwish"))
        g->input = qm_node_input(g->product, 0);
    for (size_t i = 0; i < 2 && qm_node_is(g->product, "Mul"); i++) {
        const qm_value *factor = qm_node_input(g->product, i);
        qm_node *curve = factor->producer;
        if ((qm_node_is(curve, "Sigmoid") || qm_node_is(curve, "HardSigmoid")) &&
            qm_node_input(curve, 0) == qm_node_input(g->product, 1 - i) &&
            qm_value_sole_reader(factor) && is_left_to_policy(dispatch, curve)) {
            g->curve = curve;
            g->input = qm_node_input(curve, 0);
        }
    }
    return g->input && qm_value_use_count(g->input) == (g->curve ? 2 : 1) &&
           is_left_to_policy(dispatch, g->product);
}

static bool find_gate(const qm_dispatch *dispatch, const qm_node *reader, gate *g)
{
    *g = (gate){.reader = qm_open_layer(dispatch, reader), .output = qm_node_input(reader, 0)};
    if (!g->reader || !g->output || !qm_node_is(reader, "Conv") ||
        g->reader->layer.shape.dims[1] != 1 || !qm_value_sole_reader(g->output) ||
        !find_activation(dispatch, g) || !qm_node_is(g->input->producer, "Conv"))
        return false;
    g->maker = qm_open_layer(dispatch, g->input->producer);
    return g->maker && g->maker->config.weight.per_channel &&
           g->reader->config.weight.per_channel &&
           g->maker->layer.channels == g->reader->layer.channels &&
           g->maker->layer.shape.rank == g->reader->layer.shape.rank;
}

/* Turns the peaks into shares of the largest, which it returns. */
static float take_shares(const qm_channels *seen)
{
    float largest = 0;
    for (size_t c = 0; c < seen->channels; c++)
        largest = fmaxf(largest, seen->peaks[c]);
    for (size_t c = 0; c < seen->channels; c++)
        seen->peaks[c] = fmaxf(seen->peaks[c] / largest, weakest_share);
    return largest;
}

/* Weighs the rounding on both sides of the activation as the reader's filters amplify it. Now both
 * have about the output's range. Afterwards the input needs codes for its negative side too. */
static bool is_worthwhile(const gate *g, const qm_channels *input, const qm_channels *output)
{
    const qm_layer *layer = &g->reader->layer;
    const qm_format *format = &g->reader->config.input;
    const double input_peak = take_shares(input), output_peak = take_shares(output);
    const float *weights = layer->weight->tensor.data;
    double signal = 0, now = 0, afterwards = 0;
    for (size_t i = 0; i < layer->count; i++) {
        const size_t c = i / layer->run;
        const double power = (double)weights[i] * weights[i];
        signal += power * output->squares[c] / (double)output->count;
        now += power * 2 * output_peak * output_peak;
        afterwards += power * (pow(2 * input_peak * input->peaks[c], 2) +
                               pow(output_peak * output->peaks[c], 2));
    }
    const double noise = now / pow(format->max - format->min, 2) / 12;
    return signal < enough_clarity * noise && now > least_gain * afterwards;
}

static qm_value *add_factors(const gate *g, const qm_value *of, const float *shares, float exponent)
{
    const qm_layer *layer = &g->reader->layer;
    qm_tensor column = {QM_FLOAT32, {layer->shape.rank, {0}}, NULL};
    for (int axis = 0; axis < column.shape.rank; axis++)
        column.shape.dims[axis] = axis == 1 ? (int64_t)layer->channels : 1;
    qm_value *factors = qm_graph_add_constant(of->graph, of->name, "_factors", &column);
    for (size_t c = 0; factors && c < layer->channels; c++)
        ((float *)factors->tensor.data)[c] = powf(shares[c], exponent);
    return factors;
}

static qm_status isolate(qm_dispatch *dispatch, const gate *g, const float *input_shares,
                         const float *output_shares, qm_error *err)
{
    qm_graph *graph = dispatch->graph;
    qm_value *made = qm_graph_add_value(graph, g->input->name, QM_EQUALIZED_SUFFIX),
             *read = qm_graph_add_value(graph, g->output->name, QM_EQUALIZED_SUFFIX),
             *off = add_factors(g, g->input, input_shares, 1),
             *on = add_factors(g, g->output, output_shares, -1);
    qm_rescale_layer(&g->maker->layer, NULL, input_shares);
    qm_rescale_layer(&g->reader->layer, output_shares, NULL);
    QM_TRY(qm_module_status(graph->module, err));
    qm_node *maker = g->maker->root, *reader = g->reader->root;
    maker->name = qm_node_label(maker); /* reports keep calling it what they did */
    made->tensor = g->input->tensor;
    qm_node_set_output(maker, 0, made);
    qm_node_set_input(reader, 0, read);
    qm_decide(dispatch, g->product, QM_FLOAT, reason);
    if (g->curve)
        qm_decide(dispatch, g->curve, QM_FLOAT, reason);
    qm_node *first = qm_graph_add_node(graph, maker->next, "Mul", QM_INPUTS(made, off), g->input);
    QM_TRY(qm_dispatch_adopt(dispatch, first, reason, err));
    qm_node *last = qm_graph_add_node(graph, reader, "Mul", QM_INPUTS(g->output, on), read);
    return qm_dispatch_adopt(dispatch, last, reason, err);
}

static bool prepare(qm_channels *seen, size_t channels, qm_arena *arena)
{
    *seen = (qm_channels){channels, .squares = QM_NEW(arena, double, channels),
                          .peaks = QM_NEW(arena, float, channels)};
    return seen->squares && seen->peaks;
}

qm_status qm_equalize_gates(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    qm_arena *arena = &dispatch->arena;
    qm_channels *seen = QM_NEW(arena, qm_channels, graph->value_ids);
    bool *watched = QM_NEW(arena, bool, graph->value_ids);
    gate *gates = QM_NEW(arena, gate, graph->node_ids), *end = gates;
    if (!seen || !watched || !gates)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph)
        end += find_gate(dispatch, node, end);
    /* The other policies ask for all that can be quantized. */
    if (end == gates || !calibration->data || dispatch->policy != QM_POLICY_CONSERVATIVE)
        return QM_OK;
    for (const gate *g = gates; g < end; g++) {
        if (!prepare(&seen[g->input->id], g->reader->layer.channels, arena) ||
            !prepare(&seen[g->output->id], g->reader->layer.channels, arena))
            return QM_NOMEM(err);
        watched[g->input->id] = watched[g->output->id] = true;
    }
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, qm_channels_see, seen},
                            calibration, "equalizing", MOST_SAMPLES, err));
    for (gate *g = gates; g < end; g++)
        g->chosen = is_worthwhile(g, &seen[g->input->id], &seen[g->output->id]);
    for (const gate *g = gates; g < end; g++)
        if (g->chosen)
            QM_TRY(isolate(dispatch, g, seen[g->input->id].peaks, seen[g->output->id].peaks, err));
    return QM_OK;
}

const qm_unit *qm_unit_before_gate(const qm_dispatch *dispatch, const qm_unit *reader)
{
    const qm_node *first = reader->has_weights ? qm_node_input(reader->root, 0)->producer : NULL,
                  *node = first;
    while (node && qm_decision_of(dispatch, node)->reason == reason)
        node = qm_node_input(node, 0)->producer;
    return node && node != first ? qm_decision_of(dispatch, node)->unit : NULL;
}
