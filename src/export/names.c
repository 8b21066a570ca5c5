#include "export/names.h"

#include <jansson.h>

#include "graph/edit.h"

/* ncnn reads 255 bytes, and names gain suffixes. */
enum { LONGEST_WORD = 200 };

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

const char *qm_fitting_name(qm_module *module, const char *name, const qm_name_rule *rule)
{
    const bool ascii = rule->words || !is_utf8(name);
    const size_t length = QM_MIN(strlen(name), rule->words ? LONGEST_WORD : SIZE_MAX);
    char *fitting = qm_module_alloc(module, length + 1, 1);
    if (!fitting)
        return name;
    for (size_t i = 0; i < length; i++) {
        const unsigned char letter = (unsigned char)name[i];
        const bool refused = (ascii && letter > '~') || (rule->words && letter <= ' ') ||
                             (rule->forbidden && strchr(rule->forbidden, letter));
        fitting[i] = (char)(refused ? '_' : letter);
    }
    return qm_same(fitting, name) ? name : fitting;
}

void qm_set_name(qm_value *value, const char *name)
{
    qm_module *module = value->graph->module;
    value->name = name;
    module->out_of_memory |= !qm_map_put(&module->names, name, value);
}

void qm_fit_tensor_names(qm_graph *graph, const qm_name_rule *rule)
{
    for (qm_value *value = graph->values; value; value = value->next) {
        const char *name = qm_fitting_name(graph->module, value->name, rule);
        if (name == value->name)
            continue;
        value->name = name;
        qm_value_rename(value, ""); /* which adds a number if that name is taken */
    }
}

/* NULL if there is no memory. */
static const char *fitting_label(const qm_node *node, const qm_name_rule *rule, const qm_map *taken)
{
    qm_module *module = node->graph->module;
    char *stem =
        qm_arena_string(&module->arena, qm_fitting_name(module, qm_node_label(node), rule));
    for (char *at; stem && rule->reserved && (at = strstr(stem, rule->reserved));)
        *at = '-';
    const char *name = stem;
    while (name && qm_map_get(taken, name))
        name = qm_arena_printf(&module->arena, "%s_%zu", stem, ++module->renames);
    return name;
}

void qm_fit_node_names(qm_graph *graph, const qm_name_rule *rule)
{
    qm_map taken = {0};
    QM_EACH_NODE (node, graph) {
        const char *name = fitting_label(node, rule, &taken);
        if (name && qm_map_put(&taken, name, node))
            node->name = name;
        else
            graph->module->out_of_memory = true;
    }
    qm_map_free(&taken);
}
