#include "api/handles.h"

static qm_signature signature_of(const qm_model *model)
{
    return (qm_signature){model->inputs, qm_model_input_count(model), model->states,
                          model->state_count};
}

qm_status qm_data_open(const char *path, const qm_model *model, const qm_data_options *options,
                       qm_data **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(path, err);
    QM_NEED(model, err);
    qm_data_options settings = {0};
    QM_TRY(qm_read_options(&settings, sizeof settings, options, err));
    settings.size = sizeof settings;
    const qm_signature signature = signature_of(model);
    return qm_data_open_path(path, &signature, &settings, out, err);
}

qm_status qm_data_from_callback(qm_sample_fn *read, void *user, size_t count, const qm_model *model,
                                qm_data **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(read, err);
    QM_NEED(model, err);
    const qm_signature signature = signature_of(model);
    return qm_data_open_callback(read, user, count, &signature, out, err);
}

qm_status qm_check_data(const qm_data *data, const qm_module *module, qm_error *err)
{
    const qm_value_list *inputs = &module->graph->inputs;
    const qm_signature *signature = qm_data_signature(data);
    const qm_port *ports = signature->ports;
    const size_t count = signature->port_count;
    for (size_t i = 0; i < signature->state_count; i++)
        if (signature->states[i].output >= module->graph->outputs.count)
            return QM_FAIL(err, QM_ERR_DATA, "%s: it has no output %zu to feed back to '%s'",
                           module->path, signature->states[i].output,
                           ports[signature->states[i].input].name);
    if (count != inputs->count)
        return QM_FAIL(err, QM_ERR_DATA, "%s: it has %zu inputs, but the data is for %zu",
                       module->path, inputs->count, count);
    for (size_t i = 0; i < count; i++) {
        const qm_tensor *wanted = &inputs->items[i]->tensor;
        /* Where the data leaves a dimension open, the operators check it when they run. */
        qm_shape shape = ports[i].shape.rank == QM_UNKNOWN ? wanted->shape : ports[i].shape;
        for (int axis = 0; axis < shape.rank && axis < wanted->shape.rank; axis++)
            if (shape.dims[axis] == QM_UNKNOWN)
                shape.dims[axis] = wanted->shape.dims[axis];
        if (ports[i].dtype != wanted->dtype || !qm_shape_fits(&shape, &wanted->shape))
            return QM_FAIL(err, QM_ERR_DATA,
                           "%s: input '%s' takes %s %s, but the data is for %s %s", module->path,
                           inputs->items[i]->name, qm_dtype_name(wanted->dtype),
                           qm_shape_text(&wanted->shape).text, qm_dtype_name(ports[i].dtype),
                           qm_shape_text(&ports[i].shape).text);
    }
    return QM_OK;
}
