/* The policies. Convolutions and matrix products are where quantization pays, so they are always
 * taken. Any other operator only adds error, and is worth it where it saves a change of format. */
#include "quant/dispatch.h"

static bool computes(const qm_unit *unit)
{
    return unit->root->definition->weight_axis != NULL;
}

void qm_dispatch_demote(qm_dispatch *dispatch, const qm_unit *unit, const char *reason)
{
    for (size_t i = 0; i < unit->node_count; i++)
        *qm_decision_of(dispatch, unit->nodes[i]) = (qm_decision){QM_FLOAT, NULL, reason};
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
        for (size_t i = 0; unit && unit->config.input.dtype != QM_FLOAT32 && i < unit->input_count;
             i++)
            if (unit->inputs[i] == use)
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
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && !computes(unit) && !has_quantized_inputs(dispatch, unit))
            qm_dispatch_demote(dispatch, unit, "an input comes in float");
    }
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && !computes(unit) && !feeds_quantized(dispatch, node))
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
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && !below[node->id])
            qm_dispatch_demote(dispatch, unit, "no convolution or matrix product comes before it");
    }
    return QM_OK;
}

/* Under any policy. A mask is a huge negative number that leaves no codes for the scores. */
static void keep_masks_in_float(qm_dispatch *dispatch)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_node *producer =
            qm_node_is(node, "Softmax") ? qm_node_input(node, 0)->producer : NULL;
        const qm_unit *unit =
            qm_node_is(producer, "Add") ? qm_unit_ending_in(dispatch, producer) : NULL;
        if (!unit || computes(unit))
            continue;
        for (size_t i = 0; i < unit->input_count; i++) {
            const qm_node *source = unit->inputs[i]->value->producer;
            const qm_unit *before = source ? qm_unit_ending_in(dispatch, source) : NULL;
            if (before && !computes(before))
                qm_dispatch_demote(dispatch, before, "it may make a mask for a Softmax");
        }
        qm_dispatch_demote(dispatch, unit, "it may add a mask for a Softmax");
    }
}

qm_status qm_dispatch_run(qm_dispatch *dispatch, qm_error *err)
{
    dispatch->decisions = QM_NEW(&dispatch->arena, qm_decision, dispatch->graph->node_ids);
    if (!dispatch->decisions)
        return QM_NOMEM(err);
    QM_TRY(qm_mark_shape_or_index(dispatch, err));
    QM_TRY(qm_form_units(dispatch, err));
    keep_masks_in_float(dispatch);
    if (dispatch->policy == QM_POLICY_AGGRESSIVE)
        QM_TRY(keep_head_in_float(dispatch, err));
    qm_dispatch_prune(dispatch);
    return QM_OK;
}

static const char *platform_of(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    if (decision->kind == QM_SHAPE_OR_INDEX)
        return "shape_or_index";
    if (decision->kind == QM_CONVERSION)
        return dispatch->target->info.name;
    return decision->unit ? decision->unit->placement.platform : "fp32";
}

qm_node_report *qm_describe_node(const qm_dispatch *dispatch, const qm_node *node, qm_arena *arena)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    const qm_unit *unit = decision->unit;
    qm_node_report *report = QM_NEW(arena, qm_node_report, 1);
    if (!report)
        return NULL;
    *report = (qm_node_report){
        .name = qm_arena_string(arena, qm_node_label(node)),
        .op = qm_arena_string(arena, node->op),
        .platform = qm_arena_string(arena, platform_of(dispatch, node)),
        .group = qm_arena_string(arena, unit ? qm_node_label(unit->root) : ""),
        .reason = qm_arena_printf(arena, "%s%s", unit ? "it matches " : "", decision->reason),
        .kernel = ""};
    return report->name && report->op && report->platform && report->group && report->reason
               ? report
               : NULL;
}
