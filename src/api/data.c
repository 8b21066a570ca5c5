#include <stdlib.h>

#include "api/handles.h"
#include "data/labels.h"
#include "data/values.h"
#include "ops/ports.h"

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

qm_status qm_data_from_arrays(const qm_tensor *arrays, size_t batch_count, const qm_model *model,
                              qm_data **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(arrays, err);
    QM_NEED(model, err);
    const qm_signature signature = signature_of(model);
    return qm_data_open_memory(arrays, batch_count, &signature, out, err);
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

static qm_status visit_samples(qm_data *data, const int64_t *classes, qm_visit_fn *visit,
                               void *user, qm_error *err)
{
    qm_data_rewind(data);
    for (size_t index = 0, count = qm_data_sample_count(data); index < count; index++) {
        qm_sample sample;
        QM_TRY(qm_data_next(data, &sample, err));
        const qm_sample_info info = {index,       count,          sample.inputs,
                                     sample.rows, sample.padding, classes};
        qm_error cause = {"the callback failed"};
        const qm_status status = visit(user, &info, &cause);
        if (status != QM_OK)
            return QM_FAIL(err, status, "%s: %s", sample.place, cause.message);
        classes = classes ? classes + sample.rows - sample.padding : NULL;
    }
    return QM_OK;
}

qm_status qm_data_visit(qm_data *data, const char *labels, qm_visit_fn *visit, void *user,
                        qm_error *err)
{
    QM_NEED(data, err);
    QM_NEED(visit, err);
    int64_t *classes = NULL;
    if (labels)
        QM_TRY(qm_labels_read(labels, data, &classes, err));
    const qm_status status = visit_samples(data, classes, visit, user, err);
    free(classes);
    return status;
}

static qm_status check_input(const qm_port *fed, const qm_value *input, bool encoded, qm_error *err)
{
    const qm_port wanted = qm_port_of(input);
    /* Where the data leaves a dimension open, the operators check it when they run. */
    qm_shape shape = fed->shape.rank == QM_UNKNOWN ? wanted.shape : fed->shape;
    for (int axis = 0; axis < shape.rank && axis < wanted.shape.rank; axis++)
        if (shape.dims[axis] == QM_UNKNOWN)
            shape.dims[axis] = wanted.shape.dims[axis];
    const bool type_fits =
        fed->dtype == wanted.dtype || (encoded && qm_values_need_encoding(&wanted, fed->dtype));
    if (!type_fits || !qm_shape_fits(&shape, &wanted.shape))
        return QM_FAIL(err, QM_ERR_DATA, "input '%s' takes %s %s, but the data is for %s %s",
                       wanted.name, qm_dtype_name(wanted.dtype), qm_shape_text(&wanted.shape).text,
                       qm_dtype_name(fed->dtype), qm_shape_text(&fed->shape).text);
    if (fed->scale > 0 && wanted.scale > 0 && !qm_same_codes(fed, &wanted))
        return QM_FAIL(err, QM_ERR_DATA,
                       "input '%s' takes codes of another scale than those that the data is for",
                       wanted.name);
    return QM_OK;
}

qm_status qm_check_data(const qm_data *data, const qm_module *module, bool encoded, qm_error *err)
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
    for (size_t i = 0; i < count; i++)
        QM_TRY_AT(check_input(&ports[i], inputs->items[i], encoded, err), err, "%s", module->path);
    return QM_OK;
}
