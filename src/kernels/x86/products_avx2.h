/* What the integer products on AVX2 share: tiles of 6 rows by 16 columns, and their output. */
#ifndef QM_KERNELS_X86_PRODUCTS_AVX2_H
#define QM_KERNELS_X86_PRODUCTS_AVX2_H

#include "kernels/vector/vec.h"

enum { ROWS = 6, VECTORS = 2, COLUMNS = VECTORS * LANES };

/* Adds the products of x with two vectors of weights. In assembly, or GCC computes all the products
 * first and spills the sums. Zen runs two multiplications and then two additions best. */
INLINE void dot_twice(vint sums[VECTORS], vint x, vint low, vint high)
{
    vint products;
    __asm__("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
            : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+&x"(x)
            : "x"(low), "x"(high));
}

/* Not vpbroadcastd, for which GCC goes through a second register. */
INLINE vint spread_word(const void *from)
{
    return (vint)_mm256_broadcast_ss(from);
}

/* The usual output stage is a float factor below 1, so that no product is too large to convert. */
INLINE bool is_usual(const qm_requant *requant, size_t channel, size_t vectors)
{
    if (requant->kind != QM_REQUANT_FLOAT)
        return false;
    vfloat most = _mm256_loadu_ps(requant->scale + channel);
    for (size_t v = 1; v < vectors; v++)
        most = _mm256_max_ps(most, _mm256_loadu_ps(requant->scale + channel + v * LANES));
    return !_mm256_movemask_ps(_mm256_cmp_ps(most, _mm256_set1_ps(1), _CMP_GE_OQ));
}

INLINE vint scale_usually(vint sum, vfloat scale)
{
    return _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_cvtepi32_ps(sum), scale));
}

typedef struct {
    vfloat scales[VECTORS];
    vcodes codes;
} usual_stage;

INLINE usual_stage load_stage(const qm_requant *requant, size_t channel)
{
    const float *scale = requant->scale + channel;
    return (usual_stage){{_mm256_loadu_ps(scale), _mm256_loadu_ps(scale + LANES)},
                         codes_of(requant->zero_point, requant->min, requant->max)};
}

/* Two rows fill a vector of bytes. */
INLINE vint encode_rows(const vint *first, const vint *second, const usual_stage *stage)
{
    const vint quad[QUAD] = {
        scale_usually(first[0], stage->scales[0]), scale_usually(first[1], stage->scales[1]),
        scale_usually(second[0], stage->scales[0]), scale_usually(second[1], stage->scales[1])};
    return narrow(quad, stage->codes);
}

INLINE void store_rows(vint codes, size_t columns, uint8_t *first, uint8_t *second)
{
    store_half(first, columns, _mm256_castsi256_si128(codes));
    store_half(second, columns, _mm256_extracti128_si256(codes, 1));
}

INLINE void store_usually(const vint *sums, size_t rows, size_t columns, const usual_stage *stage,
                          uint8_t *c, size_t stride)
{
    UNROLL
    for (size_t m = 0; m < rows; m += 2) {
        const size_t next = m + 1 < rows ? m + 1 : m;
        store_rows(encode_rows(sums + m * VECTORS, sums + next * VECTORS, stage), columns,
                   c + m * stride, c + next * stride);
    }
}

/* Any output stage. It is not inlined, so that the usual one keeps its sums in registers. */
void qm_store_tile_avx2(vint *sums, size_t row, size_t rows, const qm_gemm *gemm,
                        const qm_requant *requant, size_t channel);

/* Gives the sums of `rows` rows from `row` on. It is inlined for each height of tile. */
typedef void tile_fn(const qm_gemm *gemm, void *context, size_t row, size_t rows, vint *sums);

/* Goes through tiles of one height from `row` on, and returns where they end. */
INLINE size_t run_usually(const qm_gemm *g, size_t row, size_t rows, size_t columns,
                          const usual_stage *stage, tile_fn *multiply, void *context)
{
    for (; row + rows <= g->rows; row += rows) {
        vint sums[ROWS * VECTORS];
        multiply(g, context, row, rows, sums);
        store_usually(sums, rows, columns, stage, (uint8_t *)g->c + row * g->c_stride, g->c_stride);
    }
    return row;
}

INLINE size_t run_height(const qm_gemm *gemm, size_t row, size_t rows, const qm_requant *requant,
                         size_t channel, bool usual, tile_fn *multiply, void *context)
{
    const qm_gemm g = *gemm; /* a copy, which stores to bytes cannot alias */
    if (usual && row + rows <= g.rows) {
        const usual_stage stage = load_stage(requant, channel);
        return rows == ROWS && g.columns == COLUMNS
                   ? run_usually(&g, row, rows, COLUMNS, &stage, multiply, context)
                   : run_usually(&g, row, rows, g.columns, &stage, multiply, context);
    }
    for (; row + rows <= g.rows; row += rows) {
        vint sums[ROWS * VECTORS];
        multiply(&g, context, row, rows, sums);
        qm_store_tile_avx2(sums, row, rows, gemm, requant, channel);
    }
    return row;
}

INLINE void multiply_tiles(const qm_gemm *gemm, const qm_requant *requant, size_t channel,
                           tile_fn *multiply, void *context)
{
    const bool usual = !gemm->row_sums && is_usual(requant, channel, VECTORS);
    size_t row = run_height(gemm, 0, ROWS, requant, channel, usual, multiply, context);
    row = run_height(gemm, row, 2, requant, channel, usual, multiply, context);
    run_height(gemm, row, 1, requant, channel, usual, multiply, context);
}

#endif
