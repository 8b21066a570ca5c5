#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

qm_status qm_file_failure(const char *path, const char *action, qm_error *err)
{
    const int cause = errno;
    return QM_FAIL(err, cause == ENOMEM ? QM_ERR_NOMEM : QM_ERR_IO, "%s: cannot %s: %s", path,
                   action, strerror(cause));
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
        return qm_file_failure(path, "read", err);
    QM_TRY(require_regular(&info, path, err));
    if (info.st_size == 0)
        return QM_OK;
    if ((uintmax_t)info.st_size > PTRDIFF_MAX)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%s: is too large for this system's addresses",
                       path);
    const void *data = qm_os_map(descriptor, (size_t)info.st_size);
    if (!data)
        return qm_file_failure(path, "read", err);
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
        return qm_file_failure(path, "open", err);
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

enum { MOST_ATTEMPTS = 1000, NAME_ROOM = 64 };

static qm_status start_draft(qm_draft *draft, const char *path, qm_error *err)
{
    *draft = (qm_draft){.path = strdup(path), .draft_path = calloc(strlen(path) + NAME_ROOM, 1)};
    draft->held = qm_os_hold_signals();
    return draft->path && draft->draft_path ? QM_OK : QM_NOMEM(err);
}

/* Names the draft anew for as long as the last name was taken. Past that, it has none. mkstemp()
 * would do, but its mode ignores the user's umask. */
static bool try_name(qm_draft *draft, int attempt)
{
    draft->draft_path[0] = '\0';
    if (attempt > 0 && (errno != EEXIST || attempt == MOST_ATTEMPTS))
        return false;
    const size_t folder = (size_t)(qm_path_name(draft->path) - draft->path);
    memcpy(draft->draft_path, draft->path, folder);
    (void)snprintf(draft->draft_path + folder, NAME_ROOM, ".qmill-%ld-%d.part", (long)getpid(),
                   attempt);
    return true;
}

qm_status qm_draft_open(qm_draft *draft, const char *path, qm_error *err)
{
    QM_TRY(start_draft(draft, path, err));
    struct stat info;
    if (qm_os_stat(path, &info)) {
        QM_TRY(require_regular(&info, path, err));
        if (!qm_os_may_write(path))
            return qm_file_failure(path, "write", err);
    }
    int descriptor = -1;
    for (int attempt = 0; descriptor < 0 && try_name(draft, attempt); attempt++)
        descriptor = qm_os_create(draft->draft_path);
    if (descriptor < 0)
        return qm_file_failure(path, "write", err);
    draft->stream = fdopen(descriptor, "w+b");
    if (!draft->stream) {
        close(descriptor);
        return QM_NOMEM(err);
    }
    return QM_OK;
}

qm_status qm_draft_finish(qm_draft *draft, qm_error *err)
{
    FILE *stream = draft->stream;
    if (fflush(stream) != 0 || ferror(stream) || !qm_os_sync(fileno(stream)))
        return qm_file_failure(draft->path, "write", err);
    draft->stream = NULL;
    if (fclose(stream) != 0)
        return qm_file_failure(draft->path, "write", err);
    return qm_os_is_ending(draft->held) ? QM_FAIL(err, QM_ERR_CANCELLED, "cancelled") : QM_OK;
}

qm_status qm_draft_commit(qm_draft *draft, qm_error *err)
{
    if (draft->stream)
        QM_TRY(qm_draft_finish(draft, err));
    if (!qm_os_rename(draft->draft_path, draft->path))
        return qm_file_failure(draft->path, "write", err);
    qm_draft_keep(draft);
    return QM_OK;
}

qm_status qm_draft_twin(const qm_draft *draft, qm_draft *twin, qm_error *err)
{
    QM_TRY(start_draft(twin, draft->path, err));
    for (int attempt = 0; try_name(twin, attempt); attempt++)
        if (qm_os_link(draft->draft_path, twin->draft_path))
            return QM_OK;
    return errno == ENOSPC ? qm_file_failure(draft->path, "write", err) : QM_OK;
}

void qm_draft_keep(qm_draft *draft)
{
    draft->draft_path[0] = '\0';
}

void qm_draft_close(qm_draft *draft)
{
    if (draft->stream)
        (void)fclose(draft->stream);
    if (draft->draft_path && draft->draft_path[0])
        qm_os_remove(draft->draft_path);
    free(draft->path);
    free(draft->draft_path);
    qm_os_let_through(draft->held);
    *draft = (qm_draft){0};
}
