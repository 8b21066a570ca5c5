/* What the integer products on AVX2 share: tiles of 6 rows by 16 columns, and their output. */
#ifndef QM_KERNELS_X86_PRODUCTS_AVX2_H
#define QM_KERNELS_X86_PRODUCTS_AVX2_H

#include "kernels/x86/vec.h"

enum { ROWS = 6, VECTORS = 2, COLUMNS = VECTORS * LANES };

/* In assembly, or GCC computes all the products first and spills the sums. */
INLINE vint dot(vint sum, vint x, vint w)
{
    vint products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(x), "x"(w));
    return sum;
}

/* The usual output stage, held in registers: a float factor, for a whole panel. */
typedef struct {
    vfloat scales[VECTORS];
    vcodes codes;
} usual_stage;

INLINE bool is_usual(const qm_requant *requant, size_t columns)
{
    return requant->kind == QM_REQUANT_FLOAT && columns == COLUMNS;
}

INLINE usual_stage load_stage(const qm_requant *requant, size_t channel)
{
    const float *scale = requant->scale + channel;
    return (usual_stage){{_mm256_loadu_ps(scale), _mm256_loadu_ps(scale + LANES)},
                         codes_of(requant->zero_point, requant->min, requant->max)};
}

/* Two rows fill a vector of bytes. */
INLINE void store_two_rows(const vint sums[QUAD], usual_stage stage, void *first, void *second)
{
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        quad[v] = round_even(_mm256_mul_ps(_mm256_cvtepi32_ps(sums[v]), stage.scales[v % VECTORS]));
    _mm256_storeu2_m128i(second, first, narrow(quad, stage.codes));
}

INLINE void store_tile(vint *sums, size_t row, size_t rows, const qm_gemm *gemm,
                       const qm_requant *requant, size_t channel)
{
    if (rows % 2 != 0 || gemm->row_sums || !is_usual(requant, gemm->columns)) {
        store_product(sums, row, rows, VECTORS, gemm, requant, channel);
        return;
    }
    const usual_stage stage = load_stage(requant, channel);
    const size_t stride = gemm->c_stride;
    uint8_t *c = (uint8_t *)gemm->c + row * stride;
    UNROLL
    for (size_t m = 0; m < rows; m += 2)
        store_two_rows(sums + m * VECTORS, stage, c + m * stride, c + (m + 1) * stride);
}

/* Gives the sums of `rows` rows from `row` on. It is inlined for each height of tile. */
typedef void tile_fn(const qm_gemm *gemm, void *context, size_t row, size_t rows, vint *sums);

INLINE void multiply_tiles(const qm_gemm *gemm, const qm_requant *requant, size_t channel,
                           tile_fn *multiply, void *context)
{
    static const size_t heights[] = {ROWS, 2, 1};
    size_t row = 0;
    UNROLL
    for (size_t i = 0; i < sizeof heights / sizeof *heights; i++) {
        for (; row + heights[i] <= gemm->rows; row += heights[i]) {
            vint sums[ROWS * VECTORS];
            multiply(gemm, context, row, heights[i], sums);
            store_tile(sums, row, heights[i], gemm, requant, channel);
        }
    }
}

#endif
