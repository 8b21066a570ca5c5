/* The graph as a builder sees it: plain structs, made as it asks for them. */
#include "quant/builder.h"

#include "ops/custom.h"

static bool remember(qm_group *group, qm_value *value)
{
    return !value || qm_map_put(&group->shown, value->name, value);
}

const qm_node_info *qm_show_node(qm_group *group, const qm_node *node)
{
    bool complete = true;
    for (size_t i = 0; i < node->input_count; i++)
        complete &= remember(group, qm_node_input(node, i));
    for (size_t i = 0; i < node->output_count; i++)
        complete &= remember(group, node->outputs[i]);
    return complete ? qm_node_info_of(node, &group->arena) : NULL;
}

const qm_value_info *qm_show_value(qm_group *group, const qm_value *value)
{
    qm_value_info *info = QM_NEW(&group->arena, qm_value_info, 1);
    const qm_node_info **readers = QM_NEW(&group->arena, const qm_node_info *, value->use_count);
    if (!info || !readers)
        return NULL;
    *info = (qm_value_info){value->tensor, .readers = readers, .is_output = value->is_output};
    if (value->producer && !(info->producer = qm_show_node(group, value->producer)))
        return NULL;
    QM_EACH_USE (use, value)
        if (!(readers[info->reader_count++] = qm_show_node(group, use->node)))
            return NULL;
    return info;
}
