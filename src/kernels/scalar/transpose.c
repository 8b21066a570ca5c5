/* Whole squares move as vectors of 16 bytes, for which no instruction set needs a flag. */
#include "kernels/kernels.h"

#define INLINE __attribute__((always_inline)) static inline
#define UNROLL _Pragma("GCC unroll 16")

enum { BAND = 16 }; /* rows, whose lines stay in the cache while they are read */

typedef uint8_t bytes __attribute__((vector_size(QM_PIECE)));
typedef uint32_t words __attribute__((vector_size(QM_PIECE)));

#ifdef __clang__
#define PICK(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define PICK(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

/* The elements of one half of `a` and of `b`, in turn. */
INLINE bytes zip(bytes a, bytes b, size_t half, size_t size)
{
    if (size > 1)
        return (bytes)(half ? PICK(words, a, b, 2, 6, 3, 7) : PICK(words, a, b, 0, 4, 1, 5));
    return half ? PICK(bytes, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : PICK(bytes, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

/* In these, strides count bytes. */
INLINE void move_square(size_t size, const uint8_t *x, size_t x_stride, uint8_t *y, size_t y_stride)
{
    const size_t side = QM_PIECE / size;
    const size_t rounds = size == 1 ? 4 : 2;
    bytes lines[QM_PIECE], zipped[QM_PIECE];
    UNROLL
    for (size_t i = 0; i < side; i++)
        __builtin_memcpy(&lines[i], x + i * x_stride, QM_PIECE);
    UNROLL
    for (size_t round = 0; round < rounds; round++) {
        UNROLL
        for (size_t i = 0; i < side; i++)
            zipped[i] = zip(lines[i / 2], lines[i / 2 + side / 2], i % 2, size);
        UNROLL
        for (size_t i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
    UNROLL
    for (size_t i = 0; i < side; i++)
        __builtin_memcpy(y + i * y_stride, &lines[i], QM_PIECE);
}

/* The last square each way overlaps the one before. */
INLINE void move_squares(size_t rows, size_t columns, size_t size, const uint8_t *x,
                         size_t x_stride, uint8_t *y, size_t y_stride)
{
    const size_t side = QM_PIECE / size;
    for (size_t band = 0; band < rows; band += BAND) {
        for (size_t left = 0; left < columns; left += side) {
            const size_t column = left + side < columns ? left : columns - side;
            for (size_t top = band; top < band + BAND && top < rows; top += side) {
                const size_t row = top + side < rows ? top : rows - side;
                move_square(size, x + row * x_stride + column * size, x_stride,
                            y + column * y_stride + row * size, y_stride);
            }
        }
    }
}

INLINE void move_elements(size_t rows, size_t columns, size_t size, const uint8_t *x,
                          size_t x_stride, uint8_t *y, size_t y_stride)
{
    for (size_t band = 0; band < rows; band += BAND) {
        const size_t count = rows - band < BAND ? rows - band : BAND;
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < count; row++)
                __builtin_memcpy(y + column * y_stride + (band + row) * size,
                                 x + (band + row) * x_stride + column * size, size);
    }
}

INLINE void move(size_t rows, size_t columns, size_t size, const void *x, size_t x_stride, void *y,
                 size_t y_stride)
{
    if (rows * size < QM_PIECE || columns * size < QM_PIECE)
        move_elements(rows, columns, size, x, x_stride * size, y, y_stride * size);
    else
        move_squares(rows, columns, size, x, x_stride * size, y, y_stride * size);
}

void qm_transpose(size_t rows, size_t columns, size_t element_size, const void *x, size_t x_stride,
                  void *y, size_t y_stride)
{
    if (element_size == 1)
        move(rows, columns, 1, x, x_stride, y, y_stride);
    else
        move(rows, columns, sizeof(uint32_t), x, x_stride, y, y_stride);
}
