/* Choosing and opening the source behind a handle. */
#include <string.h>

#include "base/blame.h"
#include "data/preprocess.h"
#include "data/source.h"

/* A caller that was built against an older header passes a shorter struct. */
static qm_status complete_options(const qm_data_options *given, qm_data_options *out, qm_error *err)
{
    *out = (qm_data_options){0};
    if (!given)
        return QM_OK;
    if (given->size < sizeof given->size)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the data options do not state their size");
    memcpy(out, given, QM_MIN(given->size, sizeof *out));
    return QM_OK;
}

static qm_status open_files(qm_source *source, const char *path, const qm_data_options *given,
                            qm_error *err)
{
    qm_data_options options;
    QM_TRY(complete_options(given, &options, err));
    qm_listing *files = QM_NEW(&source->arena, qm_listing, 1);
    if (!files)
        return QM_NOMEM(err);
    QM_TRY(qm_listing_read(path, &source->arena, files, err));
    source->files = files;
    if (files->kind == QM_FILES_IMAGES) {
        QM_TRY_AT(qm_source_open_images(source, files, &options, err), err, "%s", path);
        return QM_OK;
    }
    if (qm_preprocess_is_set(&options))
        return QM_FAIL(err, QM_ERR_DATA,
                       "%s: holds arrays, which are fed as they are; " QM_IMAGE_FLAGS
                       " apply only to images",
                       path);
    if (files->kind == QM_FILES_PROTOS)
        return qm_source_open_protos(source, files, err);
    return qm_source_open_arrays(source, files, err);
}

static qm_status keep_if_open(qm_status status, qm_data **data)
{
    if (status != QM_OK) {
        qm_data_free(*data);
        *data = NULL;
    }
    return status;
}

qm_status qm_data_open_path(const char *path, const qm_signature *signature,
                            const qm_data_options *options, qm_data **out, qm_error *err)
{
    QM_TRY(qm_data_new(signature, out, err));
    return keep_if_open(
        QM_BLAMING_MEMORY(open_files(qm_data_source(*out), path, options, err), err), out);
}

qm_status qm_data_open_callback(qm_sample_fn *read, void *user, size_t count,
                                const qm_signature *signature, qm_data **out, qm_error *err)
{
    QM_TRY(qm_data_new(signature, out, err));
    return keep_if_open(qm_source_open_callback(qm_data_source(*out), read, user, count, err), out);
}

qm_status qm_data_open_memory(const qm_tensor *arrays, size_t batch_count,
                              const qm_signature *signature, qm_data **out, qm_error *err)
{
    QM_TRY(qm_data_new(signature, out, err));
    return keep_if_open(qm_source_open_memory(qm_data_source(*out), arrays, batch_count, err), out);
}

static qm_status read_nothing(void *state, size_t index, qm_reading *reading, qm_error *err)
{
    (void)state, (void)index, (void)err;
    *reading = (qm_reading){reading->inputs, .rows = 1, .place = "no input"};
    return QM_OK;
}

qm_status qm_data_open_empty(qm_data **out, qm_error *err)
{
    QM_TRY(qm_data_new(&(qm_signature){0}, out, err));
    qm_source *source = qm_data_source(*out);
    source->sample_count = source->row_count = 1;
    source->read = read_nothing;
    return QM_OK;
}
