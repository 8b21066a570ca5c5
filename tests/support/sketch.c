#include "support/sketch.h"

#include <ctype.h>
#include <stdio.h>

#include "api/handles.h"
#include "graph/attr.h"
#include "onnx/onnx.h"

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

/* Reads "1,?,3" up to any other character. */
static qm_shape numbers_in(const char *text)
{
    qm_shape list = {0};
    for (; isdigit((unsigned char)*text) || *text == '-' || *text == '?'; text += *text == ',') {
        list.dims[list.rank++] = *text == '?' ? QM_UNKNOWN : strtoll(text, NULL, 10);
        text += strcspn(text, ",]}");
    }
    return list;
}

static qm_dtype type_in(const char *word)
{
    const char *colon = strchr(word, ':');
    qm_dtype dtype = QM_FLOAT32;
    while (colon && dtype < QM_INT64 && !qm_same(qm_dtype_name(dtype), colon + 1))
        dtype++;
    return dtype;
}

static qm_value *add_weights(qm_graph *graph, const char *name, qm_shape shape)
{
    qm_value *weights =
        qm_graph_add_constant(graph, name, "", &(qm_tensor){QM_FLOAT32, shape, NULL});
    rng source = {weights->id};
    float *numbers = weights->tensor.data;
    for (size_t i = 0; i < qm_shape_count(&shape); i++)
        numbers[i] = random_float(&source, shape.rank == 1 ? 0.1F : -0.5F, 0.5F);
    return weights;
}

static qm_value *mention(qm_module *module, const char *word)
{
    qm_graph *graph = module->graph;
    const size_t length = strcspn(word, "~[");
    const char *name = qm_arena_printf(&module->arena, "%.*s", (int)length, word);
    qm_value *value = qm_map_get(&module->names, name);
    if (word[0] == '{') {
        qm_shape list = numbers_in(word + 1);
        return qm_graph_add_constant(graph, "list", "",
                                     &(qm_tensor){QM_INT64, {1, {list.rank}}, list.dims});
    }
    if (word[length] == '~')
        return add_weights(graph, name, numbers_in(word + length + 2));
    if (!value)
        value = isdigit((unsigned char)name[0])
                    ? qm_graph_add_scalar(graph, name, "", type_in(word), strtod(name, NULL))
                    : qm_graph_declare_value(graph, name);
    if (word[length] == '[')
        value->tensor = (qm_tensor){type_in(word), numbers_in(word + length + 1), NULL};
    return value;
}

static void add_attribute(qm_node *node, char *word)
{
    char *text = strchr(word, '=');
    *text++ = '\0';
    const qm_shape list = numbers_in(text + (text[0] == '{'));
    if (text[0] == '{')
        qm_attr_set_ints(node, word, list.dims, (size_t)list.rank);
    else if (list.rank == 0)
        qm_attr_set_string(node, word, text);
    else if (strchr(text, '.'))
        qm_attr_set_float(node, word, strtof(text, NULL));
    else
        qm_attr_set_int(node, word, list.dims[0]);
}

static void add_statement(qm_module *module, char *statement)
{
    char *rest;
    char *word = strtok_r(statement, " ", &rest);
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
    const char *dot = strrchr(node->op, '.');
    if (dot)
        node->domain = qm_arena_printf(&module->arena, "%.*s", (int)(dot - node->op), node->op);
    while ((word = strtok_r(NULL, " ", &rest))) {
        if (strchr(word, '='))
            add_attribute(node, word);
        else
            qm_node_set_input(node, node->input_count, mention(module, word));
    }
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
        if (value->tensor.dtype == QM_UNDEFINED)
            value->tensor.dtype = QM_FLOAT32;
        qm_graph_add_input(module->graph, value);
    }
    EXPECT_OK(qm_module_status(module, &err));
    return module;
}

qm_model *sketch_model(const char *text)
{
    qm_error err = {0};
    qm_module *module = sketch(text);
    qm_model *model;
    module->ir_version = 10;
    for (size_t i = 0; i < module->graph->inputs.count; i++)
        qm_onnx_declare(module->graph->inputs.items[i]);
    for (size_t i = 0; i < module->graph->outputs.count; i++)
        qm_onnx_declare(module->graph->outputs.items[i]);
    EXPECT_OK(qm_model_wrap(module, &model, &err));
    return model;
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
