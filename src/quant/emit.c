/* Writes only the forms that integer runtimes recognize: DequantizeLinear on every input of an
 * operator, and one QuantizeLinear as its only reader. Tensors keep their names, which go to the
 * dequantized side, so graph outputs and reads from subgraphs need no care. */
#include "quant/emit.h"

#include "graph/edit.h"
#include "passes/passes.h"
#include "quant/conversions.h"
#include "quant/guards.h"
#include "quant/halves.h"
#include "quant/weights.h"

/* An input that no unit made in this format is quantized for its quantized readers alone. */
static void emit_input(qm_site *site, qm_use *use)
{
    qm_value *value = site->value;
    if (site->given)
        return;
    if (!site->decoded && qm_value_constant(value))
        qm_store_site(site);
    else if (!site->decoded)
        qm_round_site(site, value->producer ? value->producer->next : value->graph->first, value,
                      qm_graph_add_value(value->graph, value->name, "_dequantized"));
    qm_node_set_input(use->node, qm_use_index(use), site->decoded);
}

/* A Relu or Clip at the end of a unit goes if saturation does the same. If not, some targets need
 * the operator before it rounded too, to the same codes, which changes no result. */
static qm_node *settle_clamp(const qm_unit *unit, qm_site *site)
{
    qm_node *clamp = unit->last;
    float low, high;
    if (unit->node_count < 2 || qm_dtype_is_float(site->format.dtype) || site->shares ||
        !qm_clamp_bounds(clamp, &low, &high))
        return clamp;
    qm_value *unclamped = qm_node_input(clamp, 0);
    qm_node *producer = unclamped->producer;
    if (qm_value_sole_reader(unclamped) && producer->outputs[0] == unclamped &&
        qm_encode(low, site->affine, &site->format) == site->format.min &&
        qm_encode(high, site->affine, &site->format) == site->format.max) {
        qm_node_set_output(producer, 0, site->value);
        qm_node_remove(clamp);
        return producer;
    }
    if (!unit->setting.target->splits_clamps)
        return clamp;
    qm_value *rounded = qm_graph_add_value(clamp->graph, unclamped->name, "_rounded");
    qm_add_site_pair(site, clamp, unclamped, rounded);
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
        qm_round_site(site, producer->next, exact, site->value);
    }
}

static qm_status emit_unit(const qm_sites *sites, qm_unit *unit, qm_reconstruction *reconstruction,
                           qm_error *err)
{
    qm_module *module = unit->root->graph->module;
    const qm_format *format = &unit->config.input;
    /* The model outlives the target. */
    unit->placement.platform = qm_arena_string(&module->arena, unit->placement.platform);
    if (!unit->placement.platform)
        return QM_NOMEM(err);
    const qm_layer_facts facts =
        unit->has_weights ? qm_facts_of_layer(unit, sites) : (qm_layer_facts){0};
    for (size_t i = 0; format->dtype != QM_FLOAT32 && i < unit->input_count; i++)
        emit_input(qm_site_of(sites, unit->inputs[i]->value, format), unit->inputs[i]);
    QM_TRY(qm_module_status(module, err));
    if (unit->has_weights)
        QM_TRY(
            qm_node_locate(unit->root, qm_quantize_layer(unit, facts, reconstruction, err), err));
    for (size_t i = 0; i < unit->node_count; i++)
        unit->nodes[i]->placement = unit->placement;
    emit_outputs(sites, unit);
    return qm_module_status(module, err);
}

static int64_t opset_for(const qm_config *config)
{
    const int64_t input = qm_opset_for(&config->input), output = qm_opset_for(&config->output),
                  weight = qm_opset_for(&config->weight);
    return QM_MAX(QM_MAX(input, output), weight);
}

/* A float node gets a placement only if a recipe took it off the targets. */
static qm_status emit_float(const qm_dispatch *dispatch, qm_node *node, qm_error *err)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    if (decision->kind != QM_CONVERSION && decision->setting.platform != QM_ON_TARGET &&
        node->outputs[0])
        node->placement.platform = qm_platform_of(dispatch, node);
    return decision->kind == QM_HALF ? qm_halve(node, err) : QM_OK;
}

/* *opset rises to what the conversions need. */
static qm_status emit_nodes(const qm_dispatch *dispatch, const qm_sites *sites,
                            qm_reconstruction *reconstruction, int64_t *opset, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    const size_t decided = graph->node_ids;
    QM_EACH_NODE (node, graph) {
        if (node->id >= decided)
            continue;
        if (!qm_decision_of(dispatch, node)->unit)
            QM_TRY(emit_float(dispatch, node, err));
        qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (!unit)
            continue;
        *opset = QM_MAX(*opset, opset_for(&unit->config));
        QM_TRY(emit_unit(sites, unit, reconstruction, err));
    }
    return QM_OK;
}

qm_status qm_emit(const qm_dispatch *dispatch, const qm_sites *sites, const qm_calibration *samples,
                  qm_error *err)
{
    qm_graph *graph = dispatch->graph;
    qm_module *module = graph->module;
    qm_reconstruction reconstruction = {0};
    int64_t opset = 0;
    qm_status status =
        samples ? qm_reconstruction_open(&reconstruction, dispatch, samples, err) : QM_OK;
    if (status == QM_OK)
        status = emit_nodes(dispatch, sites, samples ? &reconstruction : NULL, &opset, err);
    qm_reconstruction_close(&reconstruction);
    QM_TRY(status);
    qm_graph_sweep(graph);
    QM_TRY(qm_module_status(module, err));
    QM_TRY(qm_raise_opset(module, opset, err));
    QM_TRY(qm_ops_bind(module, err));
    qm_guard_floats(graph);
    QM_TRY(qm_module_status(module, err));
    return qm_ops_bind(module, err);
}
