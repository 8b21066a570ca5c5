/* A window that slides over channels-last images.
 *
 * The files of this folder run whole layers in as little memory as they can, for generated code.
 * Each makes its output pixel by pixel, in order, so the output may grow over the part of the input
 * that is no longer needed. Like all that generated code takes, they are C99. */
#ifndef QM_KERNELS_LAYERS_SLIDE_H
#define QM_KERNELS_LAYERS_SLIDE_H

#include "kernels/kernels.h"

typedef struct {
    int32_t in, out, kernel, stride, dilation, pad;
} qm_slide_axis;

typedef struct {
    size_t images, channels; /* of the input */
    qm_slide_axis rows, columns;
    bool transposed;
    uint8_t padding; /* the code that stands outside the image */
} qm_slide;

/* An output pixel. */
typedef struct {
    size_t image;
    int32_t row, column;
} qm_spot;

static inline size_t qm_output_pixels(const qm_slide *slide)
{
    return slide->images * (size_t)(slide->rows.out * slide->columns.out);
}

static inline qm_spot qm_spot_of(const qm_slide *slide, size_t pixel)
{
    const size_t width = (size_t)slide->columns.out, height = (size_t)slide->rows.out;
    const size_t line = pixel / width;
    return (qm_spot){line / height, (int32_t)(line % height), (int32_t)(pixel % width)};
}

/* Where an input pixel starts, in elements. */
static inline size_t qm_pixel_at(const qm_slide *slide, size_t image, int32_t row, int32_t column)
{
    const size_t line = image * (size_t)slide->rows.in + (size_t)row;
    return (line * (size_t)slide->columns.in + (size_t)column) * slide->channels;
}

/* The input position that `tap` of output position `at` reads, or a negative number. */
static inline int32_t qm_tap_source(const qm_slide_axis *axis, bool transposed, int32_t at,
                                    int32_t tap)
{
    int32_t position = at * axis->stride + tap * axis->dilation - axis->pad;
    if (transposed) {
        position = at + axis->pad - tap * axis->dilation;
        position = position % axis->stride == 0 ? position / axis->stride : -1;
    }
    return position < axis->in ? position : -1;
}

/* For how many output positions, from `at` on, the whole window lies inside the input. */
static inline int32_t qm_run_inside(const qm_slide_axis *axis, int32_t at)
{
    const int32_t first = at * axis->stride - axis->pad;
    const int32_t room = axis->in - 1 - first - (axis->kernel - 1) * axis->dilation;
    if (first < 0 || room < 0)
        return 0;
    return room / axis->stride < axis->out - at ? room / axis->stride + 1 : axis->out - at;
}

/* Copies `count` channels of each tap of an output pixel into one row. */
static inline void qm_gather_patch(const qm_slide *slide, const uint8_t *x, qm_spot spot,
                                   size_t count, uint8_t *patch)
{
    const qm_slide_axis *columns = &slide->columns;
    const bool adjoin = count == slide->channels && columns->dilation == 1 && !slide->transposed &&
                        qm_run_inside(columns, spot.column) > 0;
    const int32_t pieces = adjoin ? 1 : columns->kernel;
    const size_t bytes = adjoin ? count * (size_t)columns->kernel : count;
    for (int32_t down = 0; down < slide->rows.kernel; down++) {
        const int32_t row = qm_tap_source(&slide->rows, slide->transposed, spot.row, down);
        for (int32_t across = 0; across < pieces; across++, patch += bytes) {
            const int32_t column = qm_tap_source(columns, slide->transposed, spot.column, across);
            if (row < 0 || column < 0)
                __builtin_memset(patch, slide->padding, bytes);
            else
                __builtin_memcpy(patch, x + qm_pixel_at(slide, spot.image, row, column), bytes);
        }
    }
}

#endif
