/* The bilinear Resize of channels-last images. */
#ifndef QM_KERNELS_LAYERS_RESIZE_H
#define QM_KERNELS_LAYERS_RESIZE_H

#include "kernels/kernels.h"

/* Each output row and column has two taps. These say where they lie, in elements, and a kernel
 * takes their weights in the same order. */
typedef struct {
    size_t images, image_size, channels, rows, columns;
    const int32_t *row_taps, *column_taps;
} qm_stretch;

/* The four input pixels around one of the output. */
typedef struct {
    size_t row, column; /* of the first taps */
    size_t at[2][2];
} qm_corners;

static inline qm_corners qm_corners_of(const qm_stretch *stretch, size_t pixel)
{
    const size_t line = pixel / stretch->columns;
    qm_corners corners;
    corners.row = 2 * (line % stretch->rows);
    corners.column = 2 * (pixel % stretch->columns);
    for (size_t down = 0; down < 2; down++)
        for (size_t across = 0; across < 2; across++)
            corners.at[down][across] = line / stretch->rows * stretch->image_size +
                                       (size_t)stretch->row_taps[corners.row + down] +
                                       (size_t)stretch->column_taps[corners.column + across];
    return corners;
}

static inline float qm_element(const void *x, size_t at, bool on_codes)
{
    return on_codes ? (float)((const uint8_t *)x)[at] : ((const float *)x)[at];
}

/* Along the rows first, and then between them, as the reference operator does. */
static inline void qm_interpolate(const qm_stretch *stretch, const float *row_weights,
                                  const float *column_weights, bool on_codes, const void *x,
                                  void *y)
{
    const size_t pixels = stretch->images * stretch->rows * stretch->columns;
    for (size_t pixel = 0, at = 0; pixel < pixels; pixel++) {
        const qm_corners corners = qm_corners_of(stretch, pixel);
        const float *down = row_weights + corners.row, *across = column_weights + corners.column;
        for (size_t c = 0; c < stretch->channels; c++, at++) {
            float lines[2];
            for (size_t i = 0; i < 2; i++)
                lines[i] = across[0] * qm_element(x, corners.at[i][0] + c, on_codes) +
                           across[1] * qm_element(x, corners.at[i][1] + c, on_codes);
            const float blend = down[0] * lines[0] + down[1] * lines[1];
            if (on_codes)
                ((uint8_t *)y)[at] = (uint8_t)qm_clamp(qm_round_even(blend), 0, UINT8_MAX);
            else
                ((float *)y)[at] = blend;
        }
    }
}

enum { QM_BLEND_BITS = 8 };

/* For weights that are whole numbers of 2^-8, of which each pair adds up to 1. A blend of codes
 * then has 24 bits, so floats would not round it either, and the result is the same. */
static inline void qm_interpolate_in_integers(const qm_stretch *stretch, const int32_t *row_weights,
                                              const int32_t *column_weights, const uint8_t *x,
                                              uint8_t *y)
{
    const size_t pixels = stretch->images * stretch->rows * stretch->columns;
    const int shift = 2 * QM_BLEND_BITS;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const qm_corners corners = qm_corners_of(stretch, pixel);
        const int32_t *down = row_weights + corners.row, *across = column_weights + corners.column;
        for (size_t c = 0; c < stretch->channels; c++) {
            int32_t blend = 0;
            for (size_t i = 0; i < 2; i++)
                blend += down[i] * (across[0] * x[corners.at[i][0] + c] +
                                    across[1] * x[corners.at[i][1] + c]);
            /* Ties go to even. */
            *y++ = (uint8_t)((blend + (1 << (shift - 1)) - 1 + (blend >> shift & 1)) >> shift);
        }
    }
}

#endif
