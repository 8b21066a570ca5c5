/* Pooling regions of interest into a fixed grid of bins: RoiAlign and MaxRoiPool. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/stencil.h"

enum { X, BOXES, IMAGES };
enum { ROWS, COLUMNS };

/* Along one side of a bin. A box that needs more is far larger than any feature map. */
enum { MAX_SAMPLES = 4096 };

static qm_status regions_shape(const qm_call *call, size_t box_size, int64_t rows, int64_t columns)
{
    QM_TRY(qm_require_floats(call, 2));
    QM_TRY(qm_require_rank_between(call, X, 4, 4));
    QM_TRY(qm_require_dims(call, BOXES, QM_DIMS(QM_ANY, box_size)));
    call->out[0].shape =
        (qm_shape){4, {call->in[BOXES]->shape.dims[0], call->in[X]->shape.dims[1], rows, columns}};
    return QM_OK;
}

static qm_status roi_align_shape(const qm_call *call)
{
    QM_TRY(regions_shape(call, 4, qm_attr_int(call->node, "output_height", 1),
                         qm_attr_int(call->node, "output_width", 1)));
    return qm_require_count(call, IMAGES, qm_dim(call->in[BOXES], 0));
}

/* A box along one axis. */
typedef struct {
    float start, bin;
    size_t samples, size; /* in a bin, and of the image */
} span;

static qm_status read_span(const qm_call *call, size_t box, int axis, span *out)
{
    static const char *const modes[] = {"half_pixel", "output_half_pixel"};
    size_t mode;
    QM_TRY(qm_attr_choice(call, "coordinate_transformation_mode", modes, QM_COUNT(modes), &mode));
    const bool centred = mode == 0 && call->node->graph->module->opset >= 16;
    const float scale = qm_attr_float(call->node, "spatial_scale", 1), shift = centred ? 0.5F : 0;
    const float *ends = qm_floats_in(call, BOXES) + 4 * box + (axis == ROWS); /* x comes first */
    const float start = ends[0] * scale - shift, length = ends[2] * scale - shift - start;
    const float bin = (centred ? length : fmaxf(length, 1)) / (float)qm_dim(call->out, 2 + axis);
    const int64_t stated = qm_attr_int(call->node, "sampling_ratio", 0);
    const float samples = stated > 0 ? (float)stated : fmaxf(ceilf(bin), 0);
    if (samples > MAX_SAMPLES)
        return QM_FAIL(call->err, QM_ERR_DATA, "box %zu needs over %d samples across a bin", box,
                       MAX_SAMPLES);
    *out = (span){start, bin, (size_t)samples, qm_dim(call->in[X], 2 + axis)};
    return QM_OK;
}

/* Within one element of the image, a sample moves onto its edge. Further out it is zero. */
static qm_neighbours sample_neighbours(const span *s, size_t bin, size_t sample)
{
    const float at =
        s->start + (float)bin * s->bin + ((float)sample + 0.5F) * s->bin / (float)s->samples;
    if (!(at >= -1 && at <= (float)s->size))
        return (qm_neighbours){0};
    return qm_linear_neighbours(fminf(fmaxf(at, 0), (float)s->size - 1));
}

typedef struct {
    size_t first, end;
} range;

/* Those of a bin that meet the image. A box may be far larger than that. */
static range samples_inside(const span *s, size_t bin)
{
    range inside = {0, s->samples};
    while (inside.first < inside.end && sample_neighbours(s, bin, inside.first).count == 0)
        inside.first++;
    while (inside.first < inside.end && sample_neighbours(s, bin, inside.end - 1).count == 0)
        inside.end--;
    return inside;
}

/* The standard takes the largest weighted corner, not the largest interpolated value. */
static float largest_corner(const qm_stencil *stencil, const float *plane)
{
    float most = stencil->count < 4 ? 0 : -INFINITY;
    for (size_t i = 0; i < stencil->count; i++)
        most = fmaxf(most, stencil->taps[i].weight * plane[stencil->taps[i].place]);
    return most;
}

/* Pools bin `at` of every channel into `y`, which is zeroed. */
static void align_bin(const qm_call *call, const span spans[2], bool by_max, const float *image,
                      size_t at, float *y)
{
    const qm_around in = qm_around_axis(call->in[X], 1), out = qm_around_axis(call->out, 1);
    const size_t row = at / qm_dim(call->out, 3), column = at % qm_dim(call->out, 3);
    const range down = samples_inside(&spans[ROWS], row),
                across = samples_inside(&spans[COLUMNS], column);
    const size_t width = across.end - across.first, inside = (down.end - down.first) * width;
    const size_t samples = spans[ROWS].samples * spans[COLUMNS].samples;
    for (size_t i = 0; i < inside; i++) {
        qm_stencil stencil;
        qm_stencil_start(&stencil, by_max ? 1 : 1 / (float)samples);
        qm_stencil_add_axis(&stencil, spans[ROWS].size,
                            sample_neighbours(&spans[ROWS], row, down.first + i / width));
        qm_stencil_add_axis(&stencil, spans[COLUMNS].size,
                            sample_neighbours(&spans[COLUMNS], column, across.first + i % width));
        for (size_t c = 0; c < in.size; c++) {
            const float *plane = image + c * in.inner;
            float *result = &y[c * out.inner + at];
            if (by_max)
                *result = fmaxf(i > 0 || inside < samples ? *result : -INFINITY,
                                largest_corner(&stencil, plane));
            else
                *result += qm_stencil_apply(&stencil, plane);
        }
    }
}

static qm_status roi_align(const qm_call *call)
{
    static const char *const modes[] = {"avg", "max"};
    size_t mode;
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &mode));
    const qm_around in = qm_around_axis(call->in[X], 1), out = qm_around_axis(call->out, 1);
    float *y = memset(call->out[0].data, 0, qm_tensor_bytes(call->out));
    for (size_t box = 0; box < out.outer; box++, y += out.size * out.inner) {
        span spans[2];
        size_t image;
        QM_TRY(qm_read_index(call, IMAGES, box, in.outer, &image));
        QM_TRY(read_span(call, box, ROWS, &spans[ROWS]));
        QM_TRY(read_span(call, box, COLUMNS, &spans[COLUMNS]));
        for (size_t at = 0; at < out.inner; at++)
            align_bin(call, spans, mode == 1, qm_floats_in(call, X) + image * in.size * in.inner,
                      at, y);
    }
    return QM_OK;
}

enum { POOL_BOX = 5 }; /* the image, then the corners */

static qm_status roi_pool_shape(const qm_call *call)
{
    const qm_ints bins = qm_attr_ints(call->node, "pooled_shape");
    QM_REQUIRE(call, bins.count == 2, "pooled_shape needs 2 entries");
    return regions_shape(call, POOL_BOX, bins.items[ROWS], bins.items[COLUMNS]);
}

static range bin_range(const qm_call *call, size_t box, int axis, size_t bin)
{
    const float scale = qm_attr_float(call->node, "spatial_scale", 1);
    const float *ends = qm_floats_in(call, BOXES) + POOL_BOX * box + 1 + (axis == ROWS);
    const float start = roundf(ends[0] * scale),
                length = fmaxf(roundf(ends[2] * scale) - start + 1, 1);
    const float step = length / (float)qm_dim(call->out, 2 + axis);
    const double size = (double)qm_dim(call->in[X], 2 + axis);
    const float first = start + floorf((float)bin * step),
                end = start + ceilf((float)(bin + 1) * step);
    return (range){(size_t)fmin(fmaxf(first, 0), size), (size_t)fmin(fmaxf(end, 0), size)};
}

static float largest_within(const float *plane, size_t width, range rows, range columns)
{
    float most = rows.first < rows.end && columns.first < columns.end ? -INFINITY : 0;
    for (size_t row = rows.first; row < rows.end; row++)
        for (size_t column = columns.first; column < columns.end; column++)
            most = fmaxf(most, plane[row * width + column]);
    return most;
}

static qm_status roi_pool(const qm_call *call)
{
    const qm_around in = qm_around_axis(call->in[X], 1), out = qm_around_axis(call->out, 1);
    const float *x = call->in[X]->data;
    float *y = call->out[0].data;
    for (size_t box = 0; box < out.outer; box++, y += out.size * out.inner) {
        size_t image;
        QM_TRY(qm_read_index(call, BOXES, POOL_BOX * box, in.outer, &image));
        for (size_t at = 0; at < out.inner; at++) {
            const range rows = bin_range(call, box, ROWS, at / qm_dim(call->out, 3));
            const range columns = bin_range(call, box, COLUMNS, at % qm_dim(call->out, 3));
            for (size_t c = 0; c < in.size; c++)
                y[c * out.inner + at] = largest_within(x + (image * in.size + c) * in.inner,
                                                       qm_dim(call->in[X], 3), rows, columns);
        }
    }
    return QM_OK;
}

const qm_op qm_roi_ops[] = {
    QM_OP(RoiAlign, 3, 3, roi_align_shape, roi_align,
          .index_inputs = QM_INPUT(BOXES) | QM_INPUT(IMAGES), .in_float32 = true,
          .rank = qm_rank_four),
    QM_OP(MaxRoiPool, 2, 2, roi_pool_shape, roi_pool, .index_inputs = QM_INPUT(BOXES),
          .in_float32 = true, .rank = qm_rank_four),
    {0},
};
