#include "kernels/kernels.h"

/* A row of up to twice `piece` bytes is two pieces, which may overlap. Inlined with a constant,
 * they are plain moves. */
__attribute__((always_inline)) static inline void copy_pieces(size_t rows, size_t bytes,
                                                              size_t piece, const uint8_t *x,
                                                              size_t x_stride, uint8_t *y,
                                                              size_t y_stride)
{
    const size_t second = bytes - piece;
    for (size_t row = 0; second == 0 && row < rows; row++)
        __builtin_memcpy(y + row * y_stride, x + row * x_stride, piece);
    for (size_t row = 0; second > 0 && row < rows; row++) {
        __builtin_memcpy(y + row * y_stride, x + row * x_stride, piece);
        __builtin_memcpy(y + row * y_stride + second, x + row * x_stride + second, piece);
    }
}

void qm_copy_strided(size_t rows, size_t bytes, const void *x, size_t x_stride, void *y,
                     size_t y_stride)
{
    if (bytes > 64 || bytes == 0)
        for (size_t row = 0; row < rows; row++)
            __builtin_memcpy((uint8_t *)y + row * y_stride, (const uint8_t *)x + row * x_stride,
                             bytes);
    else if (bytes >= 32)
        copy_pieces(rows, bytes, 32, x, x_stride, y, y_stride);
    else if (bytes >= 16)
        copy_pieces(rows, bytes, 16, x, x_stride, y, y_stride);
    else if (bytes >= 8)
        copy_pieces(rows, bytes, 8, x, x_stride, y, y_stride);
    else if (bytes >= 4)
        copy_pieces(rows, bytes, 4, x, x_stride, y, y_stride);
    else if (bytes >= 2)
        copy_pieces(rows, bytes, 2, x, x_stride, y, y_stride);
    else
        copy_pieces(rows, bytes, 1, x, x_stride, y, y_stride);
}
