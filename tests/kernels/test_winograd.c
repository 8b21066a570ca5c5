#include <math.h>
#include <string.h>

#include "kernels/forms.h"
#include "kernels/harness.h"

/* What the kernel must equal, and what stands in for it where there is none. */
static void convolve(const qm_tiles *tiles, const qm_filters *f, const qm_requant *requant)
{
    for (size_t pixel = 0; pixel < tiles->count * QM_TILE_PIXELS; pixel++) {
        const size_t corner =
            pixel / QM_TILE_PIXELS * QM_TILE_POINTS + pixel / 2 % 2 * 4 + pixel % 2;
        for (size_t filter = 0; tiles->outputs[pixel] && filter < f->count; filter++) {
            const int8_t *w = (const int8_t *)f->weights + filter * f->filter_stride;
            uint32_t sum = (uint32_t)((const int32_t *)f->bias)[filter];
            for (size_t tap = 0; tap < f->taps; tap++) {
                const uint8_t *x = tiles->patches + (corner + tap / 3 * 4 + tap % 3) * f->channels;
                for (size_t c = 0; c < f->channels; c++)
                    sum += (uint32_t)((x[c] - f->input_zero_point) * w[c * f->taps + tap]);
            }
            qm_finish_sum(sum, requant, filter, tiles->outputs[pixel], filter);
        }
    }
}

static void run(trial *t, const qm_tiles *tiles, const qm_filters *f, const qm_requant *requant)
{
    const qm_winograd *kernel = qm_isa_available(t->isa) ? qm_winograd_for(t->isa) : NULL;
    const size_t bytes = qm_winograd_panel_bytes(f->channels),
                 panels = qm_divide_up(f->count, QM_TILE_COLUMNS);
    uint8_t *packed = guarded(t, panels * bytes);
    for (size_t panel = 0; kernel && panel < panels; panel++)
        qm_pack_winograd_panel(f, panel * QM_TILE_COLUMNS, packed + panel * bytes);
    MEASURE (t, tiles->count * QM_TILE_PIXELS * f->count * f->filter_stride) {
        if (!kernel) {
            convolve(tiles, f, requant);
            continue;
        }
        kernel->transform(tiles);
        for (size_t first = 0; first < f->count; first += QM_TILE_COLUMNS)
            kernel->multiply(tiles, packed + first / QM_TILE_COLUMNS * bytes,
                             QM_MIN(f->count - first, QM_TILE_COLUMNS), requant, first);
    }
}

static void winograd_u8(trial *t)
{
    const bool at_limit = t->extreme && draw_rarely(t, 8);
    qm_filters f = {.integer = true, .taps = 9, .channel_stride = 9};
    f.count = draw_size(t, 1, at_limit ? 2 : 36, 128);
    f.channels = QM_TILE_COLUMNS *
                 (at_limit ? QM_TILE_MOST_CHANNELS / QM_TILE_COLUMNS : draw_size(t, 1, 3, 8));
    f.filter_stride = f.channels * f.taps;
    f.input_zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 0);
    f.bias = draw_ints(t, f.count, -9999, 9999);
    qm_tiles tiles = {draw_size(t, 1, 15, 48), .channels = f.channels};
    const size_t points = tiles.count * QM_TILE_POINTS, pixels = tiles.count * QM_TILE_PIXELS;
    uint8_t *weights = draw_bytes(t, f.count * f.filter_stride),
            *patches = draw_bytes(t, points * f.channels);
    f.weights = at_limit ? memset(weights, INT8_MIN, f.count * f.filter_stride) : weights;
    tiles.patches = at_limit ? memset(patches, UINT8_MAX, points * f.channels) : patches;
    tiles.transformed = guarded(t, points * f.channels * sizeof *tiles.transformed);
    tiles.sums = guarded(t, points * QM_TILE_COLUMNS * sizeof *tiles.sums);

    const qm_requant requant =
        draw_requant(t, f.count, at_limit ? 1e9F : 6e4F * sqrtf((float)f.channels), true);
    const size_t pixel_bytes = f.count * (requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1);
    uint8_t *y = exact_output(t, pixels * pixel_bytes);
    void **outputs = guarded(t, pixels * sizeof *outputs);
    for (size_t pixel = 0; pixel < pixels; pixel++)
        outputs[pixel] = draw_rarely(t, 12) ? NULL : y + pixel * pixel_bytes;
    tiles.outputs = outputs;
    run(t, &tiles, &f, &requant);
}

int main(int argc, char **argv)
{
    return run_kernel_cases(&(kernel_case){"winograd_u8", winograd_u8}, 1, argc, argv);
}
