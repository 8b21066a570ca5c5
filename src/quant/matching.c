/* Matches patterns, from the last node to the first unless the target says otherwise. The custom
 * ones get a walk of their own, since a target's longer pattern would else take their nodes before
 * the walk reached them. */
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

/* Tries a group that ends in *last and has `member` in it. */
static qm_status try_offer(qm_dispatch *dispatch, const qm_offer *offer, const qm_node *member,
                           qm_node **last, qm_error *err)
{
    qm_node *nodes[QM_MAX_TERMS];
    const size_t count = qm_match_group(offer, *last, nodes);
    if (!qm_unit_contains(&(qm_unit){nodes, .node_count = count}, member) ||
        !are_available(dispatch, nodes, count))
        return QM_OK;
    qm_unit draft = qm_unit_draft(offer, nodes, count, &qm_decision_of(dispatch, *last)->setting);
    draft.setting = common_setting(dispatch, &draft);
    if (offer->build)
        return qm_run_builder(dispatch, &draft, last, err);
    const char *problem = qm_unit_check(&draft);
    if (problem && draft.root == *last && offer->when != QM_WHEN_AT_INPUT)
        qm_decision_of(dispatch, *last)->reason = problem;
    return problem ? QM_OK : qm_unit_keep(dispatch, &draft, err);
}

/* If a builder replaces the node, *node becomes the one in its place. */
static qm_status try_offers(qm_dispatch *dispatch, const qm_offers *offers, qm_node **node,
                            qm_error *err)
{
    for (size_t i = 0; i < offers->count && qm_decision_of(dispatch, *node)->kind == QM_UNSPECIFIED;
         i++)
        QM_TRY(try_offer(dispatch, &offers->items[i], *node, node, err));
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

/* Tries the groups that start in this node. The first in the list wins, whatever its length. */
static qm_status try_offers_from(qm_dispatch *dispatch, const qm_offers *offers, qm_node *first,
                                 qm_error *err)
{
    for (const qm_offer *offer = offers->items; offer < offers->items + offers->count; offer++) {
        qm_node *last = first;
        for (size_t length = 0; last && length < offer->pattern.count; length++) {
            QM_TRY(try_offer(dispatch, offer, first, &last, err));
            if (qm_decision_of(dispatch, first)->kind != QM_UNSPECIFIED)
                return QM_OK;
            last = last->outputs[0] ? qm_value_sole_reader(last->outputs[0]) : NULL;
        }
    }
    return QM_OK;
}

static qm_status match_target(qm_dispatch *dispatch, qm_node *node, bool forward, qm_error *err)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    const qm_target *target = decision->setting.target;
    if (decision->kind != QM_UNSPECIFIED || target->forward != forward)
        return QM_OK;
    QM_TRY(forward ? try_offers_from(dispatch, &target->offers, node, err)
                   : try_offers(dispatch, &target->offers, &node, err));
    if (decision->kind == QM_UNSPECIFIED)
        qm_decide(dispatch, node, QM_FLOAT,
                  decision->reason ? decision->reason : why_no_pattern(node));
    return QM_OK;
}

qm_status qm_form_units(qm_dispatch *dispatch, qm_error *err)
{
    QM_TRY(match_custom_patterns(dispatch, err));
    QM_EACH_NODE (node, dispatch->graph)
        QM_TRY(match_target(dispatch, node, true, err));
    QM_EACH_NODE_REVERSED (node, dispatch->graph)
        QM_TRY(match_target(dispatch, node, false, err));
    return QM_OK;
}
