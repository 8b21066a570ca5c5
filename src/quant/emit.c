/* Writes only the forms that integer runtimes recognize: DequantizeLinear on every input of an
 * operator, and one QuantizeLinear as its only reader. Tensors keep their names, which go to the
 * dequantized side, so graph outputs and reads from subgraphs need no care. */
#include "quant/emit.h"

#include "graph/edit.h"
#include "quant/floats.h"
#include "quant/weights.h"

static void add_parameters(qm_site *site)
{
    qm_site *leader = site->leader;
    const qm_value *value = leader->value;
    if (!leader->scale) {
        leader->scale = qm_graph_add_scalar(value->graph, value->name, "_scale", QM_FLOAT32,
                                            site->affine.scale);
        leader->zero_point = qm_graph_add_scalar(value->graph, value->name, "_zero_point",
                                                 site->format.dtype, site->affine.zero_point);
    }
    site->scale = leader->scale;
    site->zero_point = leader->zero_point;
}

void qm_add_pair(qm_node *before, const char *stem, qm_value *from, qm_value *to, qm_value *scale,
                 qm_value *zero_point)
{
    if (!from || !zero_point)
        return;
    qm_graph *graph = from->graph;
    qm_value *codes = qm_graph_add_value(graph, stem, "_quantized");
    if (codes)
        codes->tensor.dtype = zero_point->tensor.dtype;
    qm_graph_add_node(graph, before, "QuantizeLinear", QM_INPUTS(from, scale, zero_point), codes);
    qm_graph_add_node(graph, before, "DequantizeLinear", QM_INPUTS(codes, scale, zero_point), to);
}

static void add_pair(const qm_site *site, qm_node *before, qm_value *from, qm_value *to)
{
    qm_add_pair(before, site->value->name, from, to, site->scale, site->zero_point);
}

/* QuantizeLinear saturates at the ends of its type only, so fewer codes need a Clip. After a unit
 * it stands between two pairs, where it does not hide the first from the operator before it. */
static void round_to_codes(qm_site *site, qm_node *before, qm_value *from, qm_value *to)
{
    qm_graph *graph = site->value->graph;
    const char *name = site->value->name;
    const qm_format full = qm_format_of(site->format.dtype);
    add_parameters(site);
    if (site->format.min > full.min || site->format.max < full.max) {
        qm_value *wide = site->produced ? qm_graph_add_value(graph, name, "_unclipped") : from,
                 *clipped = qm_graph_add_value(graph, name, "_clipped");
        qm_value *low = qm_graph_add_scalar(graph, name, "_low", QM_FLOAT32,
                                            qm_decode(site->format.min, site->affine));
        qm_value *high = qm_graph_add_scalar(graph, name, "_high", QM_FLOAT32,
                                             qm_decode(site->format.max, site->affine));
        if (site->produced)
            add_pair(site, before, from, wide);
        qm_graph_add_node(graph, before, "Clip", QM_INPUTS(wide, low, high), clipped);
        from = clipped;
    }
    add_pair(site, before, from, to);
    site->decoded = to;
}

static void encode_constant(qm_site *site)
{
    const qm_value *value = site->value;
    const qm_tensor zeros = {site->format.dtype, value->tensor.shape, NULL};
    qm_value *codes = qm_graph_add_constant(value->graph, value->name, "_quantized", &zeros);
    for (size_t i = 0; codes && i < qm_tensor_count(&zeros); i++)
        qm_store_int(
            zeros.dtype, codes->tensor.data, i,
            qm_encode(((const float *)value->tensor.data)[i], site->affine, &site->format));
    add_parameters(site);
    site->decoded =
        qm_add_decoder(value->graph->first, value->name, codes, site->scale, site->zero_point, 0);
}

/* An input that no unit made in this format is quantized for its quantized readers alone. */
static void emit_input(qm_site *site, qm_use *use)
{
    qm_value *value = site->value;
    if (site->given || site->produced)
        return;
    if (!site->decoded && qm_value_constant(value))
        encode_constant(site);
    else if (!site->decoded)
        round_to_codes(site, value->producer ? value->producer->next : value->graph->first, value,
                       qm_graph_add_value(value->graph, value->name, "_dequantized"));
    qm_node_set_input(use->node, qm_use_index(use), site->decoded);
}

/* A Relu or Clip at the end of a unit goes if saturation does the same. If not, the operator before
 * it is rounded too, to the same codes: that changes no result, but keeps it on integer kernels. */
static qm_node *settle_clamp(const qm_unit *unit, qm_site *site)
{
    qm_node *clamp = unit->last;
    float low, high;
    if (unit->node_count < 2 || !qm_clamp_bounds(clamp, &low, &high))
        return clamp;
    qm_value *unclamped = qm_node_input(clamp, 0);
    qm_node *producer = unclamped->producer;
    if (qm_encode(low, site->affine, &site->format) == site->format.min &&
        qm_encode(high, site->affine, &site->format) == site->format.max) {
        qm_node_set_output(producer, 0, site->value);
        qm_node_remove(clamp);
        return producer;
    }
    qm_value *rounded = qm_graph_add_value(clamp->graph, unclamped->name, "_rounded");
    add_parameters(site);
    add_pair(site, clamp, unclamped, rounded);
    qm_node_set_input(clamp, 0, rounded);
    return clamp;
}

static void emit_outputs(const qm_sites *sites, const qm_unit *unit)
{
    for (size_t i = 0; i < unit->last->output_count; i++) {
        qm_site *site = qm_site_of(sites, unit->last->outputs[i], &unit->config.output);
        if (!site || !site->produced || site->given)
            continue;
        qm_node *producer = settle_clamp(unit, site);
        qm_value *exact = qm_graph_add_value(producer->graph, site->value->name, "_float");
        qm_node_set_output(producer, i, exact);
        round_to_codes(site, producer->next, exact, site->value);
    }
}

static void emit_unit(const qm_sites *sites, const qm_unit *unit)
{
    const qm_format *format = &unit->config.input;
    if (unit->has_weights)
        qm_quantize_layer(unit, sites);
    for (size_t i = 0; format->dtype != QM_FLOAT32 && i < unit->input_count; i++)
        emit_input(qm_site_of(sites, unit->inputs[i]->value, format), unit->inputs[i]);
    for (size_t i = 0; i < unit->node_count; i++)
        unit->nodes[i]->placement = unit->placement;
    emit_outputs(sites, unit);
}

/* A float node gets a placement only if a recipe gave it one. */
static qm_status emit_float(const qm_dispatch *dispatch, qm_node *node, qm_error *err)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    if (decision->kind != QM_CONVERSION && decision->setting.placed_at && node->outputs[0])
        node->placement.platform = qm_platform_of(dispatch, node);
    return decision->kind == QM_HALF ? qm_halve(node, err) : QM_OK;
}

qm_status qm_emit(const qm_dispatch *dispatch, const qm_sites *sites, qm_error *err)
{
    qm_graph *graph = dispatch->graph;
    qm_module *module = graph->module;
    const size_t decided = graph->node_ids;
    QM_EACH_NODE (node, graph) {
        if (node->id >= decided)
            continue;
        if (!qm_decision_of(dispatch, node)->unit)
            QM_TRY(emit_float(dispatch, node, err));
        qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (!unit)
            continue;
        /* The model outlives the target. */
        unit->placement.platform = qm_arena_string(&module->arena, unit->placement.platform);
        if (!unit->placement.platform)
            return QM_NOMEM(err);
        emit_unit(sites, unit);
        QM_TRY(qm_module_status(module, err));
    }
    qm_graph_sweep(graph);
    QM_TRY(qm_module_status(module, err));
    QM_TRY(qm_ops_bind(module, err));
    qm_guard_floats(graph);
    QM_TRY(qm_module_status(module, err));
    return qm_ops_bind(module, err);
}
