#include <math.h>
#include <string.h>

#include "kernels/forms.h"
#include "kernels/harness.h"

enum { STEP = 32 }; /* the channels that every form can take; those of floats take half */

static const void *input_of(const qm_tiles *tiles, size_t pixel, size_t tap)
{
    const size_t side = tiles->side, width = side + 2;
    return tiles->inputs[(pixel / (side * side) * width + pixel / side % side + tap / 3) * width +
                         pixel % side + tap % 3];
}

/* What the kernel must equal, and what stands in for it where there is none. */
static void convolve(const qm_tiles *tiles, const qm_filters *f, const qm_requant *requant)
{
    for (size_t pixel = 0; pixel < tiles->count * tiles->side * tiles->side; pixel++) {
        for (size_t filter = 0; tiles->outputs[pixel] && filter < f->count; filter++) {
            const int8_t *w = (const int8_t *)f->weights + filter * f->filter_stride;
            uint32_t sum = (uint32_t)((const int32_t *)f->bias)[filter];
            for (size_t tap = 0; tap < f->taps; tap++) {
                const uint8_t *x = input_of(tiles, pixel, tap);
                for (size_t c = 0; c < f->channels; c++)
                    sum += (uint32_t)((x[c] - f->input_zero_point) * w[c * f->taps + tap]);
            }
            qm_finish_sum(sum, requant, filter, tiles->outputs[pixel], filter);
        }
    }
}

static void convolve_floats(const qm_tiles *tiles, const qm_filters *f, qm_bounds bounds)
{
    for (size_t pixel = 0; pixel < tiles->count * tiles->side * tiles->side; pixel++) {
        for (size_t filter = 0; tiles->outputs[pixel] && filter < f->count; filter++) {
            const float *w = (const float *)f->weights + filter * f->filter_stride;
            double sum = ((const float *)f->bias)[filter];
            for (size_t i = 0; i < f->filter_stride; i++)
                sum += (double)((const float *)input_of(tiles, pixel, i % f->taps))[i / f->taps] *
                       w[i];
            ((float *)tiles->outputs[pixel])[filter] = qm_bound((float)sum, bounds);
        }
    }
}

/* Gives the tiles their room, and places for all but a few pixels. */
static void lay_out(trial *t, qm_tiles *tiles, size_t width, const uint8_t *x, size_t in_bytes,
                    uint8_t *y, size_t out_bytes)
{
    const size_t points = qm_tile_points(tiles->side), pixels = tiles->side * tiles->side;
    const void **inputs = guarded(t, tiles->count * points * sizeof *inputs);
    void **outputs = guarded(t, tiles->count * pixels * sizeof *outputs);
    for (size_t i = 0; i < tiles->count * points; i++)
        inputs[i] = x + i * in_bytes;
    for (size_t i = 0; i < tiles->count * pixels; i++)
        outputs[i] = draw_rarely(t, 12) ? NULL : y + i * out_bytes;
    tiles->inputs = inputs;
    tiles->outputs = outputs;
    tiles->transformed =
        guarded(t, points * qm_point_stride(tiles) * QM_MAX(in_bytes / tiles->channels, 2));
    tiles->sums = guarded(t, tiles->count * points * width * sizeof(int32_t));
}

static void run(trial *t, qm_tiles *tiles, const qm_filters *f, const void *x, void *y,
                qm_tile_panel panel)
{
    const qm_winograd *kernel = qm_winograd_for(&t->kernels, f->integer);
    const size_t width = kernel ? kernel->width : 1,
                 bytes = qm_winograd_panel_bytes(f, tiles->side, width);
    const bool gives_codes = f->integer && panel.requant->kind != QM_REQUANT_NONE;
    lay_out(t, tiles, width, x, f->channels * (f->integer ? 1 : sizeof(float)), y,
            f->count * (gives_codes ? 1 : sizeof(float)));
    uint8_t *packed = guarded(t, qm_divide_up(f->count, width) * bytes);
    for (size_t first = 0; kernel && first < f->count; first += width)
        qm_pack_winograd_panel(f, tiles->side, width, first, packed + first / width * bytes);
    if (!kernel && f->integer)
        convolve(tiles, f, panel.requant);
    else if (!kernel)
        convolve_floats(tiles, f, panel.bounds);
    MEASURE (t,
             kernel ? tiles->count * tiles->side * tiles->side * f->count * f->filter_stride : 0) {
        if (kernel)
            kernel->transform(tiles);
        for (panel.channel = 0; kernel && panel.channel < f->count; panel.channel += width) {
            panel.weights = packed + panel.channel / width * bytes;
            panel.columns = QM_MIN(f->count - panel.channel, width);
            kernel->multiply(&t->kernels, tiles, &panel);
        }
    }
}

/* At the limit, every product is the largest or the least that there is. */
static void check_tiles(trial *t, size_t side)
{
    const bool at_limit = t->extreme && draw_rarely(t, 4);
    qm_filters f = {.integer = true, .taps = 9, .channel_stride = 9};
    f.count = draw_size(t, 1, at_limit ? 2 : 40, 128);
    f.channels = STEP * (at_limit ? qm_tile_most_channels(side) / STEP : draw_size(t, 1, 2, 4));
    f.filter_stride = f.channels * f.taps;
    f.input_zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 0);
    f.bias = draw_ints(t, f.count, -9999, 9999);
    qm_tiles tiles = {side, draw_size(t, 1, 15, 48), .channels = f.channels};
    const size_t points = tiles.count * qm_tile_points(side), pixels = tiles.count * side * side;
    uint8_t *weights = draw_bytes(t, f.count * f.filter_stride),
            *patches = draw_bytes(t, points * f.channels);
    f.weights = at_limit ? memset(weights, INT8_MIN, f.count * f.filter_stride) : weights;
    if (at_limit)
        memset(patches, draw_rarely(t, 2) ? 0 : UINT8_MAX, points * f.channels);
    const qm_requant requant = draw_requant(
        t, f.count, at_limit ? 3e5F * (float)f.channels : 6e4F * sqrtf((float)f.channels), true);
    const size_t pixel_bytes = f.count * (requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1);
    run(t, &tiles, &f, patches, exact_output(t, pixels * pixel_bytes),
        (qm_tile_panel){.requant = &requant});
}

static void float_tiles(trial *t)
{
    qm_filters f = {.count = draw_size(t, 1, 70, 128), .taps = 9, .channel_stride = 9};
    f.channels = STEP / 2 * draw_size(t, 1, 2, 8);
    f.filter_stride = f.channels * f.taps;
    f.weights = draw_floats(t, f.count * f.filter_stride, -1, 1);
    f.bias = draw_floats(t, f.count, -1, 1);
    qm_tiles tiles = {draw_rarely(t, 2) ? QM_SMALL_TILE : QM_LARGE_TILE, .channels = f.channels};
    tiles.count = draw_size(t, 1, 7, 48);
    const float *x = draw_floats(t, tiles.count * qm_tile_points(tiles.side) * f.channels, -1, 1);
    float *y = float_output(t, tiles.count * tiles.side * tiles.side * f.count, 3e-4F);
    run(t, &tiles, &f, x, y, (qm_tile_panel){.bounds = draw_bounds(t)});
}

static void small_tiles(trial *t)
{
    check_tiles(t, QM_SMALL_TILE);
}

static void large_tiles(trial *t)
{
    check_tiles(t, QM_LARGE_TILE);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {
        {"small_tiles", small_tiles}, {"large_tiles", large_tiles}, {"float_tiles", float_tiles}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
