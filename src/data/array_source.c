/* Samples from .npy and .npz files. One file is open at a time. */
#include "data/array_file.h"
#include "data/source.h"
#include "data/split.h"

typedef struct {
    const qm_listing *files;
    size_t files_opened;
    bool rows_are_steps; /* of one stream */
    /* The rest describes the open file. */
    const char *path;
    qm_array_file file;
    qm_shape *shapes; /* one per port */
    qm_split split;
    size_t samples_read;
} array_source;

static qm_status open_next_file(array_source *self, qm_error *err)
{
    qm_array_file *file = &self->file;
    qm_array_file_close(file);
    if (self->files_opened == self->files->count)
        return QM_FAIL(err, QM_ERR_IO, "%s: the data changed while it was being read", self->path);
    self->path = self->files->items[self->files_opened++].path;
    self->samples_read = 0;
    QM_TRY(qm_array_file_open(file, self->path, err));
    for (size_t i = 0; i < file->count; i++)
        self->shapes[i] = file->arrays[i].header.shape;
    QM_TRY_AT(qm_split_plan(file->ports, self->shapes, file->count, &self->split, err), err, "%s",
              self->path);
    if (self->rows_are_steps)
        qm_split_by_rows(file->ports, self->shapes, file->count, &self->split);
    return QM_OK;
}

void qm_reading_describe(qm_reading *reading, const qm_split *split, size_t index, const char *name)
{
    const size_t first = index * split->rows;
    const size_t items = QM_MIN(split->rows, split->items - first);
    reading->rows = split->pads ? split->rows : items;
    reading->padding = reading->rows - items;

    char *place = reading->place;
    const size_t size = sizeof reading->place;
    if (split->join == QM_JOIN_NONE)
        (void)snprintf(place, size, "%s", name);
    else if (split->join == QM_JOIN_STACK || items == 1)
        (void)snprintf(place, size, "%s, sample %zu", name,
                       split->join == QM_JOIN_STACK ? index : first);
    else
        (void)snprintf(place, size, "%s, samples %zu to %zu", name, first, first + items - 1);
}

static qm_status read_input(array_source *self, size_t port, qm_reading *reading, qm_error *err)
{
    qm_npy *array = &self->file.arrays[port];
    qm_tensor *input = &reading->inputs[port];
    const qm_shape *whole = &self->shapes[port];
    const qm_shape filled = qm_split_part(&self->split, whole, reading->rows - reading->padding);
    input->dtype = array->header.dtype;
    input->shape = qm_split_part(&self->split, whole, reading->rows);
    QM_TRY(qm_tensor_alloc(input, err));
    return qm_npy_read(array, input->data, qm_shape_count(&filled), err);
}

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    array_source *self = state;
    if (index == 0)
        self->files_opened = 0;
    if (index == 0 || self->samples_read == self->split.samples)
        QM_TRY(open_next_file(self, err));
    qm_reading_describe(reading, &self->split, self->samples_read, self->path);
    for (size_t i = 0; i < self->file.count; i++)
        QM_TRY_AT(read_input(self, i, reading, err), err, "%s: input '%s'", reading->place,
                  self->file.ports[i].name);
    self->samples_read++;
    return QM_OK;
}

/* Reads every header, which gives the counts and finds a bad file before any work is done.
 * A file of one sample goes with stacks and with batches, but those two have no common join. */
static qm_status survey_files(array_source *self, qm_source *source, qm_error *err)
{
    const char *stack = NULL, *batch = NULL;
    while (self->files_opened < self->files->count) {
        QM_TRY(open_next_file(self, err));
        source->sample_count += self->split.samples;
        source->row_count += self->split.items;
        if (self->split.join == QM_JOIN_STACK)
            stack = self->path;
        else if (self->split.join == QM_JOIN_BATCH)
            batch = self->path;
        if (stack && batch)
            return QM_FAIL(err, QM_ERR_DATA,
                           "%s: is a stack of samples, but %s is a batch with one axis fewer; the "
                           "files of a folder must agree",
                           stack, batch);
    }
    qm_array_file_close(&self->file);
    source->join = self->files->is_folder ? QM_JOIN_STACK : self->split.join;
    if (batch)
        source->join = QM_JOIN_BATCH;
    return QM_OK;
}

static void close_source(void *state)
{
    array_source *self = state;
    qm_array_file_close(&self->file);
}

qm_status qm_source_open_arrays(qm_source *source, const qm_listing *files, qm_error *err)
{
    array_source *self = QM_NEW(&source->arena, array_source, 1);
    qm_npy *arrays = QM_NEW(&source->arena, qm_npy, source->port_count);
    qm_shape *shapes = QM_NEW(&source->arena, qm_shape, source->port_count);
    if (!self || !arrays || !shapes)
        return QM_NOMEM(err);
    *self = (array_source){.files = files,
                           .rows_are_steps = source->streams && !files->is_folder,
                           .file = {source->ports, arrays, source->port_count, NULL},
                           .shapes = shapes};
    source->state = self;
    source->read = read_sample;
    source->close = close_source;
    return survey_files(self, source, err);
}
