/* Serving a source's samples: each is padded, converted and checked on its way out. */
#include "data/data.h"

#include <stdlib.h>
#include <string.h>

#include "base/blame.h"
#include "data/source.h"
#include "data/values.h"

struct qm_data {
    qm_signature signature;
    qm_source source;
    qm_reading current;
    qm_tensor *inputs; /* the reading's, and between them the states' own zeros */
    size_t samples_served, rows_served;
    bool failed; /* the source stopped in the middle of a sample */
};

bool qm_is_state(const qm_signature *signature, size_t input)
{
    for (size_t i = 0; i < signature->state_count; i++)
        if (signature->states[i].input == input)
            return true;
    return false;
}

static bool copy_signature(qm_data *data, const qm_signature *signature)
{
    qm_source *source = &data->source;
    const size_t count = signature->port_count;
    qm_port *all = qm_arena_copy(&source->arena, signature->ports, count, sizeof *all),
            *fed = QM_NEW(&source->arena, qm_port, count);
    const qm_state *states =
        qm_arena_copy(&source->arena, signature->states, signature->state_count, sizeof *states);
    if (!all || !fed || !states)
        return false;
    for (size_t i = 0; i < count; i++) {
        all[i].name = qm_arena_string(&source->arena, all[i].name);
        if (!all[i].name)
            return false;
        if (!qm_is_state(signature, i))
            fed[source->port_count++] = all[i];
    }
    source->ports = fed;
    source->streams = signature->state_count > 0;
    data->signature = (qm_signature){all, count, states, signature->state_count};
    return true;
}

qm_status qm_data_new(const qm_signature *signature, qm_data **out, qm_error *err)
{
    *out = NULL;
    qm_data *data = calloc(1, sizeof *data);
    if (!data)
        return QM_NOMEM(err);
    data->current.inputs = QM_NEW(&data->source.arena, qm_tensor, signature->port_count);
    data->inputs = QM_NEW(&data->source.arena, qm_tensor, signature->port_count);
    if (!data->current.inputs || !data->inputs || !copy_signature(data, signature)) {
        qm_data_free(data);
        return QM_NOMEM(err);
    }
    *out = data;
    return QM_OK;
}

void qm_reading_clear(qm_reading *reading, size_t port_count)
{
    qm_tensor *inputs = reading->inputs;
    for (size_t i = 0; i < port_count; i++) {
        free(inputs[i].data);
        inputs[i] = (qm_tensor){0};
    }
    *reading = (qm_reading){.inputs = inputs};
}

void qm_data_free(qm_data *data)
{
    if (!data)
        return;
    qm_reading_clear(&data->current, data->source.port_count);
    for (size_t i = 0; i < data->signature.state_count; i++)
        free(data->inputs[data->signature.states[i].input].data);
    if (data->source.close)
        data->source.close(data->source.state);
    qm_arena_free(&data->source.arena);
    free(data);
}

qm_source *qm_data_source(qm_data *data)
{
    return &data->source;
}

const char *qm_data_file(const qm_data *data, size_t index)
{
    const qm_listing *files = data->source.files;
    return files && index < files->count ? files->items[index].path : NULL;
}

const qm_listing *qm_data_images(const qm_data *data)
{
    return data->source.images;
}

size_t qm_data_sample_count(const qm_data *data)
{
    return data->source.sample_count;
}

size_t qm_data_row_count(const qm_data *data)
{
    return data->source.row_count;
}

qm_join qm_data_join(const qm_data *data)
{
    return data->source.join;
}

const qm_signature *qm_data_signature(const qm_data *data)
{
    return &data->signature;
}

/* Real rows are repeated in turn: zeros would put values into the calibration that no data has. */
static void fill_padding(qm_tensor *input, size_t padding)
{
    if (padding == 0 || input->shape.rank == 0)
        return;
    const size_t rows = (size_t)input->shape.dims[0];
    const size_t row_bytes = qm_tensor_bytes(input) / rows;
    uint8_t *bytes = input->data;
    for (size_t i = 0; i < padding; i++)
        memcpy(bytes + (rows - padding + i) * row_bytes, bytes + i * row_bytes, row_bytes);
}

static qm_status finish_input(const qm_port *port, qm_tensor *input, size_t padding,
                              bool finite_only, qm_error *err)
{
    fill_padding(input, padding);
    QM_TRY(qm_values_convert(port, input, err));
    QM_TRY(qm_port_check(port, input, err));
    return finite_only ? qm_values_check_finite(port, input, err) : QM_OK;
}

/* The first open axis is taken for the batch. Any other grows, as a cache does, and starts empty.
 */
static qm_status make_zero_state(const qm_port *port, size_t rows, qm_tensor *zeros, qm_error *err)
{
    free(zeros->data);
    *zeros = (qm_tensor){port->dtype, port->shape, NULL};
    for (int axis = 0; axis < port->shape.rank; axis++) {
        if (port->shape.dims[axis] == QM_UNKNOWN) {
            zeros->shape.dims[axis] = (int64_t)rows;
            rows = 0;
        }
    }
    QM_TRY_AT(qm_tensor_alloc(zeros, err), err, "input '%s'", port->name);
    memset(zeros->data, port->zero_point, qm_tensor_bytes(zeros));
    return QM_OK;
}

static qm_status gather_inputs(qm_data *data, qm_error *err)
{
    const qm_signature *signature = &data->signature;
    const qm_tensor *read = data->current.inputs;
    const size_t rows = data->current.rows;
    for (size_t i = 0; i < signature->port_count; i++) {
        if (!qm_is_state(signature, i))
            data->inputs[i] = *read++;
        else if (data->samples_served == 0)
            QM_TRY(make_zero_state(&signature->ports[i], rows, &data->inputs[i], err));
    }
    return QM_OK;
}

static qm_status read_current(qm_data *data, bool finite_only, qm_error *err)
{
    const qm_source *source = &data->source;
    qm_reading *current = &data->current;
    QM_TRY(QM_BLAMING_MEMORY(source->read(source->state, data->samples_served, current, err), err));
    for (size_t i = 0; i < source->port_count; i++)
        QM_TRY_AT(finish_input(&source->ports[i], &current->inputs[i], current->padding,
                               finite_only, err),
                  err, "%s", current->place);
    QM_TRY(gather_inputs(data, err));
    data->samples_served++;
    data->rows_served += current->rows - current->padding;
    /* Callers size their arrays by the count that was taken when the source was opened. */
    if (data->rows_served > source->row_count)
        return QM_FAIL(err, QM_ERR_IO, "%s: changed while it was being read", current->place);
    return QM_OK;
}

static qm_status serve_next(qm_data *data, bool finite_only, qm_sample *sample, qm_error *err)
{
    *sample = (qm_sample){0};
    qm_reading_clear(&data->current, data->source.port_count);
    if (data->failed)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the data must be rewound after an error");
    if (data->samples_served == data->source.sample_count)
        return QM_OK;
    const qm_status status = read_current(data, finite_only, err);
    const qm_reading *current = &data->current;
    data->failed = status != QM_OK;
    if (!data->failed)
        *sample = (qm_sample){data->inputs, current->place, current->rows, current->padding};
    return status;
}

qm_status qm_data_next(qm_data *data, qm_sample *sample, qm_error *err)
{
    return serve_next(data, true, sample, err);
}

qm_status qm_data_next_any(qm_data *data, qm_sample *sample, qm_error *err)
{
    return serve_next(data, false, sample, err);
}

void qm_data_read_ahead(qm_data *data, const qm_threads *threads)
{
    const qm_source *source = &data->source;
    if (source->read_ahead && qm_threads_count(threads) > 1 &&
        data->samples_served < source->sample_count)
        source->read_ahead(source->state, data->samples_served, threads);
}

void qm_data_rewind(qm_data *data)
{
    data->samples_served = data->rows_served = 0;
    data->failed = false;
}
