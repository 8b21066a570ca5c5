#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

#include "base/os.h"

const char qm_os_separators[] = "/\\:";

typedef struct {
    wchar_t text[4096];
} wide_path;

static bool widen(const char *path, wide_path *wide)
{
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->text,
                            ARRAYSIZE(wide->text)))
        return true;
    errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ;
    return false;
}

/* After a call of Windows itself, which leaves errno alone. */
static void set_errno(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        errno = ENOENT;
        break;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        errno = EACCES;
        break;
    case ERROR_ALREADY_EXISTS:
        errno = EEXIST;
        break;
    case ERROR_NOT_ENOUGH_MEMORY:
        errno = ENOMEM;
        break;
    default:
        errno = EIO;
    }
}

bool qm_os_stat(const char *path, struct stat *info)
{
    wide_path wide;
    struct _stat64 own;
    if (!widen(path, &wide) || _wstat64(wide.text, &own) != 0)
        return false;
    *info = (struct stat){.st_mode = own.st_mode};
    return true;
}

bool qm_os_resolve(const char *path, qm_os_path *out)
{
    wide_path wide;
    if (!widen(path, &wide))
        return false;
    HANDLE file = CreateFileW(wide.text, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                              NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        set_errno();
        return false;
    }
    const DWORD length = GetFinalPathNameByHandleW(file, wide.text, ARRAYSIZE(wide.text), 0);
    const bool found =
        length > 0 && length < ARRAYSIZE(wide.text) &&
        WideCharToMultiByte(CP_UTF8, 0, wide.text, -1, out->text, sizeof out->text, NULL, NULL);
    if (!found)
        set_errno();
    CloseHandle(file);
    return found;
}

bool qm_os_may_write(const char *path)
{
    wide_path wide;
    return widen(path, &wide) && _waccess(wide.text, W_OK) == 0;
}

static int open_bytes(const char *path, int flags)
{
    wide_path wide;
    if (!widen(path, &wide))
        return -1;
    return _wopen(wide.text, flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

int qm_os_open(const char *path)
{
    return open_bytes(path, _O_RDONLY);
}

int qm_os_create(const char *path)
{
    return open_bytes(path, _O_RDWR | _O_CREAT | _O_EXCL);
}

bool qm_os_sync(int descriptor)
{
    return _commit(descriptor) == 0;
}

bool qm_os_rename(const char *from, const char *to)
{
    wide_path wide_from, wide_to;
    if (!widen(from, &wide_from) || !widen(to, &wide_to))
        return false;
    if (MoveFileExW(wide_from.text, wide_to.text, MOVEFILE_REPLACE_EXISTING))
        return true;
    set_errno();
    return false;
}

bool qm_os_link(const char *from, const char *to)
{
    wide_path wide_from, wide_to;
    if (!widen(from, &wide_from) || !widen(to, &wide_to))
        return false;
    if (CreateHardLinkW(wide_to.text, wide_from.text, NULL))
        return true;
    set_errno();
    return false;
}

void qm_os_remove(const char *path)
{
    wide_path wide;
    if (widen(path, &wide))
        DeleteFileW(wide.text);
}

/* Windows handles Ctrl-C on a thread of its own, which another cannot hold back. */
qm_signals qm_os_hold_signals(void)
{
    return 0;
}

bool qm_os_is_ending(qm_signals held)
{
    return held != 0;
}

void qm_os_let_through(qm_signals held)
{
    (void)held;
}

const void *qm_os_map(int descriptor, size_t size)
{
    const HANDLE mapping =
        CreateFileMappingW((HANDLE)_get_osfhandle(descriptor), NULL, PAGE_READONLY, 0, 0, NULL);
    const void *data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size) : NULL;
    if (!data)
        set_errno();
    if (mapping)
        CloseHandle(mapping);
    return data;
}

void qm_os_unmap(const void *data, size_t size)
{
    (void)size;
    UnmapViewOfFile(data);
}

void qm_os_release(const void *data, size_t size)
{
    VirtualUnlock((void *)data, size); /* pages that are not locked leave the working set */
}

/* free() cannot release what _aligned_malloc() gives. */
void *qm_os_alloc(size_t alignment, size_t size)
{
    (void)alignment;
    return malloc(size);
}

size_t qm_os_processors(void)
{
    DWORD_PTR allowed, all;
    const bool known = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed;
    return known ? (size_t)__builtin_popcountll(allowed) : 1;
}

size_t qm_os_cache_bytes(void)
{
    return QM_USUAL_CACHE;
}

double qm_os_seconds(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}
