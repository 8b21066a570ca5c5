#include "onnx/metadata.h"

static const char version_key[] = "qmill.format";
static const char version[] = "1";
/* Followed by the name of the node's first output, since node names need not be unique. */
static const char node_key[] = "qmill.node:";

static qm_status read_setting(char *setting, qm_placement *placement, qm_error *err)
{
    char *value = strchr(setting, '=');
    if (!value)
        return QM_FAIL(err, QM_ERR_FORMAT, "'%s' is not of the form key=value", setting);
    *value++ = '\0';
    size_t key;
    QM_TRY(qm_choose(setting, qm_placement_keys, QM_PLACEMENT_KEYS, &key, err));
    return qm_placement_set(placement, key, value, err);
}

static qm_status read_placement(qm_module *module, const qm_property *property, qm_error *err)
{
    /* A node that another tool has since removed needs no placement. */
    const qm_value *output = qm_map_get(&module->names, property->key + strlen(node_key));
    if (!output || !output->producer)
        return QM_OK;
    char *text = qm_arena_string(&module->arena, property->value), *rest;
    if (!text)
        return QM_NOMEM(err);
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        QM_TRY(read_setting(word, &output->producer->placement, err));
    return QM_OK;
}

qm_status qm_metadata_read(qm_module *module, qm_error *err)
{
    const qm_property *all = module->properties;
    for (size_t i = 0; i < module->property_count; i++)
        if (qm_same(all[i].key, version_key) && !qm_same(all[i].value, version))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "written in format %s by a newer qmill; this one reads format %s",
                           all[i].value, version);

    qm_property *others = qm_module_alloc(module, module->property_count, sizeof *others);
    QM_TRY(qm_module_status(module, err));
    size_t count = 0;
    for (size_t i = 0; i < module->property_count; i++) {
        if (strncmp(all[i].key, node_key, strlen(node_key)) == 0)
            QM_TRY_AT(read_placement(module, &all[i], err), err, "metadata '%s'", all[i].key);
        else if (!qm_same(all[i].key, version_key))
            others[count++] = all[i];
    }
    module->properties = others;
    module->property_count = count;
    return QM_OK;
}

static const char *first_output_name(const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i]->name;
    return "";
}

const qm_property *qm_metadata_list(const qm_module *module, qm_arena *arena, size_t *count)
{
    qm_property *list =
        QM_NEW(arena, qm_property, module->property_count + 1 + module->graph->node_ids);
    if (!list)
        return NULL;
    for (*count = 0; *count < module->property_count; ++*count)
        list[*count] = module->properties[*count];
    QM_EACH_NODE (node, module->graph) {
        const qm_placement *placement = &node->placement;
        if (!placement->platform)
            continue;
        if (*count == module->property_count)
            list[(*count)++] = (qm_property){version_key, version};
        qm_property *entry = &list[(*count)++];
        entry->key = qm_arena_printf(arena, "%s%s", node_key, first_output_name(node));
        entry->value = qm_placement_text(placement, arena);
        if (!entry->key || !entry->value)
            return NULL;
    }
    return list;
}
