#include <math.h>

#include "kernels/harness.h"
#include "kernels/pack.h"

/* Wider than every form's panel, so that each is cut up in its own way. */
enum { MOST_COLUMNS = 150, LARGEST_STEP = 4 };

static qm_filters draw_filters(trial *t, bool integer)
{
    qm_filters f = {.integer = integer, .taps = 1};
    f.count = draw_size(t, 1, MOST_COLUMNS, 128);
    f.channels = draw_size(t, 1, 70, 576);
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
    gemm.c_stride = filters->count + draw_size(t, 0, 3, 0);
    return gemm;
}

static size_t span(size_t rows, size_t stride, size_t last_row)
{
    return (rows - 1) * stride + last_row;
}

static void multiply(trial *t, qm_gemm_u8_form form, qm_filters filters)
{
    const qm_tile tile = form.tile;
    const uint8_t *packed = pack(t, &filters, tile);
    qm_gemm gemm = draw_gemm(t, &filters, tile);
    const size_t a_count =
        span(gemm.rows, gemm.a_stride, qm_round_up(filters.channels, LARGEST_STEP));
    gemm.a = draw_bytes(t, a_count);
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
    uint8_t *c = exact_output(t, span(gemm.rows, gemm.c_stride, filters.count) * size);
    MEASURE (t, gemm.rows * filters.count * filters.channels) {
        for (size_t column = 0; column < filters.count; column += tile.columns) {
            gemm.columns = QM_MIN(filters.count - column, tile.columns);
            gemm.panel = packed + column / tile.columns * qm_panel_bytes(&filters, tile);
            gemm.c = c + column * size;
            form.run(&gemm, &requant, column);
        }
    }
}

static void gemm_u8(trial *t)
{
    multiply(t, t->kernels.gemm_u8, draw_filters(t, true));
}

/* Pairs at the limit, and in half of the trials one pair that is a step beyond it. */
static void gemm_u8_paired(trial *t)
{
    qm_filters f = draw_filters(t, true);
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
             f);
}

static void gemm_f32(trial *t)
{
    const qm_tile tile = t->kernels.gemm_f32_tile;
    const qm_filters filters = draw_filters(t, false);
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
    static const kernel_case cases[] = {
        {"gemm_u8", gemm_u8}, {"gemm_u8_paired", gemm_u8_paired}, {"gemm_f32", gemm_f32}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
