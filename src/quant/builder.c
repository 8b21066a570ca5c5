#include "quant/builder.h"

static qm_status set_part(qm_config *config, qm_part part, const qm_number_format *given,
                          qm_error *err)
{
    const qm_dtype dtype = given->dtype == QM_UNDEFINED ? QM_FLOAT32 : given->dtype;
    if (dtype != QM_FLOAT32 && dtype != QM_UINT8 && dtype != QM_INT8 && dtype != QM_INT32)
        return QM_FAIL(err, QM_ERR_FORMAT, "the type is not uint8, int8, int32 or float32");
    qm_format format = qm_format_of(dtype);
    format.symmetric = given->symmetric;
    format.per_channel = given->per_channel;
    format.safe_pairs = given->safe_pairs;
    if (given->min || given->max)
        QM_TRY(qm_format_limit(&format, given->min, given->max, err));
    return qm_config_set(config, part, &format, err);
}

/* A plan says for one match what an entry of a target says for all. */
static qm_status make_offer(qm_group *group, const qm_group_plan *plan, qm_offer **out,
                            qm_error *err)
{
    qm_arena *arena = &group->dispatch->arena;
    const qm_offer *registered = group->match->offer;
    qm_offer *offer = *out = QM_NEW(arena, qm_offer, 1);
    qm_config *config = QM_NEW(arena, qm_config, 1);
    const char *name = plan->name ? qm_arena_string(arena, plan->name) : registered->name;
    const char *root = plan->root ? qm_arena_string(arena, plan->root) : NULL;
    if (!offer || !config || !name || (plan->root && !root))
        return QM_NOMEM(err);
    *offer = (qm_offer){.name = name,
                        .origin = registered->origin,
                        .root = root,
                        .configs = config,
                        .config_count = 1,
                        .output = plan->shared_output ? QM_OUTPUT_SHARED : QM_OUTPUT_OWN,
                        .shared_inputs = plan->shared_output,
                        .float_side_inputs = plan->float_side_inputs};
    const qm_number_format *const parts[] = {plan->input, plan->output, plan->weight, plan->bias};
    for (qm_part part = 0; part < QM_PARTS; part++)
        QM_TRY_AT(set_part(config, part, parts[part], err), err, "%s", qm_part_names[part]);
    if (plan->shared_output && !qm_format_meet(&config->input, &config->output, NULL))
        return QM_FAIL(err, QM_ERR_FORMAT, "a shared output needs the format of the input");
    return QM_OK;
}

static qm_status follow_plan(qm_group *group, const qm_group_plan *plan, qm_error *err)
{
    const qm_unit *match = group->match;
    if (group->last)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the group is accepted twice");
    qm_offer *offer;
    QM_TRY(make_offer(group, plan, &offer, err));
    const size_t count = plan->node_count ? plan->node_count : match->node_count;
    qm_node **nodes = plan->node_count ? QM_NEW(&group->arena, qm_node *, count) : match->nodes;
    if (!nodes)
        return QM_NOMEM(err);
    if (plan->node_count) {
        QM_TRY_AT(qm_replace_match(match, plan, nodes, err), err, "the replacement");
        QM_TRY(qm_dispatch_reserve(group->dispatch, err));
    }
    const qm_unit draft = qm_unit_draft(offer, nodes, count, &match->setting);
    if (offer->root && !qm_node_is(draft.root, offer->root))
        return QM_FAIL(err, QM_ERR_FORMAT, "the group has no '%s' to be its root", offer->root);
    const char *problem = qm_unit_check(&draft);
    if (problem)
        return QM_FAIL(err, QM_ERR_FORMAT, "the group cannot be quantized: %s", problem);
    group->last = draft.last;
    return qm_unit_keep(group->dispatch, &draft, err);
}

qm_status qm_group_take(qm_group *group, const qm_group_plan *plan, qm_error *err)
{
    if (group->failure == QM_OK)
        group->failure = follow_plan(group, plan, &group->message);
    if (group->failure != QM_OK && err)
        *err = group->message;
    return group->failure;
}

static qm_status call(qm_group *group, qm_error *err)
{
    const qm_unit *match = group->match;
    group->nodes = QM_NEW(&group->arena, const qm_node_info *, match->node_count);
    if (!group->nodes)
        return QM_NOMEM(err);
    for (size_t i = 0; i < match->node_count; i++)
        if (!(group->nodes[i] = qm_show_node(group, match->nodes[i])))
            return QM_NOMEM(err);
    /* A builder can count on somewhere to write, even if our caller wants no message. */
    qm_error own = {"it failed"};
    const qm_status status = match->offer->build(match->offer->user, group, &own);
    if (group->failure != QM_OK)
        return QM_FAIL(err, group->failure, "%s", group->message.message);
    return status == QM_OK ? QM_OK : QM_FAIL(err, status, "%s", own.message);
}

qm_status qm_run_builder(qm_dispatch *dispatch, const qm_unit *match, qm_node **last, qm_error *err)
{
    if (match->last->outputs[0]->tensor.dtype != QM_FLOAT32)
        return QM_OK;
    const char *label = qm_node_label(match->last);
    qm_group group = {.dispatch = dispatch, .match = match};
    const qm_status status = call(&group, err);
    qm_map_free(&group.shown);
    qm_arena_free(&group.arena);
    if (group.last)
        *last = group.last;
    if (status != QM_OK)
        qm_error_locate(err, "%s: node '%s': the builder for '%s'", dispatch->graph->module->path,
                        label, match->offer->name);
    return status;
}
