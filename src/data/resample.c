#include "data/resample.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

enum { WEIGHT_BITS = 22, HALF = 1 << (WEIGHT_BITS - 1), BLOCK = 1024 };

/* The run of source pixels that one scaled pixel averages. */
typedef struct {
    size_t first, count;
    int32_t *weights;
} filter;

/* The scaling of one axis. It reads only a run of the source, and its filters count from there. */
typedef struct {
    const filter *filters; /* one for each pixel of the window */
    size_t first, count;
} pass;

/* A rectangle within an image. */
typedef struct {
    const uint8_t *pixels;
    size_t stride;
} view;

static double triangle(size_t pixel, double centre, double radius)
{
    return fmax(1 - fabs(((double)pixel - centre + 0.5) * (1 / radius)), 0);
}

static bool make_filter(filter *out, size_t length, double centre, double radius, qm_arena *arena)
{
    const size_t first = (size_t)fmax(centre - radius + 0.5, 0);
    const size_t end = (size_t)fmin(centre + radius + 0.5, (double)length);
    *out = (filter){first, end - first, QM_NEW(arena, int32_t, end - first)};
    if (!out->weights)
        return false;
    double total = 0;
    for (size_t i = first; i < end; i++)
        total += triangle(i, centre, radius);
    for (size_t i = first; i < end; i++)
        out->weights[i - first] =
            (int32_t)lround(triangle(i, centre, radius) / total * (1 << WEIGHT_BITS));
    return true;
}

/* In shrinking the filters widen, so that every source pixel counts. */
static bool plan_pass(pass *out, size_t length, qm_window window, qm_arena *arena)
{
    const double step = (double)length / (double)window.scaled;
    filter *filters = QM_NEW(arena, filter, window.count);
    if (!filters)
        return false;
    for (size_t i = 0; i < window.count; i++)
        if (!make_filter(&filters[i], length, ((double)(window.first + i) + 0.5) * step,
                         fmax(step, 1), arena))
            return false;
    const filter *last = &filters[window.count - 1];
    *out = (pass){filters, filters[0].first, last->first + last->count - filters[0].first};
    for (size_t i = 0; i < window.count; i++)
        filters[i].first -= out->first;
    return true;
}

/* Weights are rounded one by one, so their sum can pass 1. */
static uint8_t to_pixel(int32_t sum)
{
    return (uint8_t)QM_MIN(sum >> WEIGHT_BITS, UINT8_MAX);
}

/* Inlined for each channel count, which keeps the sums in registers. */
static inline void scale_row(const uint8_t *row, const filter *filters, size_t width,
                             size_t channels, uint8_t *out)
{
    for (const filter *f = filters; f < filters + width; f++) {
        const uint8_t *pixel = row + f->first * channels;
        int32_t sums[QM_RGB] = {HALF, HALF, HALF};
        for (size_t i = 0; i < f->count; i++, pixel += channels)
            for (size_t c = 0; c < channels; c++)
                sums[c] += pixel[c] * f->weights[i];
        for (size_t c = 0; c < channels; c++)
            *out++ = to_pixel(sums[c]);
    }
}

static void scale_width(view from, const filter *filters, qm_image *out)
{
    for (size_t y = 0; y < out->height; y++) {
        const uint8_t *row = from.pixels + y * from.stride;
        uint8_t *to = out->pixels + y * out->width * out->channels;
        if (out->channels == QM_RGB)
            scale_row(row, filters, out->width, QM_RGB, to);
        else
            scale_row(row, filters, out->width, 1, to);
    }
}

/* Works along the rows, which vectorizes. `length` is at most BLOCK. */
static void blend_rows(const uint8_t *rows, size_t stride, const filter *f, size_t length,
                       uint8_t *out)
{
    int32_t sums[BLOCK];
    for (size_t x = 0; x < length; x++)
        sums[x] = HALF;
    for (size_t i = 0; i < f->count; i++)
        for (size_t x = 0; x < length; x++)
            sums[x] += rows[(f->first + i) * stride + x] * f->weights[i];
    for (size_t x = 0; x < length; x++)
        out[x] = to_pixel(sums[x]);
}

static void scale_height(view from, const filter *filters, qm_image *out)
{
    const size_t length = out->width * out->channels;
    for (size_t y = 0; y < out->height; y++)
        for (size_t x = 0; x < length; x += BLOCK)
            blend_rows(from.pixels + x, from.stride, &filters[y], QM_MIN(length - x, BLOCK),
                       out->pixels + y * length + x);
}

static view view_from(const qm_image *image, size_t top, size_t left)
{
    const size_t stride = image->width * image->channels;
    return (view){image->pixels + top * stride + left * image->channels, stride};
}

/* The order shows in the rounding. Pillow starts with the height when that shrinks far more. */
static bool height_goes_first(const qm_image *image, qm_window rows, qm_window columns)
{
    const double fewer_rows = (double)image->height - (double)rows.scaled;
    const double fewer_columns = (double)image->width - (double)columns.scaled;
    return fewer_rows > fmax(2 * fewer_columns, 0);
}

static qm_status resample(const qm_image *image, qm_window rows, qm_window columns,
                          qm_arena *scratch, qm_image *out, qm_error *err)
{
    pass down, across;
    if (!plan_pass(&down, image->height, rows, scratch) ||
        !plan_pass(&across, image->width, columns, scratch))
        return QM_NOMEM(err);
    const view source = view_from(image, down.first, across.first);
    const bool height_first = height_goes_first(image, rows, columns);
    qm_image halfway = {NULL, height_first ? rows.count : down.count,
                        height_first ? across.count : columns.count, image->channels};
    QM_TRY(qm_image_alloc(&halfway, err));
    if (height_first) {
        scale_height(source, down.filters, &halfway);
        scale_width(view_from(&halfway, 0, 0), across.filters, out);
    } else {
        scale_width(source, across.filters, &halfway);
        scale_height(view_from(&halfway, 0, 0), down.filters, out);
    }
    free(halfway.pixels);
    return QM_OK;
}

qm_status qm_resample(const qm_image *image, qm_window rows, qm_window columns, qm_image *out,
                      qm_error *err)
{
    *out = (qm_image){NULL, rows.count, columns.count, image->channels};
    QM_TRY(qm_image_alloc(out, err));
    qm_arena scratch = {0};
    const qm_status status = resample(image, rows, columns, &scratch, out, err);
    qm_arena_free(&scratch);
    return status;
}
