/* The policies. Convolutions and matrix products are where quantization pays, so they are always
 * taken. Any other operator only adds error, and is worth it where it saves a change of format. */
#include "quant/policy.h"

#include "quant/units.h"

static bool computes(const qm_unit *unit)
{
    return unit->root->definition->weight_axis != NULL;
}

const qm_unit *qm_optional_unit(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_unit *unit = qm_unit_ending_in(dispatch, node);
    return unit && !computes(unit) && !unit->setting.placed_at && !unit->offer->origin ? unit
                                                                                       : NULL;
}

static bool comes_as_codes(const qm_dispatch *dispatch, const qm_value *value)
{
    const qm_decision *decision =
        value->producer ? qm_decision_of(dispatch, value->producer) : NULL;
    return decision && (decision->kind == QM_CONVERSION ||
                        (decision->unit && decision->unit->config.output.dtype != QM_FLOAT32));
}

static bool has_quantized_inputs(const qm_dispatch *dispatch, const qm_unit *unit)
{
    for (size_t i = 0; i < unit->input_count; i++) {
        const qm_value *input = unit->inputs[i]->value;
        if (!qm_value_constant(input) && !comes_as_codes(dispatch, input))
            return false;
    }
    return true;
}

bool qm_has_quantized_reader(const qm_dispatch *dispatch, const qm_value *value)
{
    QM_EACH_USE (use, value) {
        const qm_decision *decision = qm_decision_of(dispatch, use->node);
        const qm_unit *unit = decision->unit;
        if (decision->kind == QM_CONVERSION)
            return true;
        if (unit && unit->config.input.dtype != QM_FLOAT32 &&
            qm_use_index(use) < use->node->input_count && qm_takes_input_format(unit, use))
            return true;
    }
    return false;
}

static bool feeds_quantized(const qm_dispatch *dispatch, const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && qm_has_quantized_reader(dispatch, node->outputs[i]))
            return true;
    return false;
}

void qm_dispatch_prune(qm_dispatch *dispatch)
{
    if (dispatch->policy != QM_POLICY_CONSERVATIVE)
        return;
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && !has_quantized_inputs(dispatch, unit))
            qm_dispatch_demote(dispatch, unit, "an input comes in float");
    }
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && !feeds_quantized(dispatch, node))
            qm_dispatch_demote(dispatch, unit, "nothing quantized reads its result");
    }
}

static qm_status keep_head_in_float(qm_dispatch *dispatch, qm_error *err)
{
    bool *below = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    if (!below)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph) {
        below[node->id] = node->definition->weight_axis != NULL;
        for (size_t i = 0; i < node->operand_count; i++) {
            const qm_value *operand = node->operands[i].value;
            below[node->id] |= operand && operand->producer && below[operand->producer->id];
        }
        below[node->id] &= qm_decision_of(dispatch, node)->kind != QM_SHAPE_OR_INDEX;
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && !below[node->id])
            qm_dispatch_demote(dispatch, unit, "no convolution or matrix product comes before it");
    }
    return QM_OK;
}

/* Sets of nodes that pass codes to each other, by node id. Each points toward its set's head. */
static size_t head_of(size_t *parents, size_t id)
{
    while (parents[id] != id)
        id = parents[id] = parents[parents[id]];
    return id;
}

static void join_to_inputs(const qm_dispatch *dispatch, const qm_unit *unit, size_t *parents)
{
    for (size_t i = 0; i < unit->input_count; i++) {
        const qm_value *input = unit->inputs[i]->value;
        if (!qm_value_constant(input) && comes_as_codes(dispatch, input))
            parents[head_of(parents, input->producer->id)] = head_of(parents, unit->last->id);
    }
}

static qm_status keep_islands_in_float(qm_dispatch *dispatch, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    size_t *parents = QM_NEW(&dispatch->arena, size_t, graph->node_ids);
    bool *has_layer = QM_NEW(&dispatch->arena, bool, graph->node_ids), any = false;
    if (!parents || !has_layer)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph) {
        parents[node->id] = node->id;
        if (qm_unit_ending_in(dispatch, node))
            join_to_inputs(dispatch, qm_unit_ending_in(dispatch, node), parents);
    }
    QM_EACH_NODE (node, graph) {
        if (qm_unit_ending_in(dispatch, node) && !qm_optional_unit(dispatch, node))
            has_layer[head_of(parents, node->id)] = true;
        any |= node->definition->weight_axis != NULL;
    }
    QM_EACH_NODE (node, graph) {
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (any && unit && !has_layer[head_of(parents, node->id)])
            qm_dispatch_demote(dispatch, unit,
                               "no codes join it to a convolution or matrix product");
    }
    return QM_OK;
}

qm_status qm_apply_policy(qm_dispatch *dispatch, qm_error *err)
{
    QM_TRY(qm_keep_masks_in_float(dispatch, err));
    if (dispatch->policy == QM_POLICY_AGGRESSIVE)
        QM_TRY(keep_head_in_float(dispatch, err));
    if (dispatch->policy == QM_POLICY_CONNECTED)
        QM_TRY(keep_islands_in_float(dispatch, err));
    qm_dispatch_prune(dispatch);
    return qm_stop_at_gaps(dispatch, err);
}
