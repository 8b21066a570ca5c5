/* Samples from TensorProto files, laid out as in ONNX's test data: a folder for each sample. */
#include <stdlib.h>

#include "base/file.h"
#include "base/magic.h"
#include "base/text.h"
#include "data/source.h"
#include "data/split.h"
#include "data/values.h"
#include "onnx/onnx.h"

typedef struct {
    qm_tensor tensor;
    char *name; /* may be NULL */
} named_tensor;

typedef struct {
    const qm_source *source;
    const qm_listing *files; /* those of one folder stand together */
    size_t files_read;
    qm_shape *shapes; /* scratch: one per port */
} proto_source;

static size_t folder_length(const char *path)
{
    return (size_t)(qm_path_name(path) - path);
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int compare_folders(const char *a, const char *b)
{
    const int order = strncmp(a, b, QM_MIN(folder_length(a), folder_length(b)));
    return order ? order : compare_sizes(folder_length(a), folder_length(b));
}

/* Within a folder the shorter name goes first, which puts input_9.pb before input_10.pb. */
static int compare_files(const void *left, const void *right)
{
    const char *a = ((const qm_listed_file *)left)->path,
               *b = ((const qm_listed_file *)right)->path;
    int order = compare_folders(a, b);
    if (order == 0)
        order = compare_sizes(strlen(a), strlen(b));
    return order ? order : strcmp(a, b);
}

/* How many of the unread files lie in the same folder as the first. */
static size_t next_sample_size(const proto_source *self)
{
    const qm_listed_file *files = self->files->items + self->files_read;
    const size_t left = self->files->count - self->files_read;
    size_t count = 1;
    while (count < left && compare_folders(files[0].path, files[count].path) == 0)
        count++;
    return count;
}

static named_tensor *find_named(named_tensor *tensors, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (tensors[i].name && qm_same(tensors[i].name, name))
            return &tensors[i];
    return NULL;
}

/* Moves each port's tensor into `inputs`: by name if all names are there, else by position. */
static qm_status assign(const qm_source *source, named_tensor *tensors, size_t count,
                        qm_tensor *inputs, qm_error *err)
{
    bool by_name = true;
    for (size_t i = 0; i < source->port_count; i++)
        by_name = by_name && find_named(tensors, count, source->ports[i].name);
    if (!by_name && count != source->port_count)
        return QM_FAIL(err, QM_ERR_DATA, "holds %zu tensors, but the model has %zu inputs", count,
                       source->port_count);
    for (size_t i = 0; i < source->port_count; i++) {
        const qm_port *port = &source->ports[i];
        named_tensor *chosen = by_name ? find_named(tensors, count, port->name) : &tensors[i];
        inputs[i] = chosen->tensor;
        chosen->tensor.data = NULL;
        QM_TRY(qm_values_check_fit(port, &inputs[i], err));
        QM_TRY(qm_split_check_empty(port, &inputs[i].shape, err));
    }
    return QM_OK;
}

/* Other formats are looked for only after a failure, as a tensor's bytes may resemble any. */
static qm_status read_tensor(const char *path, named_tensor *out, qm_error *err)
{
    const qm_status status = qm_onnx_read_tensor(path, &out->tensor, &out->name, err);
    qm_bytes file;
    if (status == QM_OK || qm_file_map(path, &file, NULL) != QM_OK)
        return status;
    const qm_status named = qm_refuse_known_format(file, "a TensorProto", err);
    qm_file_unmap(&file);
    QM_TRY_AT(named, err, "%s", path);
    return status;
}

static qm_status read_tensors(const proto_source *self, named_tensor *tensors, size_t count,
                              qm_reading *reading, qm_error *err)
{
    const qm_listed_file *files = self->files->items + self->files_read;
    const size_t length = count > 1 ? folder_length(files[0].path) : strlen(files[0].path);
    (void)snprintf(reading->place, sizeof reading->place, "%.*s", (int)length, files[0].path);
    for (size_t i = 0; i < count; i++)
        QM_TRY(read_tensor(files[i].path, &tensors[i], err));
    QM_TRY_AT(assign(self->source, tensors, count, reading->inputs, err), err, "%s",
              reading->place);
    for (size_t i = 0; i < self->source->port_count; i++)
        self->shapes[i] = reading->inputs[i].shape;
    reading->rows = qm_sample_rows(self->shapes, self->source->port_count);
    return QM_OK;
}

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    proto_source *self = state;
    if (index == 0)
        self->files_read = 0;
    const size_t count = next_sample_size(self);
    named_tensor *tensors = calloc(count, sizeof *tensors);
    if (!tensors)
        return QM_NOMEM(err);
    const qm_status status = read_tensors(self, tensors, count, reading, err);
    for (size_t i = 0; i < count; i++) {
        free(tensors[i].tensor.data);
        free(tensors[i].name);
    }
    free(tensors);
    self->files_read += count;
    return status;
}

/* A TensorProto has no header to read apart, so counting the items takes a pass over the data. */
static qm_status survey_files(proto_source *self, qm_source *source, qm_error *err)
{
    qm_reading reading = {.inputs = QM_NEW(&source->arena, qm_tensor, source->port_count)};
    qm_status status = reading.inputs ? QM_OK : QM_NOMEM(err);
    while (status == QM_OK && self->files_read < self->files->count) {
        status = read_sample(self, source->sample_count++, &reading, err);
        source->row_count += reading.rows;
        qm_reading_clear(&reading, source->port_count);
    }
    return status;
}

qm_status qm_source_open_protos(qm_source *source, qm_listing *files, qm_error *err)
{
    proto_source *self = QM_NEW(&source->arena, proto_source, 1);
    qm_shape *shapes = QM_NEW(&source->arena, qm_shape, source->port_count);
    if (!self || !shapes)
        return QM_NOMEM(err);
    qsort(files->items, files->count, sizeof *files->items, compare_files);
    *self = (proto_source){.source = source, .files = files, .shapes = shapes};
    /* Subfolders sort last. Even a single one is a stack, so the count does not change the rank. */
    const bool has_subfolders = strchr(files->items[files->count - 1].name, '/');
    source->join = has_subfolders ? QM_JOIN_STACK : QM_JOIN_NONE;
    source->state = self;
    source->read = read_sample;
    return survey_files(self, source, err);
}
