/* What the integer products on AVX2 share: tiles of 6 rows by 16 columns, and their output. */
#ifndef QM_KERNELS_X86_PRODUCTS_AVX2_H
#define QM_KERNELS_X86_PRODUCTS_AVX2_H

#include "kernels/x86/products_x86.h"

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
