/* int8 weights, times activations that each run quantizes.
 *
 * A panel is a column's sum of weights for each column, then their scales, then the panel of the
 * integer product. A staged row is its codes, what the kernel derives from those, and its map. */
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

/* From the start of a staged row to its widened codes, or to its energies. */
static size_t derived_offset(const qm_linear *l)
{
    return qm_round_up(padded_depth(l), sizeof(int32_t));
}

static size_t map_offset(const qm_linear *l)
{
    const qm_gemm_u8_form *form = &l->dynamic.gemm;
    return derived_offset(l) + (form->widen     ? derived_offset(l) * sizeof(int16_t)
                                : form->measure ? qm_span_room(padded_depth(l)) * sizeof(int32_t)
                                                : 0);
}

static void stage(const qm_linear *l, const qm_kernels *kernels, const float *x, qm_bounds range,
                  void *staged)
{
    const qm_gemm_u8_form *form = &l->dynamic.gemm;
    uint8_t *codes = staged;
    void *derived = codes + derived_offset(l);
    if (!l->needs_range)
        kernels->range(l->depth, x, &range);
    const qm_affine map = qm_dynamic_affine(range, !l->needs_range);
    *(qm_affine *)(codes + map_offset(l)) = map;
    kernels->quantize(l->depth, x, codes, map.scale, map.zero_point);
    memset(codes + l->depth, 0, padded_depth(l) - l->depth);
    if (form->widen)
        form->widen(padded_depth(l), codes, derived);
    if (form->measure)
        form->measure(padded_depth(l), codes, map.zero_point, derived);
}

static void multiply(const qm_linear *l, const qm_kernels *kernels, const qm_linear_share *share)
{
    (void)kernels;
    const qm_gemm_u8_form *form = &l->dynamic.gemm;
    const void *derived = share->x + derived_offset(l);
    const uint8_t *maps = share->x + map_offset(l);
    int32_t zero_points[QM_BAND_ROWS];
    float scales[QM_BAND_ROWS];
    for (size_t row = 0; row < share->rows; row++) {
        const qm_affine *map = (const void *)(maps + row * l->row_bytes);
        zero_points[row] = map->zero_point;
        scales[row] = map->scale;
    }
    /* The kernel takes row_sums[m] * zero_points[n] off each sum. Here the rows have the zero
     * points, all the same one, and the columns have the sums. */
    qm_gemm gemm = {.rows = share->rows,
                    .depth = padded_depth(l),
                    .a = form->widen ? derived : share->x,
                    .a_stride = l->row_bytes / (form->widen ? sizeof(int16_t) : 1),
                    .c_stride = l->columns,
                    .row_sums = zero_points,
                    .row_scales = scales,
                    .energy_stride = l->row_bytes / sizeof(int32_t),
                    .centre = ((const qm_affine *)maps)->zero_point};
    const size_t tried = QM_MIN(share->rows, form->tile.rows);
    if (form->measure &&
        qm_spans_pay(gemm.depth, l->width, (const int32_t *)l->packed + 2 * l->width, tried,
                     (const int32_t *)derived + (share->rows - tried) / 2 * gemm.energy_stride,
                     gemm.energy_stride))
        gemm.energies = derived;
    for (size_t panel = share->first; panel < share->end; panel++) {
        const size_t column = panel * l->width;
        const int32_t *sums = (const void *)(l->packed + panel * l->panel_bytes);
        gemm.columns = qm_panel_columns(l, column);
        gemm.zero_points = sums;
        gemm.panel = sums + 2 * l->width;
        gemm.offsets = l->bias ? l->bias + column : NULL;
        gemm.c = share->y + column;
        form->run(&gemm, &(qm_requant){QM_REQUANT_NONE, .scale = (const float *)sums + l->width},
                  0);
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
    l.row_bytes = qm_round_up(map_offset(&l) + sizeof(qm_affine), QM_CACHE_LINE);
    return l;
}
