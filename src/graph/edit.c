#include "graph/edit.h"

#include <stdlib.h>

#include "graph/attr.h"

static void *give_up(qm_graph *graph)
{
    graph->module->out_of_memory = true;
    return NULL;
}

qm_value *qm_graph_declare_value(qm_graph *graph, const char *name)
{
    qm_map *names = &graph->module->names;
    /* A subgraph has a value of its own for each that it reads, which must not hide that one. */
    const bool hides = graph->owner && qm_map_get(names, name);
    qm_value *value = qm_module_alloc(graph->module, 1, sizeof *value);
    if (!value || (!hides && !qm_map_put(names, name, value)))
        return give_up(graph);
    *value = (qm_value){
        .name = name, .id = graph->value_ids++, .graph = graph, .tensor.shape.rank = QM_UNKNOWN};
    *(graph->last_value ? &graph->last_value->next : &graph->values) = value;
    graph->last_value = value;
    return value;
}

static const char *unused_name(qm_module *module, const char *stem, const char *suffix)
{
    const char *name = qm_arena_printf(&module->arena, "%s%s", stem, suffix);
    while (name && qm_map_get(&module->names, name))
        name = qm_arena_printf(&module->arena, "%s%s_%zu", stem, suffix, ++module->renames);
    return name;
}

qm_value *qm_graph_add_value(qm_graph *graph, const char *stem, const char *suffix)
{
    const char *name = unused_name(graph->module, stem, suffix);
    return name ? qm_graph_declare_value(graph, name) : give_up(graph);
}

void qm_value_rename(qm_value *value, const char *suffix)
{
    qm_module *module = value->graph->module;
    const char *name = unused_name(module, value->name, suffix);
    if (value->producer)
        value->producer->name = qm_node_label(value->producer);
    if (name && qm_map_put(&module->names, name, value))
        value->name = name;
    else
        give_up(value->graph);
}

qm_value *qm_graph_add_constant(qm_graph *graph, const char *stem, const char *suffix,
                                const qm_tensor *tensor)
{
    qm_value *value = qm_graph_add_value(graph, stem, suffix);
    qm_tensor copy = *tensor;
    if (!value || qm_tensor_alloc(&copy, NULL) != QM_OK)
        return give_up(graph);
    if (tensor->data)
        memcpy(copy.data, tensor->data, qm_tensor_bytes(tensor));
    else
        memset(copy.data, 0, qm_tensor_bytes(tensor));
    value->kind = QM_VALUE_CONSTANT;
    value->tensor = copy;
    value->owns_data = true;
    return value;
}

qm_value *qm_graph_add_scalar(qm_graph *graph, const char *stem, const char *suffix, qm_dtype dtype,
                              double number)
{
    qm_value *value = qm_graph_add_constant(graph, stem, suffix, &(qm_tensor){.dtype = dtype});
    if (value)
        qm_store_double(dtype, value->tensor.data, 0, number);
    return value;
}

void qm_graph_add_input(qm_graph *graph, qm_value *value)
{
    if (value && QM_PUSH(graph->inputs, value))
        value->kind = QM_VALUE_INPUT;
    else
        give_up(graph);
}

void qm_graph_add_output(qm_graph *graph, qm_value *value)
{
    if (value && QM_PUSH(graph->outputs, value))
        value->is_output = true;
    else
        give_up(graph);
}

static void link_node(qm_node *node, qm_node *before)
{
    qm_graph *graph = node->graph;
    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
}

static void unlink_node(qm_node *node)
{
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->previous : &node->graph->last) = node->previous;
}

qm_node *qm_graph_insert_node(qm_graph *graph, qm_node *before, const char *op, size_t output_count)
{
    qm_node *node = qm_module_alloc(graph->module, 1, sizeof *node);
    qm_value **outputs = qm_module_alloc(graph->module, output_count, sizeof *outputs);
    if (!node || !outputs)
        return NULL;
    *node = (qm_node){.name = "", .op = op, .domain = "", .id = graph->node_ids++, .graph = graph};
    node->outputs = outputs;
    node->output_count = output_count;
    link_node(node, before);
    return node;
}

qm_node *qm_graph_add_node(qm_graph *graph, qm_node *before, const char *op,
                           qm_value *const *inputs, size_t input_count, qm_value *output)
{
    qm_node *node = qm_graph_insert_node(graph, before, op, 1);
    qm_node_set_inputs(node, inputs, input_count);
    qm_node_set_output(node, 0, output);
    return node;
}

static void point(qm_use *use, qm_value *value)
{
    if (use->value) {
        *(use->previous ? &use->previous->next : &use->value->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
        use->value->use_count--;
    }
    *use = (qm_use){.value = value, .node = use->node, .next = value ? value->uses : NULL};
    if (value) {
        if (value->uses)
            value->uses->previous = use;
        value->uses = use;
        value->use_count++;
    }
}

static bool reserve_operands(qm_node *node, size_t count)
{
    if (count <= node->operand_capacity)
        return true;
    const size_t capacity = 2 * count + 1;
    qm_use *operands = qm_module_alloc(node->graph->module, capacity, sizeof *operands);
    if (!operands)
        return false;
    for (size_t i = 0; i < capacity; i++)
        operands[i].node = node;
    for (size_t i = 0; i < node->operand_count; i++) {
        point(&operands[i], node->operands[i].value);
        point(&node->operands[i], NULL);
    }
    node->operands = operands;
    node->operand_capacity = capacity;
    return true;
}

void qm_node_set_input(qm_node *node, size_t index, qm_value *value)
{
    if (!node || !reserve_operands(node, index + 1))
        return;
    if (index >= node->operand_count)
        node->input_count = node->operand_count = index + 1;
    point(&node->operands[index], value);
}

void qm_node_set_inputs(qm_node *node, qm_value *const *inputs, size_t count)
{
    if (!node)
        return;
    while (node->operand_count > 0)
        point(&node->operands[--node->operand_count], NULL);
    node->input_count = 0;
    for (size_t i = 0; i < count; i++)
        if (inputs[i])
            qm_node_set_input(node, i, inputs[i]);
}

void qm_node_add_capture(qm_node *node, qm_value *value)
{
    if (node && reserve_operands(node, node->operand_count + 1))
        point(&node->operands[node->operand_count++], value);
}

void qm_node_set_output(qm_node *node, size_t index, qm_value *value)
{
    if (!node)
        return;
    qm_node *other = value ? value->producer : NULL;
    for (size_t i = 0; other && i < other->output_count; i++)
        if (other->outputs[i] == value)
            other->outputs[i] = NULL;
    if (node->outputs[index])
        node->outputs[index]->producer = NULL;
    node->outputs[index] = value;
    if (value)
        value->producer = node;
}

void qm_node_move(qm_node *node, qm_node *before)
{
    unlink_node(node);
    link_node(node, before);
}

void qm_node_remove(qm_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        point(&node->operands[i], NULL);
    for (size_t i = 0; i < node->output_count; i++)
        qm_node_set_output(node, i, NULL);
    /* Its subgraphs stay in the module's list, where passes would find nodes that nothing binds. */
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        while (attr->graph && attr->graph->last)
            qm_node_remove(attr->graph->last);
    unlink_node(node);
}

void qm_value_replace_uses(qm_value *value, qm_value *other)
{
    if (!value || !other)
        return;
    QM_EACH_USE (use, value)
        point(use, other);
}

void *qm_node_edit_constant(qm_node *node, size_t index)
{
    qm_value *value = qm_node_input(node, index);
    if (value && (!value->owns_data || qm_value_use_count(value) > 1)) {
        value = qm_graph_add_constant(node->graph, value->name, "_folded", &value->tensor);
        if (value)
            qm_node_set_input(node, index, value);
    }
    return value ? value->tensor.data : NULL;
}

static bool is_needed(const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && qm_value_use_count(node->outputs[i]) > 0)
            return true;
    return false;
}

void qm_graph_sweep(qm_graph *graph)
{
    QM_EACH_NODE_REVERSED (node, graph)
        if (!is_needed(node))
            qm_node_remove(node);

    graph->last_value = NULL;
    for (qm_value **link = &graph->values; *link;) {
        qm_value *value = *link;
        if (qm_value_use_count(value) > 0 || value->producer || value->kind == QM_VALUE_INPUT) {
            graph->last_value = value;
            link = &value->next;
            continue;
        }
        if (value->owns_data)
            free(value->tensor.data);
        *link = value->next;
    }
}
