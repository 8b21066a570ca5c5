#include "base/scratch_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Gives 0 or an error number. The room is taken at once, or a full disk would be a signal later. */
static int map_in(const char *folder, size_t size, void **out)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/qmill-XXXXXX", folder) >= (int)sizeof path)
        return ENAMETOOLONG;
    const int file = mkstemp(path);
    if (file < 0)
        return errno;
    unlink(path);
    int failure = posix_fallocate(file, 0, (off_t)size);
    if (!failure) {
        *out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        failure = *out == MAP_FAILED ? errno : 0;
    }
    close(file);
    return failure;
}

qm_status qm_map_scratch_file(size_t size, void **out, qm_error *err)
{
    const char *chosen = getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : "/tmp";
    const int failure = map_in(folder, size, out);
    if (failure)
        return QM_FAIL(err, QM_ERR_IO,
                       "cannot make a temporary file of %zu bytes in %s: %s; TMPDIR names another "
                       "folder",
                       size, folder, strerror(failure));
    return QM_OK;
}
