/* A device that is matched forward runs one part of the model. The host does what comes before, and
 * all from the first node on that the device lacks. */
#include "quant/policy.h"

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

qm_status qm_stop_at_gaps(qm_dispatch *dispatch, qm_error *err)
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
