#include <math.h>

#include "kernels/harness.h"
#include "kernels/pack.h"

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
        {"depthwise_u8", depthwise_u8}, {"depthwise_f32", depthwise_f32},
        {"max_pool_u8", max_pool_u8},   {"max_pool_f32", max_pool_f32},
        {"average_u8", average_u8},     {"average_f32", average_f32},
    };
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
