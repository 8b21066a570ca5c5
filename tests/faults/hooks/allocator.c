#include "faults/hooks/allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the C library and the linker choose these names. */
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
size_t __sanitizer_get_current_allocated_bytes(void);
#else
#define REAL(name) __libc_##name
#endif

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);
void *__real_mmap64(void *at, size_t size, int access, int flags, int file, off64_t offset);
void *__wrap_mmap64(void *at, size_t size, int access, int flags, int file, off64_t offset);
int __real_munmap(void *at, size_t size);
int __wrap_munmap(void *at, size_t size);
int __wrap_fsync(int file);

/* These run before the sanitizers have started, too. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))
#define REPLACEMENT __attribute__((visibility("default"))) EARLY

static _Thread_local refusal_fn *refusal;
static atomic_size_t allocated, mapped;

void refuse_allocations(refusal_fn *refuses)
{
    refusal = refuses;
}

EARLY static bool is_refused(void)
{
    if (!refusal || !refusal())
        return false;
    errno = ENOMEM;
    return true;
}

/* AddressSanitizer counts by itself, also what its own strdup() allocates. */
EARLY static size_t size_of(void *block)
{
#ifdef __SANITIZE_ADDRESS__
    (void)block;
    return 0;
#else
    return malloc_usable_size(block);
#endif
}

size_t live_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    allocated = __sanitizer_get_current_allocated_bytes();
#endif
    return allocated + mapped;
}

EARLY static void *counted(void *block)
{
    allocated += size_of(block);
    return block;
}

REPLACEMENT void *malloc(size_t size)
{
    return is_refused() ? NULL : counted(REAL(malloc)(size));
}

REPLACEMENT void *calloc(size_t nmemb, size_t size)
{
    return is_refused() ? NULL : counted(REAL(calloc)(nmemb, size));
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size)
{
    return is_refused() ? NULL : counted(REAL(memalign)(alignment, size));
}

REPLACEMENT void *realloc(void *ptr, size_t size)
{
    if (is_refused())
        return NULL;
    allocated -= size_of(ptr);
    return counted(REAL(realloc)(ptr, size));
}

REPLACEMENT void free(void *ptr)
{
    allocated -= size_of(ptr);
    REAL(free)(ptr);
}

void *__wrap_mmap64(void *at, size_t size, int access, int flags, int file, off64_t offset)
{
    void *const failed = MAP_FAILED; /* NOLINT(performance-no-int-to-ptr) */
    void *data = is_refused() ? failed : __real_mmap64(at, size, access, flags, file, offset);
    mapped += data == failed ? 0 : size;
    return data;
}

int __wrap_munmap(void *at, size_t size)
{
    mapped -= size;
    return __real_munmap(at, size);
}

/* Thousands of runs would spend their time waiting for the disk. */
int __wrap_fsync(int file)
{
    (void)file;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */
