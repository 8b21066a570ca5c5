#include "base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

enum { BLOCK_BYTES = 32 * 1024 };

struct qm_arena_block {
    struct qm_arena_block *next;
    max_align_t bytes[];
};

void *qm_alloc_aligned(size_t bytes)
{
    if (bytes > PTRDIFF_MAX)
        return NULL;
    return qm_os_alloc(QM_CACHE_LINE, qm_round_up(QM_MAX(bytes, 1), QM_CACHE_LINE));
}

void *qm_arena_alloc(qm_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return NULL;
    bytes = qm_round_up(QM_MAX(bytes, 1), alignof(max_align_t));
    if (!arena->blocks || bytes > arena->capacity - arena->used) {
#if defined __SANITIZE_ADDRESS__ || defined QM_BLOCK_EACH
        const size_t capacity = bytes; /* so that overruns are seen, and each can be made to fail */
#else
        const size_t capacity = QM_MAX(bytes, BLOCK_BYTES);
#endif
        struct qm_arena_block *block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->next = arena->blocks;
        *arena = (qm_arena){.blocks = block, .capacity = capacity};
    }
    void *start = (char *)arena->blocks->bytes + arena->used;
    arena->used += bytes;
    return start;
}

void *qm_arena_copy(qm_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = qm_arena_alloc(arena, count, size);
    if (copy && count)
        memcpy(copy, items, count * size);
    return copy;
}

char *qm_arena_string(qm_arena *arena, const char *text)
{
    return qm_arena_copy(arena, text, strlen(text) + 1, 1);
}

char *qm_arena_printf(qm_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : qm_arena_alloc(arena, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void qm_arena_free(qm_arena *arena)
{
    for (struct qm_arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (qm_arena){0};
}

void *qm_vec_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    const size_t wanted = count ? 2 * count : 8;
    void *grown = wanted > PTRDIFF_MAX / size ? NULL : realloc(items, wanted * size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}
