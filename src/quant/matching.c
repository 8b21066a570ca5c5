/* Matches patterns, from the last node to the first. The custom ones get a walk of their own, since
 * a target's longer pattern would else take their nodes before the walk reached them. */
#include "quant/builder.h"

static bool can_fuse(const qm_setting *a, const qm_setting *b)
{
    return qm_target_equal(a->target, b->target) && a->activation_bits == b->activation_bits &&
           a->observer == b->observer;
}

static bool are_available(const qm_dispatch *dispatch, qm_node *const *nodes, size_t count)
{
    const qm_setting *first = &qm_decision_of(dispatch, nodes[0])->setting;
    for (size_t i = 0; i < count; i++) {
        const qm_decision *decision = qm_decision_of(dispatch, nodes[i]);
        if (decision->kind != QM_UNSPECIFIED || !can_fuse(first, &decision->setting))
            return false;
    }
    return true;
}

/* The root's, whose weights count. The unit is placed if any of its nodes is. */
static qm_setting common_setting(const qm_dispatch *dispatch, const qm_unit *unit)
{
    qm_setting setting = qm_decision_of(dispatch, unit->root)->setting;
    for (size_t i = 0; !setting.placed_at && i < unit->node_count; i++)
        setting.placed_at = qm_decision_of(dispatch, unit->nodes[i])->setting.placed_at;
    return setting;
}

static qm_status try_offer(qm_dispatch *dispatch, const qm_offer *offer, qm_node **last,
                           qm_error *err)
{
    qm_match match;
    if (!qm_pattern_match(&offer->pattern, *last, &match))
        return QM_OK;
    qm_node *nodes[QM_MAX_TERMS] = {*last};
    size_t count = 1;
    for (size_t i = 1; i < offer->pattern.count; i++)
        if (match.nodes[i])
            nodes[count++] = match.nodes[i];
    if (!are_available(dispatch, nodes, count))
        return QM_OK;
    qm_unit draft = qm_unit_draft(offer, nodes, count, &qm_decision_of(dispatch, *last)->setting);
    draft.setting = common_setting(dispatch, &draft);
    if (offer->build)
        return qm_run_builder(dispatch, &draft, last, err);
    const char *problem = qm_unit_check(&draft);
    if (problem && draft.root == *last)
        qm_decision_of(dispatch, *last)->reason = problem;
    return problem ? QM_OK : qm_unit_keep(dispatch, &draft, err);
}

/* If a builder replaces the node, *node becomes the one in its place. */
static qm_status try_offers(qm_dispatch *dispatch, const qm_offers *offers, qm_node **node,
                            qm_error *err)
{
    for (size_t i = 0; i < offers->count && qm_decision_of(dispatch, *node)->kind == QM_UNSPECIFIED;
         i++)
        QM_TRY(try_offer(dispatch, &offers->items[i], node, err));
    return QM_OK;
}

static qm_status match_custom_patterns(qm_dispatch *dispatch, qm_error *err)
{
    const size_t node_ids = dispatch->graph->node_ids;
    for (qm_node *node = dispatch->graph->last; node; node = node->previous) {
        if (dispatch->scope)
            QM_TRY(try_offers(dispatch, &dispatch->scope->offers, &node, err));
        if (dispatch->recipe)
            QM_TRY(try_offers(dispatch, &dispatch->recipe->offers, &node, err));
    }
    /* A replacement need not read all that its match did. */
    if (dispatch->graph->node_ids != node_ids)
        qm_graph_sweep(dispatch->graph);
    return QM_OK;
}

static const char *why_no_pattern(const qm_node *node)
{
    if (node->definition->weight_axis && !qm_stored_tensor(qm_node_input(node, 1)))
        return "its weights are not constant";
    return qm_has_subgraph(node) ? "subgraphs are not quantized"
                                 : "the target has no pattern for it";
}

qm_status qm_form_units(qm_dispatch *dispatch, qm_error *err)
{
    QM_TRY(match_custom_patterns(dispatch, err));
    for (qm_node *node = dispatch->graph->last; node; node = node->previous) {
        const qm_decision *decision = qm_decision_of(dispatch, node);
        if (decision->kind == QM_UNSPECIFIED)
            QM_TRY(try_offers(dispatch, &decision->setting.target->offers, &node, err));
        if (decision->kind == QM_UNSPECIFIED)
            qm_decide(dispatch, node, QM_FLOAT,
                      decision->reason ? decision->reason : why_no_pattern(node));
    }
    return QM_OK;
}
