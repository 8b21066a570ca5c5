#include <math.h>
#include <string.h>

#include "kernels/harness.h"
#include "kernels/pack.h"

/* Wider than every form's panel, so that each is cut up in its own way. */
enum { MOST_COLUMNS = 150, LARGEST_STEP = 4 };
enum { SHALLOW = 70, DEEP = (QM_SPAN_GROUP + 3) * QM_SPAN };

static qm_filters draw_filters(trial *t, bool integer, size_t most_channels)
{
    qm_filters f = {.integer = integer, .taps = 1};
    f.count = draw_rarely(t, 4) ? 16 * draw_size(t, 1, 4, 0) : draw_size(t, 1, MOST_COLUMNS, 128);
    f.channels = draw_size(t, 1, most_channels, 576);
    const bool transposed = draw_rarely(t, 2);
    f.filter_stride = transposed ? 1 : f.channels;
    f.channel_stride = transposed ? f.count : 1;
    if (integer) {
        f.is_unsigned = draw_rarely(t, 3);
        f.input_zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 0);
        f.weights = draw_bytes(t, f.count * f.channels);
        f.bias = t->extreme ? draw_ints(t, f.count, INT32_MIN, INT32_MAX)
                            : draw_ints(t, f.count, -9999, 9999);
    } else {
        f.weights = draw_floats(t, f.count * f.channels, -1, 1);
        f.bias = draw_floats(t, f.count, -1, 1);
    }
    return f;
}

static const uint8_t *pack(trial *t, const qm_filters *filters, qm_tile tile)
{
    const size_t bytes = qm_panel_bytes(filters, tile),
                 panels = qm_divide_up(filters->count, tile.columns);
    uint8_t *packed = guarded(t, panels * bytes);
    for (size_t panel = 0; panel < panels; panel++)
        qm_pack_panel(filters, panel * tile.columns, tile, packed + panel * bytes);
    return packed;
}

/* Gaps between the rows of the output show whether a form writes past a row. */
static qm_gemm draw_gemm(trial *t, const qm_filters *filters, qm_tile tile)
{
    qm_gemm gemm = {.rows = draw_size(t, 1, 20, 96), .depth = qm_packed_depth(filters, tile)};
    gemm.a_stride = qm_round_up(filters->channels, LARGEST_STEP) + (draw_rarely(t, 2) ? 12 : 0);
    gemm.c_stride = filters->count + (draw_rarely(t, 2) ? draw_size(t, 1, 3, 0) : 0);
    return gemm;
}

static size_t span(size_t rows, size_t stride, size_t last_row)
{
    return (rows - 1) * stride + last_row;
}

static void measure(trial *t, qm_gemm_u8_form form, qm_gemm *gemm)
{
    gemm->energy_stride = qm_span_room(gemm->depth);
    int32_t *energies = guarded(t, gemm->rows * gemm->energy_stride * sizeof *energies);
    for (size_t row = 0; row < gemm->rows; row++)
        form.measure(gemm->depth, (const uint8_t *)gemm->a + row * gemm->a_stride, gemm->centre,
                     energies + row * gemm->energy_stride);
    gemm->energies = energies;
}

typedef void shape_fn(trial *t, const qm_filters *filters, const qm_gemm *gemm, uint8_t *a);

/* `shape` may change the activations, which are random bytes before. */
static void multiply(trial *t, qm_gemm_u8_form form, qm_filters filters, shape_fn *shape)
{
    const qm_tile tile = form.tile;
    const uint8_t *packed = pack(t, &filters, tile);
    qm_gemm gemm = draw_gemm(t, &filters, tile);
    const size_t a_count =
        span(gemm.rows, gemm.a_stride, qm_round_up(filters.channels, LARGEST_STEP));
    uint8_t *a = draw_bytes(t, a_count);
    gemm.a = a;
    gemm.centre = filters.input_zero_point;
    if (shape)
        shape(t, &filters, &gemm, a);
    if (form.measure && (shape || filters.count % 2 == 1))
        measure(t, form, &gemm);
    if (form.widen) {
        int16_t *wide = guarded(t, a_count * sizeof *wide);
        form.widen(a_count, gemm.a, wide);
        gemm.a = wide;
    }
    if (draw_rarely(t, 4)) {
        gemm.row_sums = draw_ints(t, gemm.rows, -999, 999);
        gemm.zero_points = draw_ints(t, filters.count + QM_CHANNEL_PADDING, INT8_MIN, INT8_MAX);
    }
    const qm_requant requant =
        draw_requant(t, filters.count, 2e4F * sqrtf((float)filters.channels), true);
    const size_t size = requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1;
    if (size > 1 && !draw_rarely(t, 2))
        gemm.row_scales = draw_floats(t, gemm.rows, 0, 2);
    const float *offsets =
        gemm.row_scales && !draw_rarely(t, 2) ? draw_floats(t, filters.count, -9, 9) : NULL;
    uint8_t *c = exact_output(t, span(gemm.rows, gemm.c_stride, filters.count) * size);
    MEASURE (t, gemm.rows * filters.count * filters.channels) {
        for (size_t column = 0; column < filters.count; column += tile.columns) {
            gemm.columns = QM_MIN(filters.count - column, tile.columns);
            gemm.panel = packed + column / tile.columns * qm_panel_bytes(&filters, tile);
            gemm.c = c + column * size;
            gemm.offsets = offsets ? offsets + column : NULL;
            form.run(&gemm, &requant, column);
        }
    }
}

static void gemm_u8(trial *t)
{
    multiply(t, t->kernels.gemm_u8, draw_filters(t, true, SHALLOW), NULL);
}

/* Pairs at the limit, and in half of the trials one pair that is a step beyond it. */
static void gemm_u8_paired(trial *t)
{
    qm_filters f = draw_filters(t, true, SHALLOW);
    int8_t *w = (int8_t *)f.weights;
    f.is_unsigned = false;
    for (size_t filter = 0; filter < f.count; filter++) {
        for (size_t c = 1; c < f.channels; c += 2) {
            int8_t *second = w + filter * f.filter_stride + c * f.channel_stride,
                   first = *(second - f.channel_stride);
            *second = (int8_t)(qm_clamp(first + *second, -128, 128) - first);
        }
    }
    const bool spoiled = f.channels > 1 && draw_rarely(t, 2);
    if (spoiled) {
        int8_t *pair = w + draw_size(t, 0, f.count - 1, 0) * f.filter_stride;
        pair += 2 * draw_size(t, 0, f.channels / 2 - 1, 0) * f.channel_stride;
        pair[0] = draw_rarely(t, 2) ? 2 : -2;
        pair[f.channel_stride] = pair[0] > 0 ? 127 : -127;
    }
    EXPECT(qm_pairs_are_safe(&f) == !spoiled, "the pairs are misjudged");
    multiply(t,
             t->kernels.gemm_u8_paired.run && !spoiled ? t->kernels.gemm_u8_paired
                                                       : t->kernels.gemm_u8,
             f, NULL);
}

/* Small codes, and spans that point along a filter's weights. Those come as near to the bound of
 * Cauchy and Schwarz as they can: some a little within 16 bits, and some a little beyond. */
static void shape_spans(trial *t, const qm_filters *f, const qm_gemm *gemm, uint8_t *a)
{
    for (size_t row = 0; row < gemm->rows; row++, a += gemm->a_stride) {
        for (size_t k = 0; k < f->channels; k++)
            a[k] = (uint8_t)qm_clamp(gemm->centre + a[k] % 31 - 15, 0, UINT8_MAX);
        if (f->channels < QM_SPAN || !draw_rarely(t, 3))
            continue;
        const size_t first = QM_SPAN * draw_size(t, 0, f->channels / QM_SPAN - 1, 0);
        const size_t half = draw_size(t, 0, 1, 0), filter = draw_size(t, 0, f->count - 1, 0);
        const int32_t size = (int32_t)draw_size(t, 30, 35, 0) * (draw_rarely(t, 2) ? 1 : -1);
        for (size_t k = first; k < first + QM_SPAN; k++) {
            const int8_t w =
                qm_integer_weight(f, filter * f->filter_stride + k * f->channel_stride);
            const int32_t step = qm_span_half(k) != half ? 0 : w < 0 ? -size : size;
            a[k] = (uint8_t)qm_clamp(gemm->centre + step, 0, UINT8_MAX);
        }
    }
}

/* Sixteen weights of 64 by codes of 32 make 32768, which is the first sum that does not fit. */
static void gemm_u8_by_spans(trial *t)
{
    qm_filters f = draw_filters(t, true, DEEP);
    int8_t *w = (int8_t *)f.weights;
    const bool level = draw_rarely(t, 2);
    f.is_unsigned = false;
    for (size_t i = 0; i < f.count * f.channels; i++)
        w[i] = (int8_t)(!level ? w[i] / 2 : w[i] < 0 ? -64 : 64);
    multiply(t, t->kernels.gemm_u8_paired.run ? t->kernels.gemm_u8_paired : t->kernels.gemm_u8, f,
             shape_spans);
}

/* With an odd number of channels, pairs reach from one tap to the next. */
static void pairs_across_taps(trial *t)
{
    qm_filters f = {.integer = true, .count = 2};
    f.channels = draw_size(t, 1, 5, 3);
    f.channel_stride = f.taps = draw_size(t, 2, 4, 9);
    f.filter_stride = f.channels * f.taps;
    int8_t *w = memset(guarded(t, f.count * f.filter_stride), 0, f.count * f.filter_stride);
    const size_t first = draw_size(t, 0, f.filter_stride - 2, 0);
    for (size_t k = first; k < first + 2; k++)
        w[f.filter_stride + k % f.channels * f.taps + k / f.channels] = 100;
    f.weights = w;
    bool *safe = exact_output(t, sizeof *safe);
    MEASURE (t, f.count * f.filter_stride)
        *safe = qm_pairs_are_safe(&f);
    EXPECT(*safe == (first % 2 == 1), "the pairs are misjudged");
}

static void gemm_f32(trial *t)
{
    const qm_tile tile = t->kernels.gemm_f32_tile;
    const qm_filters filters = draw_filters(t, false, SHALLOW);
    const uint8_t *packed = pack(t, &filters, tile);
    qm_gemm gemm = draw_gemm(t, &filters, tile);
    gemm.a = draw_floats(t, span(gemm.rows, gemm.a_stride, filters.channels), -1, 1);
    const qm_bounds bounds = draw_bounds(t);
    float *c = float_output(t, span(gemm.rows, gemm.c_stride, filters.count), 1e-5F);
    MEASURE (t, gemm.rows * filters.count * filters.channels) {
        for (size_t column = 0; column < filters.count; column += tile.columns) {
            gemm.columns = QM_MIN(filters.count - column, tile.columns);
            gemm.panel = packed + column / tile.columns * qm_panel_bytes(&filters, tile);
            gemm.c = c + column;
            t->kernels.gemm_f32(&gemm, bounds);
        }
    }
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {{"gemm_u8", gemm_u8},
                                        {"gemm_u8_paired", gemm_u8_paired},
                                        {"gemm_u8_by_spans", gemm_u8_by_spans},
                                        {"pairs_across_taps", pairs_across_taps},
                                        {"gemm_f32", gemm_f32}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
