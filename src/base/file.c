#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
    const void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return io_failure(path, "read", err);
    *out = (qm_bytes){data, (size_t)info.st_size};
    return QM_OK;
}

qm_status qm_file_map(const char *path, qm_bytes *out, qm_error *err)
{
    *out = (qm_bytes){(const uint8_t *)"", 0};
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return io_failure(path, "open", err);
    const qm_status status = map_descriptor(descriptor, path, out, err);
    close(descriptor);
    return status;
}

void qm_file_unmap(qm_bytes *file)
{
    if (file->size)
        munmap((void *)file->data, file->size);
    *file = (qm_bytes){0};
}

void qm_file_release(qm_bytes part)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = -(uintptr_t)part.data % page;
    if (part.size >= lead + page)
        madvise((void *)(part.data + lead), (part.size - lead) / page * page, MADV_DONTNEED);
}

const char *qm_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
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
        descriptor = open(draft->draft_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            break;
    }
    return descriptor;
}

qm_status qm_draft_open(qm_draft *draft, const char *path, qm_error *err)
{
    *draft = (qm_draft){0};
    struct stat info;
    if (stat(path, &info) == 0) {
        QM_TRY(require_regular(&info, path, err));
        if (access(path, W_OK) != 0)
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
    if (fflush(draft->stream) != 0 || ferror(draft->stream) || fsync(fileno(draft->stream)) != 0)
        return io_failure(draft->path, "write", err);
    return QM_OK;
}

qm_status qm_draft_commit(qm_draft *draft, qm_error *err)
{
    QM_TRY(qm_draft_flush(draft, err));
    if (rename(draft->draft_path, draft->path) != 0)
        return io_failure(draft->path, "write", err);
    draft->draft_path[0] = '\0';
    return QM_OK;
}

void qm_draft_close(qm_draft *draft)
{
    if (draft->stream)
        (void)fclose(draft->stream);
    if (draft->draft_path && draft->draft_path[0])
        unlink(draft->draft_path);
    free(draft->path);
    free(draft->draft_path);
    *draft = (qm_draft){0};
}
