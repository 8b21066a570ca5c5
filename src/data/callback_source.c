/* Samples from the caller's own code. Each counts as one item, as none is seen beforehand. */
#include <stdio.h>

#include "data/source.h"
#include "data/values.h"

typedef struct {
    const qm_source *source;
    qm_sample_fn *read;
    void *user;
    qm_tensor *lent; /* one per port; their data is the caller's */
} callback_source;

static qm_status copy_input(const qm_port *port, const qm_tensor *lent, qm_tensor *copy,
                            qm_error *err)
{
    QM_TRY(qm_values_check_fit(port, lent, err));
    return qm_tensor_copy(copy, lent, err);
}

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    const callback_source *self = state;
    const qm_port *ports = self->source->ports;
    (void)snprintf(reading->place, sizeof reading->place, "sample %zu", index);
    reading->rows = 1;
    for (size_t i = 0; i < self->source->port_count; i++)
        self->lent[i] = (qm_tensor){ports[i].dtype, ports[i].shape, NULL};

    /* The callback always gets somewhere to write, and need not write there. */
    qm_error cause = {"the callback failed"};
    const qm_status status = self->read(self->user, index, self->lent, &cause);
    if (status != QM_OK)
        return QM_FAIL(err, status, "%s: %s", reading->place, cause.message);
    for (size_t i = 0; i < self->source->port_count; i++)
        QM_TRY_AT(copy_input(&ports[i], &self->lent[i], &reading->inputs[i], err), err, "%s",
                  reading->place);
    return QM_OK;
}

qm_status qm_source_open_callback(qm_source *source, qm_sample_fn *read, void *user, size_t count,
                                  qm_error *err)
{
    if (!read)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the sample callback is NULL");
    if (count == 0)
        return QM_FAIL(err, QM_ERR_DATA, "there are no samples");
    callback_source *self = QM_NEW(&source->arena, callback_source, 1);
    qm_tensor *lent = QM_NEW(&source->arena, qm_tensor, source->port_count);
    if (!self || !lent)
        return QM_NOMEM(err);
    *self = (callback_source){source, read, user, lent};
    source->sample_count = source->row_count = count;
    source->join = QM_JOIN_STACK;
    source->state = self;
    source->read = read_sample;
    return QM_OK;
}
