#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"

static qm_status io_failure(const char *path, const char *action, qm_error *err)
{
    return QM_FAIL(err, QM_ERR_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

static qm_status require_regular(const struct stat *info, const char *path, qm_error *err)
{
    if (S_ISREG(info->st_mode))
        return QM_OK;
    return QM_FAIL(err, QM_ERR_IO, "%s: is %s", path,
                   S_ISDIR(info->st_mode) ? "a folder, not a file" : "not a regular file");
}

static qm_status map_descriptor(int descriptor, const char *path, qm_bytes *out, qm_error *err)
{
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return io_failure(path, "read", err);
    QM_TRY(require_regular(&info, path, err));
    if (info.st_size == 0)
        return QM_OK;
    if ((uintmax_t)info.st_size > PTRDIFF_MAX)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%s: is too large for this system's addresses",
                       path);
    const void *data = qm_os_map(descriptor, (size_t)info.st_size);
    if (!data)
        return io_failure(path, "read", err);
    *out = (qm_bytes){data, (size_t)info.st_size};
    return QM_OK;
}

qm_status qm_file_map(const char *path, qm_bytes *out, qm_error *err)
{
    *out = (qm_bytes){(const uint8_t *)"", 0};
    struct stat info;
    if (qm_os_stat(path, &info)) /* Windows would only deny access to a folder */
        QM_TRY(require_regular(&info, path, err));
    const int descriptor = qm_os_open(path);
    if (descriptor < 0)
        return io_failure(path, "open", err);
    const qm_status status = map_descriptor(descriptor, path, out, err);
    close(descriptor);
    return status;
}

void qm_file_unmap(qm_bytes *file)
{
    if (file->size)
        qm_os_unmap(file->data, file->size);
    *file = (qm_bytes){0};
}

void qm_file_release(qm_bytes part)
{
    qm_os_release(part.data, part.size);
}

const char *qm_path_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && !strchr(qm_os_separators, name[-1]))
        name--;
    return name;
}

bool qm_path_stays_inside(const char *path)
{
    for (const char *part = path; *part; part += strspn(part, qm_os_separators)) {
        const size_t length = strcspn(part, qm_os_separators);
        const bool names_a_drive = part[length] == ':';
        if (length == 0 || names_a_drive || (length == 2 && strncmp(part, "..", 2) == 0))
            return false;
        part += length;
    }
    return true;
}

/* mkstemp() would do, but its mode ignores the user's umask. */
static int create_draft(qm_draft *draft, size_t capacity)
{
    enum { ATTEMPTS = 1000 };
    const int folder_length = (int)(qm_path_name(draft->path) - draft->path);
    int descriptor = -1;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        (void)snprintf(draft->draft_path, capacity, "%.*s.qmill-%ld-%d.part", folder_length,
                       draft->path, (long)getpid(), attempt);
        descriptor = qm_os_create(draft->draft_path);
        if (descriptor >= 0 || errno != EEXIST)
            break;
    }
    return descriptor;
}

qm_status qm_draft_open(qm_draft *draft, const char *path, qm_error *err)
{
    *draft = (qm_draft){0};
    struct stat info;
    if (qm_os_stat(path, &info)) {
        QM_TRY(require_regular(&info, path, err));
        if (!qm_os_may_write(path))
            return io_failure(path, "write", err);
    }
    const size_t capacity = strlen(path) + 64;
    draft->path = strdup(path);
    draft->draft_path = calloc(capacity, 1);
    if (!draft->path || !draft->draft_path)
        return QM_NOMEM(err);
    const int descriptor = create_draft(draft, capacity);
    if (descriptor < 0) {
        draft->draft_path[0] = '\0';
        return io_failure(path, "write", err);
    }
    draft->stream = fdopen(descriptor, "w+b");
    if (!draft->stream) {
        close(descriptor);
        return QM_NOMEM(err);
    }
    return QM_OK;
}

qm_status qm_draft_flush(qm_draft *draft, qm_error *err)
{
    if (fflush(draft->stream) != 0 || ferror(draft->stream) || !qm_os_sync(fileno(draft->stream)))
        return io_failure(draft->path, "write", err);
    return QM_OK;
}

qm_status qm_draft_commit(qm_draft *draft, qm_error *err)
{
    QM_TRY(qm_draft_flush(draft, err));
    const bool closed = fclose(draft->stream) == 0;
    draft->stream = NULL;
    if (!closed || !qm_os_rename(draft->draft_path, draft->path))
        return io_failure(draft->path, "write", err);
    draft->draft_path[0] = '\0';
    return QM_OK;
}

void qm_draft_close(qm_draft *draft)
{
    if (draft->stream)
        (void)fclose(draft->stream);
    if (draft->draft_path && draft->draft_path[0])
        qm_os_remove(draft->draft_path);
    free(draft->path);
    free(draft->draft_path);
    *draft = (qm_draft){0};
}
