#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"

const char qm_os_separators[] = "/";

bool qm_os_stat(const char *path, struct stat *info)
{
    return stat(path, info) == 0;
}

bool qm_os_may_write(const char *path)
{
    return access(path, W_OK) == 0;
}

bool qm_os_resolve(const char *path, qm_os_path *out)
{
    _Static_assert(sizeof out->text >= PATH_MAX, "realpath() needs that much room");
    return realpath(path, out->text) != NULL;
}

int qm_os_open(const char *path)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int qm_os_create(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

bool qm_os_sync(int descriptor)
{
    return fsync(descriptor) == 0;
}

bool qm_os_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool qm_os_link(const char *from, const char *to)
{
    return linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0;
}

void qm_os_remove(const char *path)
{
    unlink(path);
}

/* A qm_signals has a bit for each. */
static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
enum { ENDINGS = sizeof endings / sizeof *endings };

static qm_signals among(const sigset_t *set)
{
    qm_signals signals = 0;
    for (unsigned i = 0; i < ENDINGS; i++)
        signals |= (unsigned)(sigismember(set, endings[i]) == 1) << i;
    return signals;
}

/* Gives those that were blocked before. */
static qm_signals change_mask(int how, qm_signals signals)
{
    sigset_t set, before;
    sigemptyset(&set);
    for (unsigned i = 0; i < ENDINGS; i++)
        if (signals >> i & 1)
            sigaddset(&set, endings[i]);
    return pthread_sigmask(how, &set, &before) == 0 ? among(&before) : 0;
}

qm_signals qm_os_hold_signals(void)
{
    qm_signals fatal = 0;
    for (unsigned i = 0; i < ENDINGS; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            fatal |= 1U << i;
    }
    return fatal & ~change_mask(SIG_BLOCK, fatal);
}

bool qm_os_is_ending(qm_signals held)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && (among(&pending) & held);
}

void qm_os_let_through(qm_signals held)
{
    change_mask(SIG_UNBLOCK, held);
}

const void *qm_os_map(int descriptor, size_t size)
{
    const void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return data == MAP_FAILED ? NULL : data; /* NOLINT(performance-no-int-to-ptr) */
}

void qm_os_unmap(const void *data, size_t size)
{
    munmap((void *)data, size);
}

void qm_os_release(const void *data, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = -(uintptr_t)data % page;
    if (size >= lead + page)
        madvise((char *)data + lead, (size - lead) / page * page, MADV_DONTNEED);
}

void *qm_os_alloc(size_t alignment, size_t size)
{
    void *memory = aligned_alloc(alignment, size);
#ifdef MADV_HUGEPAGE
    if (memory && alignment == QM_HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
#endif
    return memory;
}

size_t qm_os_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

size_t qm_os_cache_bytes(void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (bytes > 0)
        return (size_t)bytes;
#endif
    return QM_USUAL_CACHE;
}

double qm_os_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
