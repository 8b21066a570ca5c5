/* Integer dot products on VNNI, whose vpdpbusd adds four uint8 * int8 products to each lane. */
#include "kernels/vector/vec.h"

enum { ROWS = 6, STEP = 4, PIXELS = 4 };

/* With the intrinsic, GCC 12 copies every sum to another register and back. */
INLINE vint dot(vint sum, vint x, vint w)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
}

INLINE void multiply_tile(const qm_gemm *gemm, size_t row, size_t rows, size_t vectors, vint *out)
{
    const size_t stride = gemm->a_stride;
    const uint8_t *a = (const uint8_t *)gemm->a + row * stride, *end = a + gemm->depth;
    const int32_t *w = gemm->panel;
    vint sums[ROWS][QUAD];
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = load_ints(w + i % vectors * LANES);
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
            const vint x = _mm512_broadcastd_epi32(_mm_loadu_si32(a + m * stride));
            UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[m][v] = dot(sums[m][v], x, weights[v]);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        out[i] = sums[i / vectors][i % vectors];
}

/* The usual output stage, from registers. Narrow rows share a vector of bytes. */
INLINE void store_usually(const vint *sums, size_t vectors, const float *scale, vcodes codes,
                          destination to)
{
    const size_t together = QUAD / vectors;
    UNROLL
    for (size_t first = 0; first < ROWS; first += together) {
        vint quad[QUAD];
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            quad[v] = v < together * vectors && first * vectors + v < ROWS * vectors
                          ? round_even(_mm512_cvtepi32_ps(sums[first * vectors + v]) *
                                       _mm512_loadu_ps(scale + v % vectors * LANES))
                          : zero_ints();
        vint bytes = narrow(quad, codes);
        UNROLL
        for (size_t m = first; m < first + together; m++) {
            if (m < ROWS)
                store_bytes((uint8_t *)to.out + m * to.stride, to.count, bytes);
            bytes = vectors == 1 ? _mm512_shuffle_i32x4(bytes, bytes, 0x39)
                                 : _mm512_shuffle_i32x4(bytes, bytes, 0x4e);
        }
    }
}

/* Seven or eight rows are better cut evenly than with a sliver that waits for memory. */
INLINE bool takes_whole_tile(size_t left)
{
    return left == ROWS || left > ROWS + 2;
}

/* Returns the rows that it did. */
INLINE size_t multiply_usually(const qm_gemm *gemm, size_t vectors, const qm_requant *requant,
                               size_t channel)
{
    if (requant->kind != QM_REQUANT_FLOAT || gemm->row_sums)
        return 0;
    const qm_gemm g = *gemm; /* a copy, which stores to bytes cannot alias */
    const float *scale = requant->scale + channel;
    const vcodes codes = codes_of(requant->zero_point, requant->min, requant->max);
    size_t row = 0;
    for (; takes_whole_tile(g.rows - row); row += ROWS) {
        vint sums[ROWS * QUAD];
        multiply_tile(&g, row, ROWS, vectors, sums);
        store_usually(
            sums, vectors, scale, codes,
            (destination){(uint8_t *)g.c + row * g.c_stride, g.c_stride, g.columns, channel});
    }
    return row;
}

INLINE void multiply_panel(const qm_gemm *gemm, size_t vectors, const qm_requant *requant,
                           size_t channel)
{
    for (size_t row = multiply_usually(gemm, vectors, requant, channel), rows; row < gemm->rows;
         row += rows) {
        const size_t left = gemm->rows - row;
        vint sums[ROWS * QUAD];
        if (takes_whole_tile(left))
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

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    if (gemm->columns > 3 * (size_t)LANES)
        multiply_panel(gemm, 4, requant, channel);
    else if (gemm->columns > 2 * (size_t)LANES)
        multiply_panel(gemm, 3, requant, channel);
    else if (gemm->columns > LANES)
        multiply_panel(gemm, 2, requant, channel);
    else
        multiply_panel(gemm, 1, requant, channel);
}

/* From channel 4 * lane + v in vector v, to channels in order. */
INLINE void unspread(const vint spread[QUAD], vint *out)
{
    const vint singles = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const vint pairs = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    UNROLL
    for (size_t half = 0; half < 2; half++) {
        const vint index = _mm512_add_epi32(singles, _mm512_set1_epi32(half ? LANES / 2 : 0));
        const vint low = _mm512_permutex2var_epi32(spread[0], index, spread[1]);
        const vint high = _mm512_permutex2var_epi32(spread[2], index, spread[3]);
        out[2 * half] = _mm512_permutex2var_epi64(low, pairs, high);
        out[2 * half + 1] =
            _mm512_permutex2var_epi64(low, _mm512_add_epi64(pairs, _mm512_set1_epi64(4)), high);
    }
}

/* A lane holds four channels. Each of four weight vectors is zero in all but one of those bytes,
 * so it picks out its own channels, and the input needs no shuffle. */
INLINE void convolve_pixels(const qm_sweep *sweep, const uint8_t *x, size_t pixels, size_t count,
                            const int32_t *w, vint *out)
{
    vint sums[PIXELS][QUAD];
    UNROLL
    for (size_t i = 0; i < pixels * QUAD; i++)
        sums[i / QUAD][i % QUAD] = load_ints(w + i % QUAD * LANES);
    for (size_t tap = 0; tap < sweep->taps; tap++) {
        w += QUAD_LANES;
        UNROLL
        for (size_t p = 0; p < pixels; p++) {
            const vint bytes = load_bytes(x + p * sweep->step + sweep->offsets[tap], count);
            UNROLL
            for (size_t v = 0; v < QUAD; v++)
                sums[p][v] = dot(sums[p][v], bytes, load_ints(w + v * LANES));
        }
    }
    UNROLL
    for (size_t p = 0; p < pixels; p++)
        unspread(sums[p], out + p * QUAD);
}

static void depthwise_u8(const qm_sweep *sweep, const int32_t *packed, const qm_requant *requant)
{
    for (size_t c = 0; c < sweep->channels; c += QUAD_LANES) {
        const int32_t *w = packed + c * (1 + sweep->taps);
        const size_t count = sweep->channels - c;
        for (size_t p = 0, pixels; p < sweep->pixels; p += pixels) {
            const uint8_t *x = (const uint8_t *)sweep->in + p * sweep->step + c;
            vint sums[PIXELS * QUAD];
            if (sweep->pixels - p >= PIXELS)
                convolve_pixels(sweep, x, pixels = PIXELS, count, w, sums);
            else
                convolve_pixels(sweep, x, pixels = 1, count, w, sums);
            store_sums(sums, p, pixels, QUAD, requant, sweep_destination(sweep, requant, c));
        }
    }
}

void qm_install_dot_avx512(qm_kernels *table)
{
    table->gemm_u8 = (qm_gemm_u8_form){gemm_u8, .tile = {ROWS, QUAD_LANES, LANES, STEP, false}};
    table->depthwise_u8 = depthwise_u8;
    table->depthwise_u8_block = (qm_block){QUAD_LANES, QM_BLOCK_SPREAD};
}
