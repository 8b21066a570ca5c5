#include "kernels/kernels.h"

enum { BAND = 16 };

/* Inlined with constants, so that the copies become plain moves and the inner loop unrolls. */
__attribute__((always_inline)) static inline void move_band(size_t rows, size_t columns,
                                                            size_t size, const uint8_t *x,
                                                            size_t x_stride, uint8_t *y,
                                                            size_t y_stride)
{
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            __builtin_memcpy(y + (column * y_stride + row) * size,
                             x + (row * x_stride + column) * size, size);
}

void qm_transpose(size_t rows, size_t columns, size_t element_size, const void *x, size_t x_stride,
                  void *y, size_t y_stride)
{
    /* A band of rows at a time keeps the lines that are being read in the cache. */
    for (size_t row = 0; row < rows; row += BAND) {
        const size_t band = rows - row < BAND ? rows - row : BAND;
        const uint8_t *from = (const uint8_t *)x + row * x_stride * element_size;
        uint8_t *to = (uint8_t *)y + row * element_size;
        if (element_size == 1)
            move_band(band, columns, 1, from, x_stride, to, y_stride);
        else
            move_band(band, columns, 4, from, x_stride, to, y_stride);
    }
}
