/* Under any policy, masks stay float. A mask is a huge negative number that leaves no codes for the
 * scores. */
#include "quant/policy.h"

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

qm_status qm_keep_masks_in_float(qm_dispatch *dispatch, qm_error *err)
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
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && masks[node->id])
            qm_dispatch_demote(dispatch, unit, "it may make or add a mask for a Softmax");
        else if (unit && has_constant_mask(unit->root))
            qm_dispatch_demote(dispatch, unit, "its constant looks like a mask");
    }
    return QM_OK;
}
