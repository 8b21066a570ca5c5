/* Integer dot products on VNNI, whose vpdpbusd adds four uint8 * int8 products to each lane. */
#include "kernels/vector/strips.h"

enum { ROWS = 6, NARROW_ROWS = 8, STEP = 4, MOST_SUMS = ROWS * QUAD };

INLINE void multiply_tile(const qm_gemm *gemm, size_t row, size_t rows, size_t vectors, vint *out)
{
    const size_t stride = gemm->a_stride;
    const uint8_t *a = (const uint8_t *)gemm->a + row * stride, *end = a + gemm->depth;
    const int32_t *w = gemm->panel;
    vsum sums[NARROW_ROWS][QUAD];
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = (vsum)load_ints(w + i % vectors * LANES);
    const size_t share = vectors * sizeof(vint) / FETCHING_TILES;
    uintptr_t ahead = share_of_next_panel(w, gemm->depth / STEP * share, row / ROWS);
    for (; a < end; a += STEP, ahead += share) {
        fetch(ahead);
        w += vectors * LANES;
        vint weights[QUAD];
        UNROLL
        for (size_t v = 0; v < vectors; v++)
            weights[v] = load_ints(w + v * LANES);
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const vint x = spread_word(a + m * stride);
            UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[m][v] = dot(sums[m][v], x, weights[v]);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        out[i] = (vint)sums[i / vectors][i % vectors];
}

/* A quad of sums has one row, or two or four narrow ones. */
INLINE void store_quad(vint bytes, size_t vectors, destination to)
{
    uint8_t *out = to.out;
    if (vectors > 2) {
        store_bytes(out, to.count, bytes);
    } else if (to.count == vectors * LANES && to.stride == to.count) {
        store_bytes(out, QUAD_LANES, bytes);
    } else if (vectors == 2) {
        store_rows(bytes, to.count, out, out + to.stride);
    } else {
        const __mmask16 mask = (__mmask16)first_bits(to.count);
        _mm_mask_storeu_epi8(out, mask, _mm512_castsi512_si128(bytes));
        _mm_mask_storeu_epi8(out + to.stride, mask, _mm512_extracti32x4_epi32(bytes, 1));
        _mm_mask_storeu_epi8(out + 2 * to.stride, mask, _mm512_extracti32x4_epi32(bytes, 2));
        _mm_mask_storeu_epi8(out + 3 * to.stride, mask, _mm512_extracti32x4_epi32(bytes, 3));
    }
}

INLINE void store_usually(const vint *sums, size_t rows, size_t vectors, const float *scale,
                          vcodes codes, destination to)
{
    const size_t together = QUAD / vectors;
    vfloat scales[QUAD];
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        scales[v] = _mm512_loadu_ps(scale + v * LANES);
    UNROLL
    for (size_t first = 0; first < rows; first += together) {
        vint quad[QUAD];
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            quad[v] = v < together * vectors
                          ? scale_usually(sums[first * vectors + v], scales[v % vectors])
                          : zero_ints();
        store_quad(narrow(quad, codes), vectors, to);
        to.out = (uint8_t *)to.out + together * to.stride;
    }
}

/* One or two rows more are better cut evenly than with a sliver that waits for memory. */
INLINE bool takes_whole_tile(size_t left, size_t rows)
{
    return left == rows || left > rows + 2;
}

/* These two store whole tiles from registers, and return the rows that they did. */

INLINE size_t multiply_to_codes(qm_gemm g, size_t vectors, const qm_requant *requant,
                                size_t channel)
{
    const size_t rows = vectors == 1 ? NARROW_ROWS : ROWS; /* enough sums to hide the latency */
    const float *scale = requant->scale + channel;
    const vcodes codes = codes_of(requant->zero_point, requant->min, requant->max);
    size_t row = 0;
    for (; takes_whole_tile(g.rows - row, rows); row += rows) {
        vint sums[MOST_SUMS];
        multiply_tile(&g, row, rows, vectors, sums);
        store_usually(
            sums, rows, vectors, scale, codes,
            (destination){(uint8_t *)g.c + row * g.c_stride, g.c_stride, g.columns, channel});
    }
    return row;
}

APART size_t multiply_to_floats(const qm_gemm *gemm, const float *scales, size_t channel)
{
    const qm_gemm g = *gemm;
    size_t row = 0;
    for (; takes_whole_tile(g.rows - row, ROWS); row += ROWS) {
        vint sums[MOST_SUMS];
        multiply_tile(&g, row, ROWS, QUAD, sums);
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            store_scaled(sums + v, row, ROWS, QUAD, &g, scales, channel, v * LANES, LANES);
    }
    return row;
}

INLINE void multiply_rest(const qm_gemm *gemm, size_t row, size_t vectors,
                          const qm_requant *requant, size_t channel)
{
    for (size_t rows; row < gemm->rows; row += rows) {
        const size_t left = gemm->rows - row;
        vint sums[MOST_SUMS];
        if (takes_whole_tile(left, ROWS))
            multiply_tile(gemm, row, rows = ROWS, vectors, sums);
        else if (left >= 4 && left != 5)
            multiply_tile(gemm, row, rows = 4, vectors, sums);
        else if (left >= 3)
            multiply_tile(gemm, row, rows = 3, vectors, sums);
        else
            multiply_tile(gemm, row, rows = 1, vectors, sums);
        store_product(sums, row, rows, vectors, gemm, requant, channel);
    }
}

/* Each loop is a function of its own, or GCC runs out of registers in it. */
#define DEFINE_WIDTH(vectors)                                                                      \
    APART size_t codes_of_##vectors(const qm_gemm *gemm, const qm_requant *requant,                \
                                    size_t channel)                                                \
    {                                                                                              \
        return multiply_to_codes(*gemm, vectors, requant, channel);                                \
    }                                                                                              \
    APART void rest_of_##vectors(const qm_gemm *gemm, size_t row, const qm_requant *requant,       \
                                 size_t channel)                                                   \
    {                                                                                              \
        multiply_rest(gemm, row, vectors, requant, channel);                                       \
    }
DEFINE_WIDTH(1)
DEFINE_WIDTH(2)
DEFINE_WIDTH(3)
DEFINE_WIDTH(4)

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    static const struct {
        size_t (*codes)(const qm_gemm *gemm, const qm_requant *requant, size_t channel);
        void (*rest)(const qm_gemm *gemm, size_t row, const qm_requant *requant, size_t channel);
    } widths[QUAD] = {{codes_of_1, rest_of_1},
                      {codes_of_2, rest_of_2},
                      {codes_of_3, rest_of_3},
                      {codes_of_4, rest_of_4}};
    const size_t vectors = (gemm->columns + LANES - 1) / LANES;
    size_t row = 0;
    if (!gemm->row_sums && is_usual(requant, channel, vectors))
        row = widths[vectors - 1].codes(gemm, requant, channel);
    else if (requant->kind == QM_REQUANT_NONE && gemm->columns == QUAD_LANES)
        row = multiply_to_floats(gemm, requant->scale, channel);
    widths[vectors - 1].rest(gemm, row, requant, channel);
}

void qm_install_dot_avx512(qm_kernels *table)
{
    table->gemm_u8 = (qm_gemm_u8_form){gemm_u8, .tile = {ROWS, QUAD_LANES, LANES, STEP, false}};
    table->strips = &strips;
}
