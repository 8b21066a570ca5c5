#include "data/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* A draft that is closed without its stream loses its name and stays open. */
static qm_status open_nameless(const char *path, FILE **out, qm_error *err)
{
    qm_draft draft;
    const qm_status status = qm_draft_open(&draft, path, err);
    *out = draft.stream;
    draft.stream = NULL;
    qm_draft_close(&draft);
    return status;
}

qm_status qm_spool_open(qm_spool *spool, const char *path, qm_error *err)
{
    *spool = (qm_spool){0};
    QM_TRY(open_nameless(path, &spool->entries, err));
    return open_nameless(path, &spool->elements, err);
}

void qm_spool_close(qm_spool *spool)
{
    if (spool->entries)
        (void)fclose(spool->entries);
    if (spool->elements)
        (void)fclose(spool->elements);
    *spool = (qm_spool){0};
}

/* After one failure the offsets are wrong, so ferror() makes every later write fail too. */
static qm_status append(FILE *file, const void *bytes, size_t size, qm_error *err)
{
    if ((size > 0 && fwrite(bytes, size, 1, file) != 1) || fflush(file) != 0 || ferror(file))
        return QM_FAIL(err, QM_ERR_IO, "cannot write: %s", strerror(errno));
    return QM_OK;
}

static qm_status read_at(FILE *file, uint64_t offset, void *buffer, size_t size, qm_error *err)
{
    if (pread(fileno(file), buffer, size, (off_t)offset) != (ssize_t)size)
        return QM_FAIL(err, QM_ERR_IO, "cannot read back what was written");
    return QM_OK;
}

qm_status qm_spool_append(qm_spool *spool, const qm_tensor *tensor, size_t padding, qm_error *err)
{
    const qm_spool_entry entry = {tensor->shape, padding, spool->size};
    spool->size += qm_tensor_bytes(tensor);
    QM_TRY(append(spool->elements, tensor->data, qm_tensor_bytes(tensor), err));
    return append(spool->entries, &entry, sizeof entry, err);
}

qm_status qm_spool_find(const qm_spool *spool, size_t index, qm_spool_entry *out, qm_error *err)
{
    return read_at(spool->entries, (uint64_t)index * sizeof *out, out, sizeof *out, err);
}

qm_status qm_spool_read(const qm_spool *spool, uint64_t offset, void *buffer, size_t size,
                        qm_error *err)
{
    return read_at(spool->elements, offset, buffer, size, err);
}
