/* Serving a source's samples: each is padded, converted and checked on its way out. */
#include "data/data.h"

#include <stdlib.h>
#include <string.h>

#include "data/source.h"
#include "data/values.h"

struct qm_data {
    qm_source source;
    qm_reading current;
    size_t samples_served, rows_served;
    bool failed; /* the source stopped in the middle of a sample */
};

static bool copy_ports(qm_source *source, const qm_port *ports, size_t count)
{
    qm_port *copies = qm_arena_copy(&source->arena, ports, count, sizeof *ports);
    if (!copies)
        return false;
    for (size_t i = 0; i < count; i++) {
        copies[i].name = qm_arena_string(&source->arena, ports[i].name);
        if (!copies[i].name)
            return false;
    }
    source->ports = copies;
    source->port_count = count;
    return true;
}

qm_status qm_data_new(const qm_port *ports, size_t port_count, qm_data **out, qm_error *err)
{
    *out = NULL;
    qm_data *data = calloc(1, sizeof *data);
    if (!data)
        return QM_NOMEM(err);
    data->current.inputs = QM_NEW(&data->source.arena, qm_tensor, port_count);
    if (!data->current.inputs || !copy_ports(&data->source, ports, port_count)) {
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
    if (data->source.close)
        data->source.close(data->source.state);
    qm_arena_free(&data->source.arena);
    free(data);
}

qm_source *qm_data_source(qm_data *data)
{
    return &data->source;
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

const qm_port *qm_data_ports(const qm_data *data, size_t *count)
{
    *count = data->source.port_count;
    return data->source.ports;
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

static qm_status read_current(qm_data *data, bool finite_only, qm_error *err)
{
    const qm_source *source = &data->source;
    qm_reading *current = &data->current;
    QM_TRY(source->read(source->state, data->samples_served, current, err));
    for (size_t i = 0; i < source->port_count; i++)
        QM_TRY_AT(finish_input(&source->ports[i], &current->inputs[i], current->padding,
                               finite_only, err),
                  err, "%s", current->place);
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
        *sample = (qm_sample){current->inputs, current->place, current->rows, current->padding};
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

void qm_data_rewind(qm_data *data)
{
    data->samples_served = data->rows_served = 0;
    data->failed = false;
}
