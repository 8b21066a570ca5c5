/* The policies. Convolutions and matrix products are where quantization pays, so they are always
 * taken. Any other operator only adds error, and is worth it where it saves a change of format. */
#include "quant/units.h"

static bool computes(const qm_unit *unit)
{
    return unit->root->definition->weight_axis != NULL;
}

/* The unit that ends in this node, if a policy may leave it in float. What the user placed or
 * matched is meant as it stands. */
static const qm_unit *optional_unit(const qm_dispatch *dispatch, const qm_node *node)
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
        const qm_unit *unit = optional_unit(dispatch, node);
        if (unit && !has_quantized_inputs(dispatch, unit))
            qm_dispatch_demote(dispatch, unit, "an input comes in float");
    }
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        const qm_unit *unit = optional_unit(dispatch, node);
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
        const qm_unit *unit = optional_unit(dispatch, node);
        if (unit && !below[node->id])
            qm_dispatch_demote(dispatch, unit, "no convolution or matrix product comes before it");
    }
    return QM_OK;
}

static bool exponentiates(const qm_node *node)
{
    return qm_node_is(node, "Softmax") || qm_node_is(node, "LogSoftmax") || qm_node_is(node, "Exp");
}

/* Whether the result is exponentiated, perhaps after it is moved, or its maximum is taken off.
 * `scores` has the answers for later nodes. */
static bool makes_scores(const qm_node *node, const bool *scores)
{
    if (!node->outputs[0])
        return false;
    QM_EACH_USE (use, node->outputs[0]) {
        const qm_node *reader = use->node;
        const bool passes = qm_moves_elements(reader) || qm_node_is(reader, "Sub") ||
                            (qm_node_is(node, "Where") && qm_node_is(reader, "Add"));
        if (exponentiates(reader) || (passes && scores[reader->id]))
            return true;
    }
    return false;
}

static bool may_hold_mask(const qm_node *node)
{
    return qm_node_is(node, "Add") || qm_node_is(node, "Sub") || qm_node_is(node, "Where") ||
           qm_moves_elements(node);
}

static bool serves_only(const qm_node *node, const bool *readers)
{
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        QM_EACH_USE (use, node->outputs[i])
            if (!readers[use->node->id])
                return false;
        if (node->outputs[i]->is_output)
            return false;
    }
    return true;
}

static bool has_constant_mask(const qm_node *node)
{
    return qm_node_is(node, "Pad")
               ? qm_is_mask(qm_node_input(node, 2))
               : qm_node_is(node, "Add") &&
                     (qm_is_mask(qm_node_input(node, 0)) || qm_is_mask(qm_node_input(node, 1)));
}

/* Under any policy. A mask is a huge negative number that leaves no codes for the scores. */
static qm_status keep_masks_in_float(qm_dispatch *dispatch, qm_error *err)
{
    bool *masks = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    bool *scores = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    if (!masks || !scores)
        return QM_NOMEM(err);
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        const qm_unit *owner = qm_decision_of(dispatch, node)->unit;
        const bool in_layer = node->definition->weight_axis || (owner && owner->has_weights);
        scores[node->id] = makes_scores(node, scores);
        masks[node->id] =
            !in_layer && ((scores[node->id] && may_hold_mask(node)) || serves_only(node, masks));
        const qm_unit *unit = optional_unit(dispatch, node);
        if (unit && masks[node->id])
            qm_dispatch_demote(dispatch, unit, "it may make or add a mask for a Softmax");
        else if (unit && has_constant_mask(unit->root))
            qm_dispatch_demote(dispatch, unit, "its constant looks like a mask");
    }
    return QM_OK;
}

/* What a node's results have been through. */
typedef struct {
    bool layer;         /* a quantized one */
    const qm_node *gap; /* the first float node after that, unless the recipe placed it */
} history;

static history history_before(const qm_node *node, const history *histories)
{
    history before = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        if (operand && operand->producer) {
            before.layer |= histories[operand->producer->id].layer;
            before.gap = before.gap ? before.gap : histories[operand->producer->id].gap;
        }
    }
    return before;
}

/* A device that is matched forward runs one part of the model. The host does what comes before, and
 * all from the first node on that the device lacks. */
static qm_status stop_at_gaps(qm_dispatch *dispatch, qm_error *err)
{
    history *histories = QM_NEW(&dispatch->arena, history, dispatch->graph->node_ids);
    if (!histories)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_decision *decision = qm_decision_of(dispatch, node);
        if (decision->kind == QM_SHAPE_OR_INDEX)
            continue;
        history *own = &histories[node->id];
        *own = history_before(node, histories);
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && own->gap && unit->setting.target->forward) {
            const char *reason = qm_arena_printf(
                &dispatch->arena, "it comes after '%s' (%s), which the device cannot run",
                qm_node_label(own->gap), own->gap->op);
            if (!reason)
                return QM_NOMEM(err);
            qm_dispatch_demote(dispatch, unit, reason);
        } else if (unit) {
            own->layer |= unit->has_weights;
        } else if (decision->kind == QM_FLOAT && own->layer && !own->gap &&
                   !decision->setting.placed_at) {
            own->gap = node;
        }
    }
    return QM_OK;
}

qm_status qm_apply_policy(qm_dispatch *dispatch, qm_error *err)
{
    QM_TRY(keep_masks_in_float(dispatch, err));
    if (dispatch->policy == QM_POLICY_AGGRESSIVE)
        QM_TRY(keep_head_in_float(dispatch, err));
    qm_dispatch_prune(dispatch);
    return stop_at_gaps(dispatch, err);
}
