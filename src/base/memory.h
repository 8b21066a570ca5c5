/* Allocation: arenas, growing arrays and aligned blocks. Failure is NULL or false, never fatal. */
#ifndef QM_BASE_MEMORY_H
#define QM_BASE_MEMORY_H

#include "base/error.h"

#define QM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define QM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define QM_MAX(a, b) ((a) > (b) ? (a) : (b))

enum { QM_CACHE_LINE = 64 };

static inline size_t qm_divide_up(size_t value, size_t step)
{
    return (value + step - 1) / step;
}

static inline size_t qm_round_up(size_t value, size_t step)
{
    return qm_divide_up(value, step) * step;
}

/* A number from a file as a size. One that is negative, or that a 32-bit size_t would cut short,
 * becomes a size that no tensor has, and that still leaves room for a sum. */
static inline size_t qm_to_size(int64_t number)
{
    return (uint64_t)number > PTRDIFF_MAX ? PTRDIFF_MAX : (size_t)number;
}

/* Uninitialized, on a cache line where the system allows, and not NULL for zero bytes. Release it
 * with free(). */
void *qm_alloc_aligned(size_t bytes);

/* Many allocations with one lifetime. A zeroed arena is ready for use. */
typedef struct {
    struct qm_arena_block *blocks;
    size_t used, capacity; /* of the first block */
} qm_arena;

/* Zeroed, aligned for any type, and not NULL for a count of zero. */
void *qm_arena_alloc(qm_arena *arena, size_t count, size_t size);
void *qm_arena_copy(qm_arena *arena, const void *items, size_t count, size_t size);
char *qm_arena_printf(qm_arena *arena, const char *format, ...) QM_PRINTF(2, 3);
char *qm_arena_string(qm_arena *arena, const char *text);
/* Frees everything, and leaves the arena ready for use. */
void qm_arena_free(qm_arena *arena);

#define QM_NEW(arena, type, count) ((type *)qm_arena_alloc(arena, count, sizeof(type)))

/* A growing array. A zeroed one is empty; release it with free(vec.items). */
#define QM_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Appends an item, and yields false if there is no memory for it. */
#define QM_PUSH(vec, ...)                                                                          \
    (((vec).items = qm_vec_grow((vec).items, (vec).count, &(vec).capacity, sizeof *(vec).items),   \
      (vec).items && (vec).count < (vec).capacity)                                                 \
         ? ((vec).items[(vec).count++] = (__VA_ARGS__), true)                                      \
         : false)

/* Makes room for one more item. On failure it returns `items` and leaves the capacity as it was. */
void *qm_vec_grow(void *items, size_t count, size_t *capacity, size_t size);

#endif
