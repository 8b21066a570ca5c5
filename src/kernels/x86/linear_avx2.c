/* Dot products of rows of x with rows of weights, which are scaled as they are read. A tile of any
 * shape adds the same terms in the same order, so no result depends on the other rows. */
#include "kernels/vector/vec.h"
#include "kernels/x86/typed_avx2.h"

enum {
    TALL_ROWS = 4, /* a tall tile: rows of x, which share the work of reading weights... */
    TALL_OUTPUTS = 2,
    FLAT_OUTPUTS = 4, /* ...and a flat one, for one row */
    BAND = 16         /* the rows of x that stay in the cache while the weights pass */
};

/* Rows m to m + rows of x, and as many rows of weights as there are outputs from n on. */
typedef struct {
    size_t m, rows, n, outputs;
} tile;

typedef struct {
    const uint8_t *bytes[FLAT_OUTPUTS];
    vfloat scales[FLAT_OUTPUTS], offsets[FLAT_OUTPUTS];
    vfloat sums[TALL_ROWS][FLAT_OUTPUTS];
} tile_state;

/* Takes LANES columns if `whole`, or else one, in the first lane. */
INLINE void add_terms(tile_state *state, tile t, qm_fields fields, qm_reals x, size_t stride,
                      size_t column, bool whole)
{
    const vfloat zero = _mm256_setzero_ps();
    vfloat weights[FLAT_OUTPUTS];
    UNROLL
    for (size_t j = 0; j < t.outputs; j++) {
        const vfloat values =
            whole ? load_fields(fields, state->bytes[j], column)
                  : _mm256_set1_ps((float)qm_field_value(fields, state->bytes[j], column));
        weights[j] = _mm256_fmsub_ps(values, state->scales[j], state->offsets[j]);
    }
    UNROLL
    for (size_t i = 0; i < t.rows; i++) {
        const size_t at = (t.m + i) * stride + column;
        const vfloat input =
            whole ? load_reals(x, at) : _mm256_blend_ps(zero, spread_real(x, at), 1);
        UNROLL
        for (size_t j = 0; j < t.outputs; j++)
            state->sums[i][j] = _mm256_fmadd_ps(input, weights[j], state->sums[i][j]);
    }
}

INLINE void multiply_tile(const qm_weight_rows *w, const qm_mixed_product *product, tile t,
                          qm_fields fields, qm_real_type x_type)
{
    const qm_reals x = {product->x.data, x_type};
    tile_state state;
    size_t first_scale[FLAT_OUTPUTS];
    UNROLL
    for (size_t j = 0; j < t.outputs; j++) {
        const size_t row = t.n + j < w->rows ? t.n + j : t.n; /* a spare output repeats the first */
        state.bytes[j] = w->bytes + row * qm_row_size(w);
        first_scale[j] = row * w->groups;
        UNROLL
        for (size_t i = 0; i < t.rows; i++)
            state.sums[i][j] = _mm256_setzero_ps();
    }
    for (size_t column = 0, group = 0; column < w->columns; group++) {
        UNROLL
        for (size_t j = 0; j < t.outputs; j++) {
            state.scales[j] = spread_real(w->scales, first_scale[j] + group);
            state.offsets[j] = spread_zero_point(w, first_scale[j] + group) * state.scales[j];
        }
        const size_t end = qm_group_end(w, column);
        for (; column < end && !starts_byte(fields, column); column++)
            add_terms(&state, t, fields, x, w->columns, column, false);
        for (; column + LANES <= end; column += LANES)
            add_terms(&state, t, fields, x, w->columns, column, true);
        for (; column < end; column++)
            add_terms(&state, t, fields, x, w->columns, column, false);
    }
    float totals[TALL_ROWS * FLAT_OUTPUTS];
    UNROLL
    for (size_t i = 0; i < t.rows * t.outputs; i++)
        totals[i] = sum_of_lanes(state.sums[i / t.outputs][i % t.outputs]);
    for (size_t j = 0; j < t.outputs && t.n + j < w->rows; j++)
        for (size_t i = 0; i < t.rows; i++)
            qm_store_real(product->y, product->y_type, (t.m + i) * w->rows + t.n + j,
                          totals[i * t.outputs + j]);
}

INLINE void multiply(const qm_weight_rows *w, const qm_mixed_product *product, qm_fields fields,
                     qm_real_type x_type)
{
    for (size_t first = 0; first < product->rows; first += BAND) {
        const size_t end = product->rows - first < BAND ? product->rows : first + BAND;
        for (size_t n = 0; n < w->rows; n += FLAT_OUTPUTS) {
            size_t m = first;
            for (; m + TALL_ROWS <= end; m += TALL_ROWS)
                for (size_t j = n; j < n + FLAT_OUTPUTS && j < w->rows; j += TALL_OUTPUTS)
                    multiply_tile(w, product, (tile){m, TALL_ROWS, j, TALL_OUTPUTS}, fields,
                                  x_type);
            for (; m < end; m++)
                multiply_tile(w, product, (tile){m, 1, n, FLAT_OUTPUTS}, fields, x_type);
        }
    }
}

/* The usual types get loops without branches. */
void qm_mixed_linear_avx2(const qm_weight_rows *w, const qm_mixed_product *product)
{
    const qm_real_type x_type = product->x.type;
    if (w->fields == QM_FIELDS_S8 && x_type == QM_REAL_F32)
        multiply(w, product, QM_FIELDS_S8, QM_REAL_F32);
    else if (w->fields == QM_FIELDS_S8 && x_type == QM_REAL_F16)
        multiply(w, product, QM_FIELDS_S8, QM_REAL_F16);
    else if (w->fields == QM_FIELDS_4_LOW_FIRST && x_type == QM_REAL_F32)
        multiply(w, product, QM_FIELDS_4_LOW_FIRST, QM_REAL_F32);
    else
        multiply(w, product, w->fields, x_type);
}
