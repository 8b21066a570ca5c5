/* Winograd's tiles in float. The products are those of the table's gemm_f32. */
#include "kernels/vector/winograd_lines.h"

/* The same layers get tiles, and their rounding errors, on every instruction set. */
enum { LEAST_STEP = 16 };

DEFINE_TRANSFORM_LINE(vfloat)
DEFINE_JOIN_LINE(vfloat)

INLINE void transform_tiles(qm_tiles t, size_t side)
{
    const size_t width = side + 2, points = width * width;
    for (size_t tile = 0; tile < t.count; tile++, t.inputs += points) {
        for (size_t c = 0; c < t.channels; c += LANES) {
            vfloat d[MOST_POINTS];
            for (size_t x = 0; x < width; x++) {
                UNROLL
                for (size_t y = 0; y < width; y++)
                    d[y * width + x] = V(loadu_ps)((const float *)t.inputs[y * width + x] + c);
                transform_line(side, d + x, width);
            }
            float *out = (float *)t.transformed + tile * t.channels + c;
            for (size_t y = 0; y < width; y++) {
                transform_line(side, d + y * width, 1);
                UNROLL
                for (size_t x = 0; x < width; x++, out += qm_point_stride(&t))
                    V(storeu_ps)(out, d[y * width + x]);
            }
        }
    }
}

static void transform(const qm_tiles *tiles)
{
    if (tiles->side == QM_SMALL_TILE)
        transform_tiles(*tiles, QM_SMALL_TILE);
    else
        transform_tiles(*tiles, QM_LARGE_TILE);
}

/* The sums are [tile][point][column], with `vectors` for each point. */
INLINE void finish_tiles(qm_tiles t, size_t side, size_t vectors, const qm_tile_panel *panel)
{
    const size_t width = side + 2;
    for (size_t tile = 0; tile < t.count; tile++, t.outputs += side * side) {
        for (size_t v = 0; v * LANES < panel->columns; v++) {
            const vfloat *sums = (const vfloat *)t.sums + tile * width * width * vectors + v;
            vfloat half[QM_LARGE_TILE * MOST_WIDTH], pixels[QM_LARGE_TILE];
            for (size_t x = 0; x < width; x++)
                join_line(side, sums + x * vectors, width * vectors, half + x, width);
            for (size_t y = 0; y < side; y++) {
                join_line(side, half + y * width, 1, pixels, 1);
                UNROLL
                for (size_t x = 0; x < side; x++)
                    if (t.outputs[y * side + x])
                        store_floats((float *)t.outputs[y * side + x] + panel->channel + v * LANES,
                                     panel->columns - v * LANES, bound(pixels[x], panel->bounds));
            }
        }
    }
}

static void multiply(const qm_kernels *kernels, const qm_tiles *tiles, const qm_tile_panel *panel)
{
    const size_t width = kernels->gemm_f32_tile.columns, points = qm_tile_points(tiles->side);
    for (size_t point = 0; point < points; point++) {
        const qm_gemm gemm = {tiles->count,
                              width,
                              tiles->channels,
                              (const float *)tiles->transformed + point * qm_point_stride(tiles),
                              (const float *)panel->weights + point * (1 + tiles->channels) * width,
                              (float *)tiles->sums + point * width,
                              .a_stride = tiles->channels,
                              .c_stride = points * width};
        kernels->gemm_f32(&gemm, (qm_bounds){-__builtin_inff(), __builtin_inff()});
    }
    if (tiles->side == QM_SMALL_TILE)
        finish_tiles(*tiles, QM_SMALL_TILE, width / LANES, panel);
    else
        finish_tiles(*tiles, QM_LARGE_TILE, width / LANES, panel);
}

void INSTALL(tiles)(qm_kernels *table)
{
    static const qm_winograd form = {transform, multiply, GEMM_VECTORS * LANES, LEAST_STEP, true};
    table->winograd_f32 = &form;
}
