#include <math.h>
#include <string.h>

#include "kernels/forms.h"
#include "kernels/harness.h"

/* What the kernel must equal, and what stands in for it where there is none. */
static void convolve(const qm_tiles *tiles, const qm_filters *f, const qm_requant *requant)
{
    const size_t side = tiles->side, width = side + 2;
    for (size_t pixel = 0; pixel < tiles->count * side * side; pixel++) {
        const size_t corner =
            pixel / (side * side) * width * width + pixel / side % side * width + pixel % side;
        for (size_t filter = 0; tiles->outputs[pixel] && filter < f->count; filter++) {
            const int8_t *w = (const int8_t *)f->weights + filter * f->filter_stride;
            uint32_t sum = (uint32_t)((const int32_t *)f->bias)[filter];
            for (size_t tap = 0; tap < f->taps; tap++) {
                const uint8_t *x = tiles->inputs[corner + tap / 3 * width + tap % 3];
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
    const size_t bytes = qm_winograd_panel_bytes(tiles->side, f->channels),
                 panels = qm_divide_up(f->count, QM_TILE_COLUMNS);
    uint8_t *packed = guarded(t, panels * bytes);
    for (size_t panel = 0; kernel && panel < panels; panel++)
        qm_pack_winograd_panel(f, tiles->side, panel * QM_TILE_COLUMNS, packed + panel * bytes);
    MEASURE (t, tiles->count * tiles->side * tiles->side * f->count * f->filter_stride) {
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

/* At the limit, every product is the largest or the least that there is. */
static void check_tiles(trial *t, size_t side)
{
    const bool at_limit = t->extreme && draw_rarely(t, 4);
    qm_filters f = {.integer = true, .taps = 9, .channel_stride = 9};
    f.count = draw_size(t, 1, at_limit ? 2 : 36, 128);
    f.channels = QM_TILE_COLUMNS *
                 (at_limit ? qm_tile_most_channels(side) / QM_TILE_COLUMNS : draw_size(t, 1, 3, 8));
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
    const void **inputs = guarded(t, points * sizeof *inputs);
    for (size_t point = 0; point < points; point++)
        inputs[point] = patches + point * f.channels;
    tiles.inputs = inputs;
    tiles.transformed = guarded(t, points * f.channels * sizeof *tiles.transformed);
    tiles.sums = guarded(t, points * QM_TILE_COLUMNS * sizeof *tiles.sums);

    const qm_requant requant = draw_requant(
        t, f.count, at_limit ? 3e5F * (float)f.channels : 6e4F * sqrtf((float)f.channels), true);
    const size_t pixel_bytes = f.count * (requant.kind == QM_REQUANT_NONE ? sizeof(float) : 1);
    uint8_t *y = exact_output(t, pixels * pixel_bytes);
    void **outputs = guarded(t, pixels * sizeof *outputs);
    for (size_t pixel = 0; pixel < pixels; pixel++)
        outputs[pixel] = draw_rarely(t, 12) ? NULL : y + pixel * pixel_bytes;
    tiles.outputs = outputs;
    run(t, &tiles, &f, &requant);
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
    static const kernel_case cases[] = {{"small_tiles", small_tiles}, {"large_tiles", large_tiles}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
