#include <stdlib.h>

#include "graph/attr.h"
#include "graph/edit.h"

static void clone_graph(qm_graph *graph, const qm_graph *origin);

/* `twins` holds the new values by id. */
static qm_value *twin(qm_value *const *twins, const qm_value *value)
{
    return value ? twins[value->id] : NULL;
}

static qm_value *clone_value(qm_graph *graph, const qm_value *origin)
{
    qm_value *value = qm_graph_declare_value(graph, origin->name);
    if (!value)
        return NULL;
    value->id = origin->id;
    value->kind = origin->kind;
    value->tensor = origin->tensor;
    value->operand = origin->operand;
    value->declaration = origin->declaration;
    value->unknown_fields = origin->unknown_fields;
    return value;
}

static void clone_node(qm_graph *graph, const qm_node *origin, qm_value *const *twins)
{
    qm_node *node = qm_graph_insert_node(graph, NULL, origin->op, origin->output_count);
    if (!node)
        return;
    node->id = origin->id;
    node->name = origin->name;
    node->domain = origin->domain;
    node->placement = origin->placement;
    node->definition = origin->definition;
    node->unknown_fields = origin->unknown_fields;
    for (size_t i = 0; i < origin->input_count; i++)
        qm_node_set_input(node, i, twin(twins, origin->operands[i].value));
    for (size_t i = origin->input_count; i < origin->operand_count; i++)
        qm_node_add_capture(node, twin(twins, origin->operands[i].value));
    for (size_t i = 0; i < origin->output_count; i++)
        qm_node_set_output(node, i, twin(twins, origin->outputs[i]));
    for (const qm_attr *attr = origin->attrs; attr; attr = attr->next) {
        qm_attr copy = *attr;
        if (attr->graph && (copy.graph = qm_module_add_graph(graph->module, node)))
            clone_graph(copy.graph, attr->graph);
        qm_attr_set(node, &copy);
    }
}

static void clone_graph(qm_graph *graph, const qm_graph *origin)
{
    qm_value **twins = calloc(origin->value_ids + 1, sizeof *twins);
    if (!twins) {
        graph->module->out_of_memory = true;
        return;
    }
    for (const qm_value *value = origin->values; value; value = value->next)
        twins[value->id] = clone_value(graph, value);
    QM_EACH_NODE (node, origin)
        clone_node(graph, node, twins);
    for (size_t i = 0; i < origin->inputs.count; i++)
        qm_graph_add_input(graph, twin(twins, origin->inputs.items[i]));
    for (size_t i = 0; i < origin->outputs.count; i++)
        qm_graph_add_output(graph, twin(twins, origin->outputs.items[i]));
    free(twins);
    graph->name = origin->name;
    graph->value_ids = origin->value_ids;
    graph->node_ids = origin->node_ids;
    graph->unknown_fields = origin->unknown_fields;
}

qm_status qm_module_clone(qm_module *origin, qm_module **out, qm_error *err)
{
    QM_TRY(qm_module_create(origin->path, out, err));
    qm_module *module = *out;
    atomic_fetch_add(&origin->references, 1);
    module->origin = origin;
    module->ir_version = origin->ir_version;
    module->opset = origin->opset;
    module->other_opsets = origin->other_opsets;
    module->other_opset_count = origin->other_opset_count;
    module->properties = origin->properties;
    module->property_count = origin->property_count;
    module->unknown_fields = origin->unknown_fields;
    module->operators = origin->operators;
    clone_graph(module->graph, origin->graph);
    if (!module->out_of_memory)
        return QM_OK;
    qm_module_release(module);
    *out = NULL;
    return QM_NOMEM(err);
}
