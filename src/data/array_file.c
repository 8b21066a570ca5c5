#include "data/array_file.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "data/content.h"
#include "data/values.h"

static qm_status open_npy(qm_array_file *file, const char *path, qm_error *err)
{
    if (file->count != 1)
        return QM_FAIL(err, QM_ERR_DATA,
                       "holds one array, but the model has %zu inputs; give a .npz file keyed by "
                       "input name",
                       file->count);
    QM_TRY(qm_stream_open_file(&file->arrays[0].stream, path, err));
    return qm_npy_start(&file->arrays[0], err);
}

static const char *entry_name(zip_t *archive, zip_int64_t index)
{
    const char *name = zip_get_name(archive, (zip_uint64_t)index, 0);
    return name ? name : "";
}

/* NumPy stores key "x" as entry "x.npy". */
static size_t key_length(const char *entry)
{
    const char *dot = strrchr(entry, '.');
    return dot && qm_same(dot, ".npy") ? (size_t)(dot - entry) : strlen(entry);
}

/* Negative if the key is absent. */
static zip_int64_t find_key(zip_t *archive, const char *key)
{
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *entry = entry_name(archive, i);
        if (key_length(entry) == strlen(key) && strncmp(entry, key, strlen(key)) == 0)
            return i;
    }
    return -1;
}

static qm_status missing_key(zip_t *archive, const char *key, qm_error *err)
{
    if (zip_name_locate(archive, "data.pkl", ZIP_FL_NODIR) >= 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "is a PyTorch file, not NumPy data");
    const zip_int64_t count = zip_get_num_entries(archive, 0);
    qm_error_set(err, "has no array for input '%s'; %s", key,
                 count > 0 ? "its keys are " : "it has no keys");
    for (zip_int64_t i = 0; i < count; i++) {
        const char *entry = entry_name(archive, i);
        qm_error_append(err, "%s'%.*s'", i > 0 ? ", " : "", (int)key_length(entry), entry);
    }
    return QM_ERR_DATA;
}

static qm_status open_key(zip_t *archive, const char *key, qm_npy *array, qm_error *err)
{
    const zip_int64_t index = find_key(archive, key);
    if (index < 0)
        return missing_key(archive, key, err);
    QM_TRY_AT(qm_stream_open_entry(&array->stream, archive, (uint64_t)index, err), err,
              "array '%s'", key);
    QM_TRY_AT(qm_npy_start(array, err), err, "array '%s'", key);
    return QM_OK;
}

static qm_status unreadable_archive(int code, qm_error *err)
{
    if (code == ZIP_ER_MEMORY)
        return QM_NOMEM(err);
    /* The file began as an archive does, so it is the directory at its end that is missing. */
    if (code == ZIP_ER_NOZIP)
        return QM_FAIL(err, QM_ERR_FORMAT, "is truncated: the end of the zip archive is missing");
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    qm_error_set(err, "cannot unpack: %s", zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return QM_ERR_FORMAT;
}

/* Masks and blank images pack a thousandfold, so any ratio is allowed up to a size. */
static qm_status check_expansion(const qm_array_file *file, const char *path, qm_error *err)
{
    enum { FREE_BYTES = 1 << 30, MOST_RATIO = 100 };
    struct stat info;
    const uint64_t packed = stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
    uint64_t unpacked = 0;
    for (size_t i = 0; i < file->count; i++)
        if (__builtin_add_overflow(unpacked, file->arrays[i].stream.left, &unpacked))
            unpacked = UINT64_MAX;
    if (unpacked <= FREE_BYTES || unpacked / MOST_RATIO <= packed)
        return QM_OK;
    return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                   "its %" PRIu64 " bytes unpack to %" PRIu64 "; past 1 GiB, the limit is %d times "
                   "as many, so save it without compression",
                   packed, unpacked, MOST_RATIO);
}

static qm_status open_npz(qm_array_file *file, const char *path, qm_error *err)
{
    int code = 0;
    file->archive = zip_open(path, ZIP_RDONLY, &code);
    if (!file->archive)
        return unreadable_archive(code, err);
    for (size_t i = 0; i < file->count; i++)
        QM_TRY(open_key(file->archive, file->ports[i].name, &file->arrays[i], err));
    return check_expansion(file, path, err);
}

/* Bare bytes are taken for the input's own type, if NumPy has no other way to save that. */
static qm_status settle_type(const qm_port *port, qm_npy_header *header, qm_error *err)
{
    if (!header->opaque)
        return qm_values_check_type(port, header->dtype, err);
    const size_t size = qm_dtype_size(header->dtype);
    if (qm_npy_has_type(port->dtype) || qm_dtype_size(port->dtype) != size)
        return QM_FAIL(err, QM_ERR_DATA, "input '%s' takes %s, but the data is untyped (V%zu)",
                       port->name, qm_dtype_name(port->dtype), size);
    header->dtype = port->dtype;
    return QM_OK;
}

qm_status qm_array_file_open(qm_array_file *file, const char *path, qm_error *err)
{
    qm_content content;
    QM_TRY(qm_content_of_file(path, QM_CONTENT_ARRAYS, &content, err));
    QM_TRY_AT(content == QM_CONTENT_NPZ ? open_npz(file, path, err) : open_npy(file, path, err),
              err, "%s", path);
    for (size_t i = 0; i < file->count; i++)
        QM_TRY_AT(settle_type(&file->ports[i], &file->arrays[i].header, err), err, "%s", path);
    return QM_OK;
}

void qm_array_file_close(qm_array_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        qm_npy_close(&file->arrays[i]);
    if (file->archive)
        zip_discard(file->archive);
    file->archive = NULL;
}
