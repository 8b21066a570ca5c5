/* float32 and float16 weights. Halves stay halves, and each task widens one panel at a time. */
#include <math.h>

#include "engine/linear/linear.h"
#include "kernels/coding.h"

static size_t stored_width(const qm_linear *l, size_t first_column)
{
    return qm_round_up(qm_panel_columns(l, first_column), l->floats.tile.lanes);
}

static void multiply_panel(const qm_linear *l, const qm_kernels *kernels,
                           const qm_linear_share *share, size_t column, const void *panel)
{
    const qm_gemm gemm = {
        share->rows, qm_panel_columns(l, column), l->depth, share->x,
        panel,       share->y + column,           l->depth, .c_stride = l->columns};
    kernels->gemm_f32(&gemm, (qm_bounds){-INFINITY, INFINITY});
}

static void pack_singles(const qm_linear *l, size_t first_column, void *panel)
{
    qm_filters filters = l->floats.filters;
    filters.bias = l->bias;
    qm_pack_panel(&filters, first_column, l->floats.tile, panel);
}

static void multiply_singles(const qm_linear *l, const qm_kernels *kernels,
                             const qm_linear_share *share)
{
    for (size_t panel = share->first; panel < share->end; panel++)
        multiply_panel(l, kernels, share, panel * l->width, l->packed + panel * l->panel_bytes);
}

/* The kernel's panel without its biases. */
static void pack_halves(const qm_linear *l, size_t first_column, void *panel)
{
    const qm_filters *f = &l->floats.filters;
    const uint16_t *weights = (const uint16_t *)f->weights + first_column * f->filter_stride;
    const size_t columns = qm_panel_columns(l, first_column), width = stored_width(l, first_column);
    for (size_t k = 0; k < l->depth; k++)
        for (size_t n = 0; n < width; n++)
            ((uint16_t *)panel)[k * width + n] =
                n < columns ? weights[k * f->channel_stride + n * f->filter_stride] : 0;
}

static void multiply_halves(const qm_linear *l, const qm_kernels *kernels,
                            const qm_linear_share *share)
{
    float *wide = share->scratch;
    for (size_t panel = share->first; panel < share->end; panel++) {
        const size_t column = panel * l->width, width = stored_width(l, column);
        memset(wide, 0, width * sizeof *wide);
        if (l->bias)
            memcpy(wide, l->bias + column, qm_panel_columns(l, column) * sizeof *wide);
        qm_to_floats_for(kernels->isa)(width * l->depth,
                                       (qm_reals){l->packed + panel * l->panel_bytes, QM_REAL_F16},
                                       wide + width);
        multiply_panel(l, kernels, share, column, wide);
    }
}

qm_linear qm_float_linear(const void *weights, qm_dtype dtype, size_t depth, size_t columns,
                          bool by_columns, const qm_kernels *kernels)
{
    static const qm_linear_form singles = {"gemm_f32", pack_singles, NULL, multiply_singles},
                                halves = {"gemm_f16", pack_halves, NULL, multiply_halves};
    const qm_tile tile = kernels->gemm_f32_tile;
    const qm_filters filters = {.weights = weights,
                                .count = columns,
                                .channels = depth,
                                .taps = 1,
                                .filter_stride = by_columns ? depth : 1,
                                .channel_stride = by_columns ? 1 : columns};
    const size_t wide_bytes = qm_panel_bytes(&filters, tile);
    const bool half = dtype == QM_FLOAT16;
    return (qm_linear){half ? &halves : &singles,
                       depth,
                       columns,
                       tile.columns,
                       .panel_bytes = half ? sizeof(uint16_t) * tile.columns * depth : wide_bytes,
                       .scratch_bytes = half ? wide_bytes : 0,
                       .floats = {filters, tile}};
}
