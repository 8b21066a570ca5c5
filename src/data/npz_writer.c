#include "data/npz_writer.h"

#include <errno.h>
#include <string.h>
#include <zip.h>

#include "base/blame.h"
#include "base/memory.h"
#include "data/npy_header.h"

/* Gives libzip the bytes of one .npy file when it asks for them. */
typedef struct {
    const qm_spool *spool;
    const qm_npz_array *array;
    qm_npy_prefix prefix;
    uint64_t size, served;
    size_t next_tensor;
    uint64_t offset, left; /* of what the current tensor has yet to give */
} npy_feed;

static qm_status start_next_tensor(npy_feed *feed)
{
    qm_spool_entry entry;
    QM_TRY(qm_spool_find(feed->spool, feed->next_tensor, &entry, NULL));
    if (feed->array->drops_padding)
        entry.shape.dims[0] -= (int64_t)entry.padding;
    feed->next_tensor += feed->array->step;
    feed->offset = entry.offset;
    feed->left = qm_shape_count(&entry.shape) * qm_dtype_size(feed->array->dtype);
    return QM_OK;
}

/* Serves up to *size bytes, and sets it to how many. */
static qm_status serve(npy_feed *feed, void *buffer, uint64_t *size)
{
    if (feed->served < feed->prefix.size) {
        *size = QM_MIN(*size, feed->prefix.size - feed->served);
        memcpy(buffer, feed->prefix.bytes + feed->served, *size);
    } else {
        while (feed->left == 0 && feed->served < feed->size)
            QM_TRY(start_next_tensor(feed));
        *size = QM_MIN(*size, feed->left);
        QM_TRY(qm_spool_read(feed->spool, feed->offset, buffer, *size, NULL));
        feed->offset += *size;
        feed->left -= *size;
    }
    feed->served += *size;
    return QM_OK;
}

static zip_int64_t on_command(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    npy_feed *feed = user;
    switch (command) {
    case ZIP_SOURCE_OPEN:
        feed->served = feed->left = 0;
        feed->next_tensor = feed->array->first;
        return 0;
    case ZIP_SOURCE_READ:
        return serve(feed, data, &size) == QM_OK ? (zip_int64_t)size : -1;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->size = feed->size;
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){ZIP_ER_READ, EIO, NULL}, data, size);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    default:
        return 0; /* there is nothing to close or free */
    }
}

static qm_status archive_failure(zip_t *archive, qm_error *err)
{
    return QM_FAIL(err, QM_ERR_IO, "cannot write: %s", zip_strerror(archive));
}

static qm_status add_entry(zip_t *archive, const char *name, npy_feed *feed, qm_error *err)
{
    enum { JANUARY_1_1980 = 1 << 5 | 1 }; /* the first date that zip has, which NumPy uses too */
    zip_source_t *source = zip_source_function(archive, on_command, feed);
    if (!source)
        return QM_NOMEM(err);
    const zip_int64_t index = zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS);
    if (index < 0) {
        zip_source_free(source);
        return archive_failure(archive, err);
    }
    if (zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive, (zip_uint64_t)index, 0, JANUARY_1_1980, 0) != 0)
        return archive_failure(archive, err);
    return QM_OK;
}

static qm_status add_array(zip_t *archive, const qm_spool *spool, const qm_npz_array *array,
                           qm_arena *arena, qm_error *err)
{
    npy_feed *feed = QM_NEW(arena, npy_feed, 1);
    const char *name = qm_arena_printf(arena, "%s.npy", array->key);
    if (!feed || !name)
        return QM_NOMEM(err);
    if (zip_name_locate(archive, name, 0) >= 0)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "two arrays would have the key '%s'", array->key);
    *feed = (npy_feed){.spool = spool, .array = array};
    feed->prefix = qm_npy_header_write(array->dtype, &array->shape);
    feed->size = feed->prefix.size + qm_shape_count(&array->shape) * qm_dtype_size(array->dtype);
    return add_entry(archive, name, feed, err);
}

static qm_status write_archive(const char *path, const qm_spool *spool, const qm_npz_array *arrays,
                               size_t count, qm_error *err)
{
    zip_t *archive = zip_open(path, ZIP_TRUNCATE, NULL);
    if (!archive)
        return QM_FAIL(err, QM_ERR_IO, "cannot write: %s", strerror(errno));
    qm_arena feeds = {0};
    qm_status status = QM_OK;
    for (size_t i = 0; status == QM_OK && i < count; i++)
        status = add_array(archive, spool, &arrays[i], &feeds, err);
    if (status == QM_OK && zip_close(archive) != 0)
        status = archive_failure(archive, err);
    if (status != QM_OK)
        zip_discard(archive);
    qm_arena_free(&feeds);
    return status;
}

qm_status qm_npz_write(qm_draft *draft, const qm_spool *spool, const qm_npz_array *arrays,
                       size_t count, qm_error *err)
{
    QM_TRY(QM_BLAMING_MEMORY(write_archive(draft->draft_path, spool, arrays, count, err), err));
    /* libzip put a new file under the draft's name, and that is the one to be flushed. */
    (void)fclose(draft->stream);
    draft->stream = fopen(draft->draft_path, "r+be");
    return draft->stream
               ? QM_OK
               : qm_blame_memory(QM_FAIL(err, QM_ERR_IO, "cannot write: %s", strerror(errno)), err);
}
