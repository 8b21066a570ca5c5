#include "api/handles.h"
#include "quant/builder.h"

qm_status qm_pattern_scope_create(const qm_pattern_scope *outer, const qm_custom_pattern *patterns,
                                  size_t count, qm_pattern_scope **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    if (count > 0)
        QM_NEED(patterns, err);
    return qm_scope_open(outer, patterns, count, out, err);
}

const qm_node_info *qm_group_node(const qm_group *group, size_t index)
{
    return index < group->match->node_count ? group->nodes[index] : NULL;
}

qm_status qm_group_value(qm_group *group, const char *name, const qm_value_info **out,
                         qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(group, err);
    QM_NEED(name, err);
    const qm_value *value = qm_map_get(&group->shown, name);
    if (!value)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "no node that was shown has a value '%s'", name);
    *out = qm_show_value(group, value);
    return *out ? QM_OK : QM_NOMEM(err);
}

int64_t qm_group_opset(const qm_group *group)
{
    return group->dispatch->graph->module->opset;
}

/* The formats of the copy are `formats`, which start zeroed, and so as float. */
static qm_status read_plan(const qm_group_plan *theirs, qm_group_plan *ours,
                           qm_number_format formats[QM_PARTS], qm_error *err)
{
    QM_TRY(qm_read_options(ours, sizeof *ours, theirs, err));
    const qm_number_format **parts[QM_PARTS] = {&ours->input, &ours->output, &ours->weight,
                                                &ours->bias};
    for (qm_part part = 0; part < QM_PARTS; part++) {
        QM_TRY_AT(qm_read_options(&formats[part], sizeof *formats, *parts[part], err), err, "%s",
                  qm_part_names[part]);
        *parts[part] = &formats[part];
    }
    return QM_OK;
}

qm_status qm_group_accept(qm_group *group, const qm_group_plan *plan, qm_error *err)
{
    QM_NEED(group, err);
    qm_group_plan ours = {0};
    qm_number_format formats[QM_PARTS] = {0};
    if (group->failure == QM_OK)
        group->failure = read_plan(plan, &ours, formats, &group->message);
    return qm_group_take(group, &ours, err);
}
