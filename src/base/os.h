/* What differs between operating systems: os_posix.c and os_windows.c.
 *
 * Paths are UTF-8. A failure is false, -1 or NULL, and sets errno. */
#ifndef QM_BASE_OS_H
#define QM_BASE_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* The characters that end a folder's name in a path, or a drive's. */
extern const char qm_os_separators[];

/* Fills st_mode at least. */
bool qm_os_stat(const char *path, struct stat *info);
bool qm_os_may_write(const char *path);
/* The absolute path of a file or a folder that exists, with every link followed. */
typedef struct {
    char text[4096];
} qm_os_path;
bool qm_os_resolve(const char *path, qm_os_path *out);
/* Descriptors for bytes, which child processes do not inherit. Creating fails if the file exists.
 */
int qm_os_open(const char *path);
int qm_os_create(const char *path);
/* Waits until the bytes are on the disk. */
bool qm_os_sync(int descriptor);
/* Replaces what is at `to`, in one step. The file is closed. */
bool qm_os_rename(const char *from, const char *to);
/* Gives a file a second name. Not every file system can. */
bool qm_os_link(const char *from, const char *to);
void qm_os_remove(const char *path);

/* A set of the signals by which a process is asked to end, such as Ctrl-C's. */
typedef unsigned qm_signals;
/* Holds back in this thread, and in those that it starts, each that would end the process at once.
 * Gives those that were not held already. */
qm_signals qm_os_hold_signals(void);
/* Whether one of them has come, so that the process ends once they are let through. */
bool qm_os_is_ending(qm_signals held);
void qm_os_let_through(qm_signals held);

/* Read-only, and it outlasts the descriptor. `size` is not 0. */
const void *qm_os_map(int descriptor, size_t size);
void qm_os_unmap(const void *data, size_t size);
/* A hint that these mapped bytes need not stay in memory. */
void qm_os_release(const void *data, size_t size);

enum { QM_HUGE_PAGE = 2 << 20 };
/* For free(). `size` is a multiple of `alignment`, which serves speed only: Windows ignores it.
 * An alignment of QM_HUGE_PAGE asks for such pages. */
void *qm_os_alloc(size_t alignment, size_t size);
/* Those that this process may run on. */
size_t qm_os_processors(void);
/* The bytes of a core's second-level cache, or a usual size where the system does not tell. */
size_t qm_os_cache_bytes(void);
enum { QM_USUAL_CACHE = 512 * 1024 };
/* On a clock that never goes back. */
double qm_os_seconds(void);

#endif
