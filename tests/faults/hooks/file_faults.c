/* Brings a fault upon a program just before its Nth call that changes the file system:
 *
 *   FAULT_AT=N  FAULT_SIGNAL=NUMBER   the process gets that signal
 *   FAULT_AT=N                        the disk is full from then on
 *   FAULT_NO_LINKS=1                  the file system has no links, as FAT has none
 *
 * Each such call puts a dot on standard error, so that a test can count them. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLACEMENT __attribute__((visibility("default")))
#define NEXT(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Whether the call may go on. */
static bool step(bool needs_room)
{
    static long steps;
    const long at = setting("FAULT_AT"), number = setting("FAULT_SIGNAL");
    (void)fputc('.', stderr);
    /* Twice, as from an impatient user, or from timeout(1). */
    for (int i = ++steps == at && number ? 2 : 0; i > 0; i--)
        kill(getpid(), (int)number);
    errno = ENOSPC;
    return !needs_room || number || at == 0 || steps < at;
}

static bool link_step(void)
{
    errno = EPERM;
    return !setting("FAULT_NO_LINKS") && step(true);
}

REPLACEMENT int fsync(int fd)
{
    (void)fd;
    return step(true) ? 0 : -1;
}

REPLACEMENT int rename(const char *old, const char *new)
{
    struct stat replaced;
    return step(lstat(new, &replaced) != 0) ? NEXT(rename)(old, new) : -1;
}

REPLACEMENT int mkdir(const char *path, mode_t mode)
{
    return step(access(path, F_OK) != 0) ? NEXT(mkdir)(path, mode) : -1;
}

REPLACEMENT int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    return link_step() ? NEXT(linkat)(fromfd, from, tofd, to, flags) : -1;
}

REPLACEMENT int symlink(const char *from, const char *to)
{
    return link_step() ? NEXT(symlink)(from, to) : -1;
}

REPLACEMENT int unlink(const char *name)
{
    step(false);
    return NEXT(unlink)(name);
}
