/* Pools. `offsets` is scratch for one size_t a tap, or NULL if the window is the whole image. */
#ifndef QM_KERNELS_LAYERS_POOLS_H
#define QM_KERNELS_LAYERS_POOLS_H

#include "kernels/layers/slide.h"
#include "kernels/scalar/pools.h"

/* The sweep of one output pixel, over those of its taps that lie inside the image. */
static inline qm_sweep qm_pool_sweep(const qm_slide *slide, size_t pixel, size_t size,
                                     const void *x, void *y, size_t *offsets)
{
    const qm_spot spot = qm_spot_of(slide, pixel);
    qm_sweep sweep = {.pixels = 1,
                      .channels = slide->channels,
                      .taps = offsets ? 0 : (size_t)(slide->rows.in * slide->columns.in),
                      .offsets = offsets,
                      .in = (const uint8_t *)x + qm_pixel_at(slide, spot.image, 0, 0) * size,
                      .out = (uint8_t *)y + pixel * slide->channels * size};
    for (int32_t down = 0; offsets && down < slide->rows.kernel; down++) {
        const int32_t row = qm_tap_source(&slide->rows, false, spot.row, down);
        for (int32_t across = 0; row >= 0 && across < slide->columns.kernel; across++) {
            const int32_t column = qm_tap_source(&slide->columns, false, spot.column, across);
            if (column >= 0)
                offsets[sweep.taps++] = qm_pixel_at(slide, 0, row, column);
        }
    }
    return sweep;
}

static inline void qm_max_pool(const qm_slide *slide, const uint8_t *x, uint8_t *y, void *offsets)
{
    for (size_t pixel = 0; pixel < qm_output_pixels(slide); pixel++) {
        const qm_sweep sweep = qm_pool_sweep(slide, pixel, 1, x, y, offsets);
        qm_max_pool_u8(&sweep);
    }
}

/* Every window has a tap inside the image. */
static inline void qm_max_pool_floats(const qm_slide *slide, const float *x, float *y,
                                      void *offsets)
{
    for (size_t pixel = 0; pixel < qm_output_pixels(slide); pixel++) {
        const qm_sweep sweep = qm_pool_sweep(slide, pixel, sizeof *x, x, y, offsets);
        qm_max_pool_f32(&sweep);
    }
}

/* Near an edge, fewer taps may count toward an average. So the rows and the columns of the output
 * come in kinds, and each pair of kinds has its own requantization. */
typedef struct {
    qm_slide slide; /* whose padding is the input's zero point */
    const uint8_t *row_kinds, *column_kinds;
    size_t kinds_across;
    const qm_requant *const *requants;
} qm_average_layer;

static inline void qm_average_pool(const qm_average_layer *layer, const uint8_t *x, uint8_t *y,
                                   void *offsets)
{
    for (size_t pixel = 0; pixel < qm_output_pixels(&layer->slide); pixel++) {
        const qm_sweep sweep = qm_pool_sweep(&layer->slide, pixel, 1, x, y, offsets);
        const qm_spot spot = qm_spot_of(&layer->slide, pixel);
        const size_t kind =
            layer->row_kinds[spot.row] * layer->kinds_across + layer->column_kinds[spot.column];
        qm_average_u8(&sweep, (int32_t)(0U - layer->slide.padding * (uint32_t)sweep.taps),
                      layer->requants[kind]);
    }
}

/* An average of floats divides by row_taps[row] * column_taps[column]. */
typedef struct {
    qm_slide slide;
    const int32_t *row_taps, *column_taps;
} qm_float_average_layer;

/* It sums in double, as the reference operator does. */
static inline void qm_average_pool_floats(const qm_float_average_layer *layer, const float *x,
                                          float *y, void *offsets)
{
    for (size_t pixel = 0; pixel < qm_output_pixels(&layer->slide); pixel++) {
        const qm_sweep sweep = qm_pool_sweep(&layer->slide, pixel, sizeof *x, x, y, offsets);
        const qm_spot spot = qm_spot_of(&layer->slide, pixel);
        const double taps = (double)layer->row_taps[spot.row] * layer->column_taps[spot.column];
        for (size_t c = 0; c < sweep.channels; c++) {
            double sum = 0;
            for (size_t tap = 0; tap < sweep.taps; tap++)
                sum += (double)((const float *)sweep.in)[qm_tap_at(&sweep, 0, tap, c)];
            ((float *)sweep.out)[c] = (float)(taps > 0 ? sum / taps : 0);
        }
    }
}

#endif
