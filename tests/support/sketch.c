#include "support/sketch.h"

#include <ctype.h>
#include <stdio.h>

enum { MOST_OUTPUTS = 4 };

qm_value *value_named(const qm_module *module, const char *name)
{
    qm_value *value = qm_map_get(&module->names, name);
    EXPECT(value, "no value is called '%s'", name);
    return value;
}

qm_node *maker_of(const qm_module *module, const char *name)
{
    qm_node *node = value_named(module, name)->producer;
    EXPECT(node, "no node makes '%s'", name);
    return node;
}

static qm_value *mention(qm_module *module, const char *name)
{
    qm_value *known = qm_map_get(&module->names, name);
    if (known)
        return known;
    return isdigit((unsigned char)name[0])
               ? qm_graph_add_scalar(module->graph, name, "", QM_FLOAT32, strtod(name, NULL))
               : qm_graph_declare_value(module->graph, name);
}

static void add_statement(qm_module *module, char *statement)
{
    char *rest;
    const char *word = strtok_r(statement, " ", &rest);
    if (qm_same(word, "out")) {
        while ((word = strtok_r(NULL, " ", &rest)))
            qm_graph_add_output(module->graph, mention(module, word));
        return;
    }
    qm_value *outputs[MOST_OUTPUTS];
    size_t count = 0;
    for (; count < MOST_OUTPUTS && !qm_same(word, "="); word = strtok_r(NULL, " ", &rest))
        outputs[count++] = mention(module, word);
    qm_node *node = qm_graph_insert_node(module->graph, NULL, strtok_r(NULL, " ", &rest), count);
    for (size_t i = 0; i < count; i++)
        qm_node_set_output(node, i, outputs[i]);
    for (size_t i = 0; (word = strtok_r(NULL, " ", &rest)); i++)
        qm_node_set_input(node, i, mention(module, word));
}

qm_module *sketch(const char *text)
{
    qm_error err = {0};
    qm_module *module;
    EXPECT_OK(qm_module_create("sketch.onnx", &module, &err));
    module->opset = 21;
    char *rest, *copy = qm_arena_string(&module->arena, text);
    for (char *each = strtok_r(copy, ";", &rest); each; each = strtok_r(NULL, ";", &rest))
        add_statement(module, each);
    for (qm_value *value = module->graph->values; value; value = value->next) {
        if (value->producer || qm_value_constant(value))
            continue;
        value->tensor.dtype = QM_FLOAT32;
        qm_graph_add_input(module->graph, value);
    }
    EXPECT_OK(qm_module_status(module, &err));
    return module;
}

static void expect_links(const qm_graph *graph)
{
    size_t operands = 0, uses = 0;
    const qm_node *previous = NULL;
    QM_EACH_NODE (node, graph) {
        assert_ptr_equal(node->previous, previous);
        previous = node;
        for (size_t i = 0; i < node->operand_count; i++)
            operands += node->operands[i].value != NULL;
        for (size_t i = 0; i < node->output_count; i++)
            assert_true(!node->outputs[i] || node->outputs[i]->producer == node);
    }
    assert_ptr_equal(graph->last, previous);
    for (const qm_value *value = graph->values; value; value = value->next) {
        const size_t before = uses;
        QM_EACH_USE (use, value) {
            assert_ptr_equal(use->value, value);
            assert_true(qm_use_index(use) < use->node->operand_count);
            uses++;
        }
        assert_int_equal(uses - before, value->use_count);
    }
    assert_int_equal(uses, operands);
}

static const char *name_of(const qm_value *value)
{
    return value ? value->name : "-";
}

void expect_sketch(const qm_module *module, const char *text)
{
    char *written = NULL;
    size_t size;
    FILE *out = open_memstream(&written, &size);
    EXPECT(out, "out of memory");
    QM_EACH_NODE (node, module->graph) {
        for (size_t i = 0; i < node->output_count; i++)
            (void)fprintf(out, "%s ", name_of(node->outputs[i]));
        (void)fprintf(out, "= %s", node->op);
        for (size_t i = 0; i < node->operand_count; i++)
            (void)fprintf(out, " %s", name_of(node->operands[i].value));
        (void)fputs("; ", out);
    }
    (void)fputs("out", out);
    for (size_t i = 0; i < module->graph->outputs.count; i++)
        (void)fprintf(out, " %s", module->graph->outputs.items[i]->name);
    assert_int_equal(fclose(out), 0);
    assert_string_equal(written, text);
    free(written);
    expect_links(module->graph);
}
