#include <math.h>

#include "kernels/forms.h"
#include "kernels/harness.h"
#include "kernels/strips.h"

/* The taps are whole pixels anywhere in the input, and the first and the last pixel are read. */
static qm_sweep draw_sweep(trial *t, bool integer, size_t slack)
{
    static const size_t usual_taps[] = {9, 25, 300};
    qm_sweep sweep = {.pixels = draw_size(t, 1, 11, 56)};
    sweep.channels = draw_size(t, 1, 150, 128);
    sweep.taps = draw_rarely(t, 2) ? usual_taps[draw_size(t, 0, 2, 0)] : draw_size(t, 1, 36, 9);
    sweep.step = sweep.channels * draw_size(t, 1, 2, 1);
    size_t *offsets = guarded(t, sweep.taps * sizeof *offsets);
    offsets[0] = 0;
    for (size_t tap = 1; tap < sweep.taps; tap++)
        offsets[tap] = offsets[tap - 1] + sweep.channels * draw_size(t, 1, 3, tap % 3 ? 1 : 56);
    sweep.offsets = offsets;
    const size_t count = (sweep.pixels - 1) * sweep.step + offsets[sweep.taps - 1] + sweep.channels;
    sweep.in = integer ? (void *)draw_bytes(t, count + slack) : draw_floats(t, count, -1, 1);
    return sweep;
}

static size_t outputs(const qm_sweep *sweep)
{
    return sweep->pixels * sweep->channels;
}

static const void *pack(trial *t, const qm_sweep *sweep, qm_filters filters, qm_block block)
{
    filters.count = sweep->channels;
    filters.channels = 1;
    filters.filter_stride = filters.taps = sweep->taps;
    void *packed = guarded(t, qm_depthwise_bytes(&filters, block));
    qm_pack_depthwise(&filters, block, packed);
    return packed;
}

static void depthwise_u8(trial *t)
{
    qm_sweep sweep = draw_sweep(t, true, QM_READ_AHEAD);
    qm_filters filters = {.integer = true, .weights = draw_bytes(t, sweep.channels * sweep.taps)};
    filters.bias = draw_ints(t, sweep.channels, -9999, 9999);
    filters.input_zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 0);
    const int32_t *packed = pack(t, &sweep, filters, t->kernels.depthwise_u8_block);
    const qm_requant requant =
        draw_requant(t, sweep.channels, 2e4F * sqrtf((float)sweep.taps), true);
    sweep.out =
        exact_output(t, outputs(&sweep) * (requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1));
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.depthwise_u8(&sweep, packed, &requant);
}

/* The usual filters often, and else any, with any padding on either side. */
static qm_band draw_band(trial *t)
{
    const bool usual = draw_rarely(t, 2) || t->timed;
    qm_band b = {{3, 3, 1}, .row_dilation = 1};
    if (!usual) {
        b.shape.rows = draw_size(t, 1, 6, 0);
        b.shape.columns = draw_size(t, 1, 9, 0);
        b.shape.sets = draw_size(t, 1, 2, 0);
        b.row_dilation = draw_size(t, 1, 2, 0);
    }
    b.channels = draw_size(t, 1, draw_rarely(t, 2) ? 20 : 150, 128);
    b.rows = draw_size(t, 1, 9, 28);
    b.row_stride = draw_size(t, 1, usual ? 2 : 3, 1);
    b.column_stride = draw_size(t, 1, 2, 1);
    b.column_dilation = draw_size(t, 1, 2, 1);
    b.left_padding = draw_size(t, 0, 4, 1);
    b.in_columns = draw_size(t, 1, 9, 28);
    b.out_columns = draw_size(t, 1, 7, 28);
    b.padding = (uint8_t)draw_size(t, 0, UINT8_MAX, 0);
    const uint8_t **lines = guarded(t, qm_band_lines(&b) * sizeof *lines);
    const uint8_t *x = draw_bytes(t, qm_band_lines(&b) * b.in_columns * b.channels);
    for (size_t i = 0; i < qm_band_lines(&b); i++)
        lines[i] = x + i * b.in_columns * b.channels;
    b.lines = lines;
    return b;
}

/* What the kernel must equal, and what stands in for it where there is none. */
static void convolve_band(const qm_band *b, const qm_filters *f, const qm_requant *requant)
{
    for (size_t at = 0; at < b->rows * b->out_columns * b->channels; at++) {
        const size_t c = at % b->channels, pixel = at / b->channels;
        int32_t sum = ((const int32_t *)f->bias)[c];
        for (size_t tap = 0; tap < f->taps; tap++) {
            const size_t row = pixel / b->out_columns * b->row_stride +
                               tap / b->shape.columns % b->shape.rows * b->row_dilation,
                         column = pixel % b->out_columns * b->column_stride +
                                  tap % b->shape.columns * b->column_dilation - b->left_padding;
            if (column < b->in_columns)
                sum += (b->lines[row][column * b->channels + c] - b->padding) *
                       qm_integer_weight(f, c * f->taps + tap);
        }
        qm_finish_sum((uint32_t)sum, requant, c, b->out, at);
    }
}

static const void *repeat(trial *t, const qm_band *b, const void *entries)
{
    uint32_t *copies = guarded(t, (b->unit + QM_CHANNEL_PADDING) * sizeof *copies);
    for (size_t i = 0; entries && i < b->unit; i++)
        copies[i] = ((const uint32_t *)entries)[i % b->channels];
    return copies;
}

static void run_strips(trial *t, qm_band b, const qm_filters *f, qm_requant r)
{
    const qm_strips *form = t->kernels.strips;
    b.unit = qm_strip_unit(form, b.channels, b.column_stride);
    b.term_count = qm_term_count(b.shape);
    size_t *terms = guarded(t, b.term_count * sizeof *terms);
    for (size_t i = 0; i < b.term_count; i++)
        terms[i] = qm_term_offset(&b, qm_term_at(b.shape, i));
    b.terms = terms;
    b.words = guarded(t, qm_band_word_bytes(form, &b));
    void *packed = guarded(t, qm_strips_bytes(form, b.shape, b.unit));
    qm_pack_strips(form, f, b.shape, b.unit, packed);
    r.scale = repeat(t, &b, r.scale);
    r.multiplier = repeat(t, &b, r.multiplier);
    r.shift = repeat(t, &b, r.shift);
    r.second_shift = repeat(t, &b, r.second_shift);
    MEASURE (t, b.rows * b.out_columns * b.channels * f->taps)
        form->convolve(&b, packed, &r);
}

static void strips(trial *t)
{
    qm_band b = draw_band(t);
    qm_filters f = {true, draw_rarely(t, 3), .count = b.channels, .input_zero_point = b.padding};
    f.filter_stride = f.taps = b.shape.sets * b.shape.rows * b.shape.columns;
    f.weights = draw_bytes(t, f.count * f.taps);
    f.bias = draw_ints(t, f.count, -9999, 9999);
    const qm_requant requant = draw_requant(t, f.count, 2e4F * sqrtf((float)f.taps), true);
    const size_t count = b.rows * b.out_columns * b.channels;
    b.out = exact_output(t, count * (requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1));
    if (t->kernels.strips)
        run_strips(t, b, &f, requant);
    else
        MEASURE (t, count * f.taps)
            convolve_band(&b, &f, &requant);
}

static void depthwise_f32(trial *t)
{
    qm_sweep sweep = draw_sweep(t, false, 0);
    qm_filters filters = {.weights = draw_floats(t, sweep.channels * sweep.taps, -1, 1)};
    filters.bias = draw_floats(t, sweep.channels, -1, 1);
    const float *packed = pack(t, &sweep, filters, t->kernels.depthwise_f32_block);
    const qm_bounds bounds = draw_bounds(t);
    sweep.out = float_output(t, outputs(&sweep), 2e-7F * (float)sweep.taps);
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.depthwise_f32(&sweep, packed, bounds);
}

static void max_pool_u8(trial *t)
{
    qm_sweep sweep = draw_sweep(t, true, 0);
    sweep.out = exact_output(t, outputs(&sweep));
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.max_pool_u8(&sweep);
}

static void max_pool_f32(trial *t)
{
    qm_sweep sweep = draw_sweep(t, false, 0);
    sweep.out = exact_output(t, outputs(&sweep) * sizeof(float));
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.max_pool_f32(&sweep);
}

static void average_u8(trial *t)
{
    qm_sweep sweep = draw_sweep(t, true, 0);
    const int32_t bias = -(int32_t)(sweep.taps * draw_size(t, 0, UINT8_MAX, 0));
    const qm_requant requant = draw_requant(t, 1, 128 * (float)sweep.taps, false);
    sweep.out = exact_output(t, outputs(&sweep));
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.average_u8(&sweep, bias, &requant);
}

static void average_f32(trial *t)
{
    qm_sweep sweep = draw_sweep(t, false, 0);
    sweep.out = float_output(t, outputs(&sweep), 1e-6F);
    MEASURE (t, outputs(&sweep) * sweep.taps)
        t->kernels.average_f32(&sweep);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {
        {"depthwise_u8", depthwise_u8},
        {"depthwise_f32", depthwise_f32},
        {"max_pool_u8", max_pool_u8},
        {"max_pool_f32", max_pool_f32},
        {"average_u8", average_u8},
        {"average_f32", average_f32},
        {"strips", strips},
    };
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
