#include <stdlib.h>

#include "api/handles.h"
#include "onnx/onnx.h"
#include "ops/ports.h"

static qm_port *list_ports(qm_module *module, const qm_value_list *values)
{
    qm_port *ports = qm_module_alloc(module, values->count, sizeof *ports);
    for (size_t i = 0; ports && i < values->count; i++)
        ports[i] = qm_port_of(values->items[i]);
    return ports;
}

qm_status qm_model_wrap(qm_module *module, qm_model **out, qm_error *err)
{
    const qm_model model = {
        module, list_ports(module, &module->graph->inputs),
        list_ports(module, &module->graph->outputs),
        .states = qm_module_alloc(module, module->graph->inputs.count, sizeof(qm_state))};
    *out = model.inputs && model.outputs && model.states ? malloc(sizeof model) : NULL;
    if (!*out) {
        qm_module_release(module);
        return QM_NOMEM(err);
    }
    **out = model;
    return QM_OK;
}

/* Of nodes that share a name, all but the first get a number after it. */
static bool number_namesakes(qm_graph *graph, qm_map *owners)
{
    qm_module *module = graph->module;
    size_t number = 0;
    QM_EACH_NODE_REVERSED (node, graph)
        if (node->name[0] && !qm_map_put(owners, node->name, node))
            return false;
    QM_EACH_NODE (node, graph) {
        const char *name = node->name;
        if (!name[0] || qm_map_get(owners, name) == node)
            continue;
        do /* a node without a name goes by that of a value */
            name = qm_arena_printf(&module->arena, "%s_%zu", node->name, ++number);
        while (name && (qm_map_get(owners, name) || qm_map_get(&module->names, name)));
        if (!name)
            return false;
        node->name = name;
    }
    return true;
}

/* Recipes and reports tell nodes apart by name, and ONNX Runtime refuses a repeated one. */
static qm_status wrap_as_read(qm_module *module, qm_model **out, qm_error *err)
{
    qm_map owners = {0};
    const bool fits = number_namesakes(module->graph, &owners);
    qm_map_free(&owners);
    if (fits)
        return qm_model_wrap(module, out, err);
    qm_module_release(module);
    return QM_NOMEM(err);
}

qm_status qm_model_load(const char *path, qm_model **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(path, err);
    qm_module *module;
    QM_TRY(qm_onnx_read(path, &module, err));
    return wrap_as_read(module, out, err);
}

qm_status qm_model_from_bytes(const void *bytes, size_t size, const char *name, qm_model **out,
                              qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(bytes, err);
    QM_NEED(name, err);
    qm_module *module;
    QM_TRY(qm_onnx_parse((qm_bytes){bytes, size}, name, &module, err));
    return wrap_as_read(module, out, err);
}

void qm_model_free(qm_model *model)
{
    if (model)
        qm_module_release(model->module);
    free(model);
}

qm_status qm_model_save(const qm_model *model, const char *path, const qm_save_options *options,
                        qm_error *err)
{
    QM_NEED(model, err);
    QM_NEED(path, err);
    qm_save_options settings = {0};
    QM_TRY(qm_read_options(&settings, sizeof settings, options, err));
    return qm_onnx_write(model->module, path, settings.external_data, err);
}

qm_status qm_model_to_bytes(const qm_model *model, void *buffer, size_t capacity, size_t *size,
                            qm_error *err)
{
    QM_NEED(model, err);
    QM_NEED(size, err);
    QM_TRY(qm_onnx_size(model->module, size, err));
    if (*size > INT32_MAX)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "%s: past protobuf's limit of 2 GB, a model can only be saved to files",
                       model->module->path);
    if (buffer && capacity < *size)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%s: it takes %zu bytes, but the buffer has %zu",
                       model->module->path, *size, capacity);
    return buffer ? qm_onnx_serialize(model->module, buffer, *size, err) : QM_OK;
}

const char *qm_model_file(const qm_model *model, size_t index)
{
    const qm_module *module = model->module;
    while (module->origin)
        module = module->origin;
    return index < module->files.count ? module->files.items[index].path : NULL;
}

size_t qm_model_input_count(const qm_model *model)
{
    return model->module->graph->inputs.count;
}

size_t qm_model_output_count(const qm_model *model)
{
    return model->module->graph->outputs.count;
}

const qm_port *qm_model_input(const qm_model *model, size_t index)
{
    return index < qm_model_input_count(model) ? &model->inputs[index] : NULL;
}

const qm_port *qm_model_output(const qm_model *model, size_t index)
{
    return index < qm_model_output_count(model) ? &model->outputs[index] : NULL;
}

static qm_status find_port(const qm_port *ports, size_t count, const char *what, const char *name,
                           size_t *index, qm_error *err)
{
    qm_suggestion suggestion = {.typed = name};
    for (*index = 0; *index < count; ++*index) {
        if (qm_same(ports[*index].name, name))
            return QM_OK;
        qm_suggestion_offer(&suggestion, ports[*index].name);
    }
    qm_error_set(err, "there is no %s '%s'", what, name);
    for (size_t i = 0; i < count; i++)
        qm_error_append(err, "%s '%s'", i ? "," : " among", ports[i].name);
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_ARGUMENT;
}

static qm_status set_shape(qm_model *model, const char *input, const qm_shape *shape, qm_error *err)
{
    size_t index;
    QM_TRY(find_port(model->inputs, qm_model_input_count(model), "input", input, &index, err));
    QM_TRY_AT(qm_shape_check(shape, err), err, "input '%s'", input);
    qm_port *port = &model->inputs[index];
    if (!qm_shape_fits(shape, &port->shape))
        return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' has shape %s, which cannot become %s",
                       input, qm_shape_text(&port->shape).text, qm_shape_text(shape).text);
    port->shape = model->module->graph->inputs.items[index]->tensor.shape = *shape;
    return QM_OK;
}

qm_status qm_model_set_shape(qm_model *model, const char *input, const qm_shape *shape,
                             qm_error *err)
{
    QM_NEED(model, err);
    QM_NEED(input, err);
    QM_NEED(shape, err);
    QM_TRY_AT(set_shape(model, input, shape, err), err, "%s", model->module->path);
    return QM_OK;
}

/* Declared outputs are often wrong, so whether one fits its input is seen when it is computed. */
static qm_status add_state(qm_model *model, const char *output, const char *input, qm_error *err)
{
    qm_state state;
    QM_TRY(find_port(model->outputs, qm_model_output_count(model), "output", output, &state.output,
                     err));
    QM_TRY(
        find_port(model->inputs, qm_model_input_count(model), "input", input, &state.input, err));
    for (size_t i = 0; i < model->state_count; i++)
        if (model->states[i].input == state.input)
            return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' is a state already", input);
    if (model->inputs[state.input].shape.rank == QM_UNKNOWN)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' needs a shape for its first zeros", input);
    const qm_port *from = &model->outputs[state.output], *to = &model->inputs[state.input];
    if (from->scale > 0 && to->scale > 0 && !qm_same_codes(from, to))
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "output '%s' and input '%s' hold codes of different scales; name the state "
                       "when quantizing, and they get the same",
                       output, input);
    model->states[model->state_count++] = state;
    return QM_OK;
}

qm_status qm_model_add_state(qm_model *model, const char *output, const char *input, qm_error *err)
{
    QM_NEED(model, err);
    QM_NEED(output, err);
    QM_NEED(input, err);
    QM_TRY_AT(add_state(model, output, input, err), err, "%s", model->module->path);
    return QM_OK;
}
