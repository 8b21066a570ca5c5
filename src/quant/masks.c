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

static bool is_in_layer(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_unit *owner = qm_decision_of(dispatch, node)->unit;
    return node->definition->weight_axis || (owner && owner->has_weights);
}

/* A mask comes from an input or a constant, so what is made of layers' results alone holds none. */
static void find_results(const qm_dispatch *dispatch, bool *results)
{
    QM_EACH_NODE (node, dispatch->graph) {
        bool any = false, all = true;
        for (size_t i = 0; i < node->input_count; i++) {
            const qm_value *input = qm_node_input(node, i);
            if (!input || !qm_op_is_data_input(node->definition, i))
                continue;
            any = true;
            all &= input->producer && results[input->producer->id];
        }
        results[node->id] = is_in_layer(dispatch, node) || (any && all && !qm_has_subgraph(node));
    }
}

qm_status qm_keep_masks_in_float(qm_dispatch *dispatch, qm_error *err)
{
    bool *masks = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    bool *scores = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    bool *results = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    if (!masks || !scores || !results)
        return QM_NOMEM(err);
    find_results(dispatch, results);
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        scores[node->id] = makes_scores(node, scores);
        masks[node->id] = !results[node->id] &&
                          ((scores[node->id] && may_hold_mask(node)) || serves_only(node, masks));
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && masks[node->id])
            qm_dispatch_demote(dispatch, unit, "it may make or add a mask for a Softmax");
        else if (unit && has_constant_mask(unit->root))
            qm_dispatch_demote(dispatch, unit, "its constant looks like a mask");
    }
    return QM_OK;
}
