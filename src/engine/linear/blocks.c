/* Weights with a scale for each block, times activations that are int8 by block, or stay float. */
#include "engine/linear/linear.h"
#include "kernels/mixed.h"

static void pack_codes(const qm_linear *l, size_t first_column, void *panel)
{
    qm_pack_blocks(&l->blocks, first_column, panel);
}

static void quantize_row(const qm_linear *l, const qm_kernels *kernels, const float *x,
                         qm_bounds range, void *staged)
{
    (void)range;
    qm_block_kernels_for(kernels->isa)->quantize(l->depth, x, l->blocks.block, staged);
}

static void multiply_codes(const qm_linear *l, const qm_kernels *kernels,
                           const qm_linear_share *share)
{
    const qm_block_matrix *w = &l->blocks;
    for (size_t panel = share->first; panel < share->end; panel++) {
        const size_t column = panel * l->width;
        qm_block_kernels_for(kernels->isa)
            ->multiply(&(qm_block_product){
                share->rows, qm_panel_columns(l, column), w->blocks, w->block, w->bits, share->x,
                l->packed + panel * l->panel_bytes, l->bias ? l->bias + column : NULL,
                share->y + column, l->columns});
    }
}

/* The float kernel reads codes and scales where they lie. A panel has only the zero points, as
 * floats, for fields that count from the middle if they are narrower than a byte. */
static void pack_zero_points(const qm_linear *l, size_t first_column, void *panel)
{
    const qm_block_matrix *w = &l->blocks;
    const int32_t middle = w->bits < 8 ? 1 << (w->bits - 1) : 0;
    for (size_t i = 0; i < qm_panel_columns(l, first_column) * w->blocks; i++)
        ((float *)panel)[i] =
            (float)(qm_block_zero_point(w, first_column + i / w->blocks, i % w->blocks) - middle);
}

static void pad_row(const qm_linear *l, const qm_kernels *kernels, const float *x, qm_bounds range,
                    void *staged)
{
    (void)kernels, (void)range;
    memcpy(staged, x, l->depth * sizeof *x);
    memset((float *)staged + l->depth, 0, l->row_bytes - l->depth * sizeof *x);
}

static void multiply_floats(const qm_linear *l, const qm_kernels *kernels,
                            const qm_linear_share *share)
{
    const qm_block_matrix *w = &l->blocks;
    const qm_fields fields = w->bits == 8   ? QM_FIELDS_U8
                             : w->bits == 4 ? QM_FIELDS_4_LOW_FIRST
                                            : QM_FIELDS_2_LOW_FIRST;
    float *sums = share->scratch;
    for (size_t panel = share->first; panel < share->end; panel++) {
        const size_t column = panel * l->width, first_block = column * w->blocks;
        const qm_weight_rows part = {w->codes + first_block * w->block * w->bits / 8,
                                     fields,
                                     qm_panel_columns(l, column),
                                     w->blocks * w->block,
                                     w->block,
                                     w->blocks,
                                     qm_reals_from(w->scales, first_block),
                                     {l->packed + panel * l->panel_bytes, QM_REAL_F32}};
        qm_mixed_linear_for(kernels->isa)(
            &part, &(qm_mixed_product){share->rows, {share->x, QM_REAL_F32}, sums, QM_REAL_F32});
        for (size_t row = 0; row < share->rows; row++)
            for (size_t n = 0; n < part.rows; n++)
                share->y[row * l->columns + column + n] =
                    sums[row * part.rows + n] + (l->bias ? l->bias[column + n] : 0);
    }
}

qm_linear qm_block_linear(const qm_block_matrix *w, size_t depth, bool int8_inputs)
{
    enum { FLOAT_WIDTH = 64 };
    static const qm_linear_form on_codes = {"blocks_i8", pack_codes, quantize_row, multiply_codes},
                                on_floats = {"blocks_f32", pack_zero_points, pad_row,
                                             multiply_floats};
    if (int8_inputs)
        return (qm_linear){&on_codes,
                           depth,
                           w->rows,
                           QM_BLOCK_COLUMNS,
                           .panel_bytes = w->blocks * qm_weight_block_bytes(w->block, w->bits),
                           .row_bytes = w->blocks * (sizeof(qm_input_block) + w->block),
                           .blocks = *w};
    return (qm_linear){&on_floats,
                       depth,
                       w->rows,
                       FLOAT_WIDTH,
                       .panel_bytes = sizeof(float) * FLOAT_WIDTH * w->blocks,
                       .row_bytes = sizeof(float) * w->blocks * w->block,
                       .scratch_bytes = sizeof(float) * FLOAT_WIDTH * QM_BAND_ROWS,
                       .blocks = *w};
}
