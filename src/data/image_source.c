/* Samples from JPEG and PNG files: one image each, or as many as a fixed batch size asks for. */
#include <stdlib.h>
#include <string.h>

#include "data/preprocess.h"
#include "data/source.h"

enum { MOST_AHEAD = 32, AHEAD_PER_THREAD = 4 };

typedef struct {
    const qm_listing *files;
    qm_image_plan plan;
    /* The files from `first` to `end`, decoded ahead. NULL once taken, or if that failed. */
    void *ahead[MOST_AHEAD];
    size_t first, end;
} image_source;

static qm_status read_image(const qm_image_plan *plan, const char *path, void *out, qm_error *err)
{
    qm_image image;
    qm_status status = qm_image_load(path, plan->channels, &image, err);
    if (status == QM_OK) {
        status = qm_preprocess_apply(plan, &image, out, err);
        if (status != QM_OK)
            qm_error_locate(err, "%s", path);
    }
    free(image.pixels);
    return status;
}

static size_t image_bytes(const qm_image_plan *plan)
{
    return qm_shape_span(&plan->shape, 1, plan->shape.rank) * qm_dtype_size(plan->dtype);
}

static void drop_ahead(void *state)
{
    image_source *self = state;
    for (; self->end > self->first; self->end--)
        free(self->ahead[self->end - self->first - 1]);
}

/* A file that fails is read again in its turn, which gives the message. */
static void decode_ahead(void *state, size_t item, size_t worker)
{
    (void)worker;
    image_source *self = state;
    void *image = malloc(image_bytes(&self->plan));
    if (image && read_image(&self->plan, self->files->items[self->first + item].path, image,
                            NULL) != QM_OK) {
        free(image);
        image = NULL;
    }
    self->ahead[item] = image;
}

static void read_ahead(void *state, size_t index, const qm_threads *threads)
{
    image_source *self = state;
    const size_t rows = (size_t)self->plan.shape.dims[0], first = index * rows;
    if (first > self->first && first < self->end)
        return;
    drop_ahead(self);
    const size_t wanted = qm_round_up(AHEAD_PER_THREAD * qm_threads_count(threads), rows);
    self->first = first;
    self->end = QM_MIN(first + QM_MIN(wanted, MOST_AHEAD), self->files->count);
    qm_threads_run(threads, self->end - first, decode_ahead, self);
}

static qm_status take_image(image_source *self, size_t file, void *out, qm_error *err)
{
    void **ahead =
        file >= self->first && file < self->end ? &self->ahead[file - self->first] : NULL;
    if (!ahead || !*ahead)
        return read_image(&self->plan, self->files->items[file].path, out, err);
    memcpy(out, *ahead, image_bytes(&self->plan));
    free(*ahead);
    *ahead = NULL;
    return QM_OK;
}

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    image_source *self = state;
    const size_t rows = (size_t)self->plan.shape.dims[0];
    const size_t count = QM_MIN(rows, self->files->count - index * rows);
    const qm_listed_file *files = self->files->items + index * rows;
    reading->rows = rows;
    reading->padding = rows - count;
    (void)snprintf(reading->place, sizeof reading->place, "%s%s%s", files[0].path,
                   count > 1 ? " to " : "", count > 1 ? files[count - 1].name : "");

    qm_tensor *batch = &reading->inputs[0];
    *batch = (qm_tensor){self->plan.dtype, self->plan.shape, NULL};
    QM_TRY_AT(qm_tensor_alloc(batch, err), err, "%s", reading->place);
    for (size_t i = 0; i < count; i++)
        QM_TRY(take_image(self, index * rows + i,
                          (uint8_t *)batch->data + i * image_bytes(&self->plan), err));
    return QM_OK;
}

qm_status qm_source_open_images(qm_source *source, const qm_listing *files,
                                const qm_data_options *options, qm_error *err)
{
    if (source->port_count != 1)
        return QM_FAIL(err, QM_ERR_DATA,
                       "images feed one input, but the model has %zu; give .npz files keyed by "
                       "input name",
                       source->port_count);
    image_source *self = QM_NEW(&source->arena, image_source, 1);
    if (!self)
        return QM_NOMEM(err);
    self->files = files;
    QM_TRY(qm_preprocess_plan(&source->ports[0], options, &self->plan, err));
    source->sample_count = qm_divide_up(files->count, (size_t)self->plan.shape.dims[0]);
    source->row_count = files->count;
    source->join = QM_JOIN_BATCH;
    source->images = files;
    source->state = self;
    source->read = read_sample;
    source->read_ahead = read_ahead;
    source->close = drop_ahead;
    return QM_OK;
}
