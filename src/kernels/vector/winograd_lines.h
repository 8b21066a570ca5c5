/* Winograd's transforms along one line of a tile, for vectors of any `type`. */
#ifndef QM_KERNELS_VECTOR_WINOGRAD_LINES_H
#define QM_KERNELS_VECTOR_WINOGRAD_LINES_H

#include "kernels/vector/vec.h"

enum { MOST_WIDTH = QM_LARGE_TILE + 2, MOST_POINTS = MOST_WIDTH * MOST_WIDTH };

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is one. */

/* transform_line() turns a line of inputs into points, in place. */
#define DEFINE_TRANSFORM_LINE(type)                                                                \
    INLINE void transform_line(size_t side, type *line, size_t step)                               \
    {                                                                                              \
        const type a = line[0], b = line[step], c = line[2 * step], d = line[3 * step];            \
        if (side == QM_SMALL_TILE) {                                                               \
            line[0] = a - c;                                                                       \
            line[step] = b + c;                                                                    \
            line[2 * step] = c - b;                                                                \
            line[3 * step] = b - d;                                                                \
            return;                                                                                \
        }                                                                                          \
        const type e = line[4 * step], f = line[5 * step];                                         \
        line[0] = 4 * (a - c) + (e - c);                                                           \
        line[step] = (e - 4 * c) + (d - 4 * b);                                                    \
        line[2 * step] = (e - 4 * c) - (d - 4 * b);                                                \
        line[3 * step] = (e - c) + 2 * (d - b);                                                    \
        line[4 * step] = (e - c) - 2 * (d - b);                                                    \
        line[5 * step] = (f - d) - 4 * (d - b);                                                    \
    }

/* join_line() turns a line of sums into pixels. */
#define DEFINE_JOIN_LINE(type)                                                                     \
    INLINE void join_line(size_t side, const type *m, size_t step, type *out, size_t out_step)     \
    {                                                                                              \
        const type sum = m[step] + m[2 * step], difference = m[step] - m[2 * step];                \
        if (side == QM_SMALL_TILE) {                                                               \
            out[0] = m[0] + sum;                                                                   \
            out[out_step] = difference - m[3 * step];                                              \
            return;                                                                                \
        }                                                                                          \
        const type far_sum = m[3 * step] + m[4 * step],                                            \
                   far_difference = m[3 * step] - m[4 * step];                                     \
        out[0] = m[0] + sum + far_sum;                                                             \
        out[out_step] = difference + 2 * far_difference;                                           \
        out[2 * out_step] = sum + 4 * far_sum;                                                     \
        out[3 * out_step] = difference + 4 * (2 * far_difference + m[5 * step]);                   \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
