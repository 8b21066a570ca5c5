/* Moving elements, and turning int8 into uint8 and back. */
#ifndef QM_KERNELS_LAYERS_MOVES_H
#define QM_KERNELS_LAYERS_MOVES_H

#include <stddef.h>
#include <stdint.h>

/* A loop over the input. Round i starts i * stride bytes in, or else offsets[i] bytes in, where a
 * negative offset stands for padding. */
typedef struct {
    size_t count, stride;
    const int32_t *offsets;
} qm_loop;

/* Nested loops, the outermost first, around a copy of `run` bytes. Any chain of transposing,
 * slicing, padding and repeating comes down to this. */
typedef struct {
    const qm_loop *loops;
    size_t depth, run;
    const void *padding; /* one element, of this size */
    size_t size;
} qm_route;

/* Runs the loops from `level` on, and returns the end of what it wrote. NULL reads as padding. */
static inline uint8_t *qm_follow(const qm_route *route, size_t level, const uint8_t *x, uint8_t *y)
{
    if (level == route->depth) {
        if (x)
            __builtin_memcpy(y, x, route->run);
        for (size_t at = 0; !x && at < route->run; at++)
            y[at] = ((const uint8_t *)route->padding)[at & (route->size - 1)];
        return y + route->run;
    }
    const qm_loop loop = route->loops[level];
    if (x && !loop.offsets && route->run == 1 && level + 1 == route->depth) {
        const uint8_t *const end = y + loop.count;
        size_t at = 0;
        do {
            *y++ = x[at];
            at += loop.stride;
        } while (y != end);
        return y;
    }
    for (size_t i = 0; i < loop.count; i++) {
        const ptrdiff_t offset = loop.offsets ? loop.offsets[i] : (ptrdiff_t)(i * loop.stride);
        y = qm_follow(route, level + 1, x && offset >= 0 ? x + offset : NULL, y);
    }
    return y;
}

static inline void qm_move(const qm_route *route, const void *x, void *y)
{
    qm_follow(route, 0, x, y);
}

/* Copies rows of `bytes` each to places that are `stride` bytes apart. */
static inline void qm_copy_rows(size_t rows, size_t bytes, size_t stride, const void *x, void *y)
{
    for (size_t row = 0; row < rows; row++)
        __builtin_memcpy((uint8_t *)y + row * stride, (const uint8_t *)x + row * bytes, bytes);
}

/* Adds 128 to each byte. The kernels take uint8, so int8 passes through this on its way in or out.
 */
static inline void qm_flip_signs(size_t count, const uint8_t *x, uint8_t *y)
{
    size_t at = 0;
    for (uint32_t word; at < count / sizeof word * sizeof word; at += sizeof word) {
        __builtin_memcpy(&word, x + at, sizeof word);
        word ^= 0x80808080;
        __builtin_memcpy(y + at, &word, sizeof word);
    }
    for (; at < count; at++)
        y[at] = (uint8_t)(x[at] ^ 0x80);
}

#endif
