/* The graph as a builder sees it: plain structs, made as it asks for them. */
#include "quant/builder.h"

static bool show_name(qm_group *group, qm_value *value, const char **name)
{
    *name = value ? value->name : "";
    return !value || qm_map_put(&group->shown, value->name, value);
}

static bool show_attributes(qm_group *group, const qm_node *node, qm_node_info *info)
{
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        info->attribute_count++;
    qm_attribute *next = QM_NEW(&group->arena, qm_attribute, info->attribute_count);
    info->attributes = next;
    for (const qm_attr *attr = node->attrs; next && attr; attr = attr->next) {
        const bool is_list = attr->type >= QM_ATTR_FLOATS;
        *next++ = (qm_attribute){attr->name,   is_list,    is_list ? attr->count : 1,
                                 attr->floats, attr->ints, attr->strings,
                                 attr->tensor};
    }
    return next != NULL;
}

const qm_node_info *qm_show_node(qm_group *group, const qm_node *node)
{
    qm_node_info *info = QM_NEW(&group->arena, qm_node_info, 1);
    const char **inputs = QM_NEW(&group->arena, const char *, node->input_count);
    const char **outputs = QM_NEW(&group->arena, const char *, node->output_count);
    if (!info || !inputs || !outputs)
        return NULL;
    *info = (qm_node_info){qm_node_label(node), node->op, inputs,
                           node->input_count,   outputs,  .output_count = node->output_count};
    bool complete = show_attributes(group, node, info);
    for (size_t i = 0; i < node->input_count; i++)
        complete &= show_name(group, qm_node_input(node, i), &inputs[i]);
    for (size_t i = 0; i < node->output_count; i++)
        complete &= show_name(group, node->outputs[i], &outputs[i]);
    return complete ? info : NULL;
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
