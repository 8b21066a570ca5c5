/* int8 weights, times activations that each run quantizes.
 *
 * A panel is a column's sum of weights for each column, then their scales, then the panel of the
 * integer product. A staged row is its map, then its codes, and those again if they are widened. */
#include "engine/linear/linear.h"

static qm_filters filters_of(const qm_coded_matrix *w)
{
    return (qm_filters){.integer = true,
                        .weights = (const uint8_t *)w->codes->data + w->first,
                        .count = w->columns,
                        .channels = w->depth,
                        .taps = 1,
                        .filter_stride = w->column_stride,
                        .channel_stride = w->depth_stride};
}

static size_t padded_depth(const qm_linear *l)
{
    return qm_round_up(l->depth, l->dynamic.gemm.tile.step);
}

static void pack(const qm_linear *l, size_t first_column, void *panel)
{
    const qm_coded_matrix *w = &l->dynamic.weights;
    int32_t *sums = panel, *biases = sums + 2 * l->width;
    float *scales = (float *)panel + l->width;
    qm_filters filters = filters_of(w);
    filters.input_zero_point = -1; /* which makes each bias the sum of its weights */
    qm_pack_panel(&filters, first_column, l->dynamic.gemm.tile, biases);
    memset(panel, 0, 2 * l->width * sizeof *sums);
    for (size_t i = 0; i < qm_panel_columns(l, first_column); i++) {
        sums[i] = biases[i];
        biases[i] = 0;
        scales[i] = (float)qm_matrix_parameter(w, w->scales, first_column + i);
    }
}

static void stage(const qm_linear *l, const qm_kernels *kernels, const float *x, qm_bounds range,
                  void *staged)
{
    qm_affine *map = staged;
    uint8_t *codes = (uint8_t *)(map + 1);
    if (!l->needs_range)
        kernels->range(l->depth, x, &range);
    *map = qm_dynamic_affine(range, !l->needs_range);
    kernels->quantize(l->depth, x, codes, map->scale, map->zero_point);
    memset(codes + l->depth, 0, padded_depth(l) - l->depth);
    if (l->dynamic.gemm.widen)
        l->dynamic.gemm.widen(padded_depth(l), codes, (int16_t *)(codes + padded_depth(l)));
}

static void finish_row(float *restrict y, const float *restrict bias, size_t count, float scale)
{
    for (size_t i = 0; i < count; i++)
        y[i] = bias ? y[i] * scale + bias[i] : y[i] * scale;
}

static void multiply_strip(const qm_linear *l, const qm_linear_share *share)
{
    const qm_gemm_u8_form *form = &l->dynamic.gemm;
    int32_t zero_points[QM_BAND_ROWS];
    for (size_t row = 0; row < share->rows; row++)
        zero_points[row] = ((const qm_affine *)(share->x + row * l->row_bytes))->zero_point;
    /* The kernel takes row_sums[m] * zero_points[n] off each sum. Here the rows have the zero
     * points and the columns have the sums. */
    qm_gemm gemm = {.rows = share->rows,
                    .depth = padded_depth(l),
                    .a = share->x + sizeof(qm_affine) + (form->widen ? padded_depth(l) : 0),
                    .a_stride = l->row_bytes / (form->widen ? sizeof(int16_t) : 1),
                    .c_stride = l->columns,
                    .row_sums = zero_points};
    for (size_t panel = share->first; panel < share->end; panel++) {
        const int32_t *sums = (const void *)(l->packed + panel * l->panel_bytes);
        const qm_requant requant = {QM_REQUANT_NONE, .scale = (const float *)sums + l->width};
        gemm.columns = qm_panel_columns(l, panel * l->width);
        gemm.zero_points = sums;
        gemm.panel = sums + 2 * l->width;
        gemm.c = share->y + panel * l->width;
        form->run(&gemm, &requant, 0);
    }
    const size_t first = share->first * l->width, end = QM_MIN(share->end * l->width, l->columns);
    for (size_t row = 0; row < share->rows; row++)
        finish_row(share->y + row * l->columns + first, l->bias ? l->bias + first : NULL,
                   end - first, ((const qm_affine *)(share->x + row * l->row_bytes))->scale);
}

/* A few panels at a time, so that their results are finished while they are in the cache. */
static void multiply(const qm_linear *l, const qm_kernels *kernels, const qm_linear_share *share)
{
    (void)kernels;
    enum { STRIP_COLUMNS = 128 };
    qm_linear_share strip = *share;
    for (; strip.first < share->end; strip.first = strip.end) {
        strip.end = QM_MIN(strip.first + qm_divide_up(STRIP_COLUMNS, l->width), share->end);
        multiply_strip(l, &strip);
    }
}

bool qm_dynamic_fits(const qm_coded_matrix *w)
{
    for (size_t i = 0; w->zero_points && i < qm_tensor_count(w->zero_points); i++)
        if (((const uint8_t *)w->zero_points->data)[i] != 0)
            return false;
    return w->codes->dtype == QM_INT8;
}

bool qm_dynamic_can_pair(const qm_coded_matrix *w, const qm_kernels *kernels)
{
    const qm_filters filters = filters_of(w);
    return kernels->gemm_u8_paired.run && qm_pairs_are_safe(&filters);
}

qm_linear qm_dynamic_linear(const qm_coded_matrix *w, bool per_token, bool paired,
                            const qm_kernels *kernels)
{
    static const qm_linear_form form = {"dynamic_u8", pack, stage, multiply};
    const qm_gemm_u8_form gemm = paired ? kernels->gemm_u8_paired : kernels->gemm_u8;
    const qm_filters filters = filters_of(w);
    qm_linear l = {&form,
                   w->depth,
                   w->columns,
                   gemm.tile.columns,
                   .needs_range = !per_token,
                   .dynamic = {*w, gemm}};
    l.panel_bytes = qm_round_up(2 * l.width * sizeof(float) + qm_panel_bytes(&filters, gemm.tile),
                                QM_CACHE_LINE);
    l.row_bytes =
        qm_round_up(sizeof(qm_affine) + padded_depth(&l) * (gemm.widen ? 3 : 1), QM_CACHE_LINE);
    return l;
}
