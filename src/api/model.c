#include <stdlib.h>

#include "api/handles.h"
#include "onnx/onnx.h"

static qm_port *list_ports(qm_module *module, const qm_value_list *values)
{
    qm_port *ports = qm_module_alloc(module, values->count, sizeof *ports);
    for (size_t i = 0; ports && i < values->count; i++) {
        const qm_value *value = values->items[i];
        ports[i] = (qm_port){value->name, value->tensor.dtype, value->tensor.shape};
    }
    return ports;
}

qm_status qm_model_wrap(qm_module *module, qm_model **out, qm_error *err)
{
    const qm_model model = {module, list_ports(module, &module->graph->inputs),
                            list_ports(module, &module->graph->outputs)};
    *out = model.inputs && model.outputs ? malloc(sizeof model) : NULL;
    if (!*out) {
        qm_module_release(module);
        return QM_NOMEM(err);
    }
    **out = model;
    return QM_OK;
}

qm_status qm_model_load(const char *path, qm_model **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(path, err);
    qm_module *module;
    QM_TRY(qm_onnx_read(path, &module, err));
    return qm_model_wrap(module, out, err);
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

static qm_status set_shape(qm_model *model, const char *input, const qm_shape *shape, qm_error *err)
{
    qm_suggestion suggestion = {.typed = input};
    for (size_t i = 0; i < qm_model_input_count(model); i++) {
        qm_port *port = &model->inputs[i];
        qm_suggestion_offer(&suggestion, port->name);
        if (!qm_same(port->name, input))
            continue;
        QM_TRY_AT(qm_shape_check(shape, err), err, "input '%s'", input);
        if (!qm_shape_fits(shape, &port->shape))
            return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' has shape %s, which cannot become %s",
                           input, qm_shape_text(&port->shape).text, qm_shape_text(shape).text);
        port->shape = model->module->graph->inputs.items[i]->tensor.shape = *shape;
        return QM_OK;
    }
    qm_error_set(err, "there is no input '%s' among", input);
    for (size_t i = 0; i < qm_model_input_count(model); i++)
        qm_error_append(err, "%s '%s'", i ? "," : "", model->inputs[i].name);
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_ARGUMENT;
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
