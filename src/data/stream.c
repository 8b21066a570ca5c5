#include "data/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

qm_status qm_stream_open_file(qm_stream *stream, const char *path, qm_error *err)
{
    *stream = (qm_stream){.file = fopen(path, "rbe")};
    struct stat info;
    if (!stream->file || fstat(fileno(stream->file), &info) != 0)
        return QM_FAIL(err, QM_ERR_IO, "cannot open: %s", strerror(errno));
    stream->left = (uint64_t)info.st_size;
    return QM_OK;
}

qm_status qm_stream_open_entry(qm_stream *stream, zip_t *archive, uint64_t index, qm_error *err)
{
    *stream = (qm_stream){.entry = zip_fopen_index(archive, index, 0)};
    zip_stat_t info;
    if (!stream->entry || zip_stat_index(archive, index, 0, &info) != 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "cannot unpack: %s", zip_strerror(archive));
    stream->left = info.size;
    return QM_OK;
}

qm_status qm_stream_require(const qm_stream *stream, size_t size, qm_error *err)
{
    if (size <= stream->left)
        return QM_OK;
    return QM_FAIL(err, QM_ERR_FORMAT, "is truncated: at least %" PRIu64 " bytes are missing",
                   size - stream->left);
}

static qm_status read_file(FILE *file, void *buffer, size_t size, qm_error *err)
{
    if (fread(buffer, 1, size, file) == size)
        return QM_OK;
    return QM_FAIL(err, QM_ERR_IO, "cannot read: %s",
                   ferror(file) ? strerror(errno) : "it became shorter");
}

static qm_status read_entry(zip_file_t *entry, void *buffer, size_t size, bool is_last,
                            qm_error *err)
{
    const zip_int64_t got = zip_fread(entry, buffer, size);
    /* libzip compares the checksum only when it is asked for more than there is. */
    char beyond;
    if (got < 0 || ((is_last || (size_t)got < size) && zip_fread(entry, &beyond, 1) < 0))
        return QM_FAIL(err, QM_ERR_FORMAT, "is corrupt: %s", zip_file_strerror(entry));
    return (size_t)got == size ? QM_OK : QM_FAIL(err, QM_ERR_FORMAT, "is truncated");
}

qm_status qm_stream_read(qm_stream *stream, void *buffer, size_t size, qm_error *err)
{
    QM_TRY(qm_stream_require(stream, size, err));
    stream->left -= size;
    return stream->file ? read_file(stream->file, buffer, size, err)
                        : read_entry(stream->entry, buffer, size, stream->left == 0, err);
}

void qm_stream_close(qm_stream *stream)
{
    if (stream->file)
        (void)fclose(stream->file);
    if (stream->entry)
        zip_fclose(stream->entry);
    *stream = (qm_stream){0};
}
