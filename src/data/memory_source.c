/* Samples from batches of arrays in the caller's memory. Each batch is cut as a .npz file is. */
#include <string.h>

#include "data/source.h"
#include "data/values.h"

typedef struct {
    const char *name;
    const qm_tensor *arrays; /* one per port */
    qm_split split;
} batch;

typedef struct {
    size_t port_count;
    batch *batches;
    const batch *current;
    size_t samples_read; /* of the current batch */
} memory_source;

static qm_status read_input(const memory_source *self, size_t port, qm_reading *reading,
                            qm_error *err)
{
    const qm_split *split = &self->current->split;
    const qm_tensor *whole = &self->current->arrays[port];
    qm_tensor *input = &reading->inputs[port];
    const qm_tensor full = {whole->dtype, qm_split_part(split, &whole->shape, split->rows), NULL};
    const qm_tensor filled = {
        whole->dtype, qm_split_part(split, &whole->shape, reading->rows - reading->padding), NULL};
    /* A scalar is repeated for each sample. */
    const size_t offset = whole->shape.rank ? self->samples_read * qm_tensor_bytes(&full) : 0;
    *input = (qm_tensor){whole->dtype, qm_split_part(split, &whole->shape, reading->rows), NULL};
    QM_TRY(qm_tensor_alloc(input, err));
    if (qm_tensor_bytes(&filled) > 0)
        memcpy(input->data, (const uint8_t *)whole->data + offset, qm_tensor_bytes(&filled));
    return QM_OK;
}

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    memory_source *self = state;
    if (index == 0 || self->samples_read == self->current->split.samples) {
        self->current = index == 0 ? self->batches : self->current + 1;
        self->samples_read = 0;
    }
    qm_reading_describe(reading, &self->current->split, self->samples_read, self->current->name);
    for (size_t i = 0; i < self->port_count; i++)
        QM_TRY_AT(read_input(self, i, reading, err), err, "%s", reading->place);
    self->samples_read++;
    return QM_OK;
}

/* `shapes` has room for one per port. */
static qm_status plan_batch(const qm_source *source, batch *b, qm_shape *shapes, bool alone,
                            qm_error *err)
{
    for (size_t i = 0; i < source->port_count; i++) {
        qm_port of_any_shape = source->ports[i];
        of_any_shape.shape.rank = QM_UNKNOWN;
        QM_TRY(qm_values_check_fit(&of_any_shape, &b->arrays[i], err));
        shapes[i] = b->arrays[i].shape;
    }
    QM_TRY(qm_split_plan(source->ports, shapes, source->port_count, &b->split, err));
    if (source->streams && alone)
        qm_split_by_rows(source->ports, shapes, source->port_count, &b->split);
    return QM_OK;
}

qm_status qm_source_open_memory(qm_source *source, const qm_tensor *arrays, size_t batch_count,
                                qm_error *err)
{
    if (batch_count == 0)
        return QM_FAIL(err, QM_ERR_DATA, "there are no samples");
    qm_arena *arena = &source->arena;
    const size_t ports = source->port_count;
    const bool alone = batch_count == 1;
    memory_source *self = QM_NEW(arena, memory_source, 1);
    batch *batches = QM_NEW(arena, batch, batch_count);
    qm_shape *shapes = QM_NEW(arena, qm_shape, ports);
    if (!self || !batches || !shapes)
        return QM_NOMEM(err);
    *self = (memory_source){ports, batches, batches, 0};
    source->state = self;
    source->read = read_sample;
    source->join = QM_JOIN_STACK;
    for (size_t i = 0; i < batch_count; i++) {
        batch *b = &batches[i];
        b->name = alone ? "the data" : qm_arena_printf(arena, "batch %zu", i);
        b->arrays = qm_arena_copy(arena, arrays + i * ports, ports, sizeof *arrays);
        if (!b->name || !b->arrays)
            return QM_NOMEM(err);
        QM_TRY_AT(plan_batch(source, b, shapes, alone, err), err, "%s", b->name);
        source->sample_count += b->split.samples;
        source->row_count += b->split.items;
        if (alone || b->split.join == QM_JOIN_BATCH)
            source->join = b->split.join;
    }
    return QM_OK;
}
