#include "quant/dispatch.h"

#include "quant/halves.h"

void qm_dispatch_demote(qm_dispatch *dispatch, const qm_unit *unit, const char *reason)
{
    for (size_t i = 0; i < unit->node_count; i++)
        qm_decide(dispatch, unit->nodes[i], QM_FLOAT, reason);
}

qm_status qm_dispatch_reserve(qm_dispatch *dispatch, qm_error *err)
{
    const size_t needed = dispatch->graph->node_ids, had = dispatch->capacity;
    if (dispatch->decisions && needed <= had)
        return QM_OK;
    qm_decision *decisions = QM_NEW(&dispatch->arena, qm_decision, needed + had);
    if (!decisions)
        return QM_NOMEM(err);
    if (dispatch->decisions)
        memcpy(decisions, dispatch->decisions, had * sizeof *decisions);
    dispatch->decisions = decisions;
    dispatch->capacity = needed + had;
    return QM_OK;
}

qm_status qm_dispatch_adopt(qm_dispatch *dispatch, qm_node *node, const char *reason, qm_error *err)
{
    QM_TRY(qm_module_status(dispatch->graph->module, err));
    QM_TRY(qm_dispatch_reserve(dispatch, err));
    qm_decide(dispatch, node, QM_FLOAT, reason);
    return qm_node_bind(node, err);
}

/* Shapes and indices are decided by now, so that no glob can reach them. */
static void place_off_target(qm_dispatch *dispatch)
{
    static const char asked[] = "the recipe asks for it";
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_decision *decision = qm_decision_of(dispatch, node);
        const qm_platform platform = decision->setting.platform;
        if (decision->kind != QM_UNSPECIFIED || platform == QM_ON_TARGET)
            continue;
        if (platform != QM_ON_FP16)
            qm_decide(dispatch, node, platform == QM_ON_FP32 ? QM_FLOAT : QM_SHAPE_OR_INDEX, asked);
        else if (qm_can_halve(node))
            qm_decide(dispatch, node, QM_HALF, asked);
        else
            qm_decide(dispatch, node, QM_FLOAT, "it has no float16 form");
    }
}

qm_status qm_dispatch_run(qm_dispatch *dispatch, qm_error *err)
{
    QM_TRY(qm_dispatch_reserve(dispatch, err));
    QM_TRY(qm_mark_shape_or_index(dispatch, err));
    QM_TRY(qm_apply_overrides(dispatch, err));
    place_off_target(dispatch);
    QM_TRY(qm_form_units(dispatch, err));
    return qm_apply_policy(dispatch, err);
}

const char *qm_platform_of(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    if (decision->unit)
        return decision->unit->placement.platform;
    if (decision->kind == QM_CONVERSION)
        return dispatch->target->info.name;
    if (decision->kind == QM_SHAPE_OR_INDEX)
        return qm_platform_names[QM_ON_SHAPE_OR_INDEX];
    return qm_platform_names[decision->kind == QM_HALF ? QM_ON_FP16 : QM_ON_FP32];
}

static const char *explain(const qm_decision *decision, qm_arena *arena)
{
    const qm_unit *unit = decision->unit;
    const qm_setting *setting = unit ? &unit->setting : &decision->setting;
    const char *text = qm_arena_printf(arena, "%s%s", unit ? "it matches " : "", decision->reason);
    if (text && unit && unit->offer->origin)
        text = qm_arena_printf(arena, "%s, from %s", text, unit->offer->origin);
    if (text && setting->placed_at)
        text = qm_arena_printf(arena, "%s; platform from %s", text, setting->placed_at);
    if (text && unit && setting->tuned_at)
        text = qm_arena_printf(arena, "%s; settings from %s", text, setting->tuned_at);
    return text;
}

qm_node_report *qm_describe_node(const qm_dispatch *dispatch, const qm_node *node, qm_arena *arena)
{
    const qm_decision *decision = qm_decision_of(dispatch, node);
    const qm_unit *unit = decision->unit;
    qm_node_report *report = QM_NEW(arena, qm_node_report, 1);
    if (!report)
        return NULL;
    *report = (qm_node_report){.name = qm_arena_string(arena, qm_node_label(node)),
                               .op = qm_arena_string(arena, node->op),
                               .platform = qm_arena_string(arena, qm_platform_of(dispatch, node)),
                               .group = qm_arena_string(arena, unit ? unit->group : ""),
                               .reason = explain(decision, arena),
                               .kernel = ""};
    return report->name && report->op && report->platform && report->group && report->reason
               ? report
               : NULL;
}
