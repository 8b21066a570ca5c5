/* Samples from JPEG and PNG files: one image each, or as many as a fixed batch size asks for. */
#include <stdlib.h>

#include "data/preprocess.h"
#include "data/source.h"

typedef struct {
    const qm_listing *files;
    qm_image_plan plan;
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

static qm_status read_sample(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    const image_source *self = state;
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
    const size_t row_bytes = qm_tensor_bytes(batch) / rows;
    for (size_t i = 0; i < count; i++)
        QM_TRY(read_image(&self->plan, files[i].path, (uint8_t *)batch->data + i * row_bytes, err));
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
    return QM_OK;
}
