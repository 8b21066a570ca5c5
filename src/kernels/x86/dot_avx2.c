/* The integer matrix product for any weights. vpmaddubsw would saturate its 16-bit sums of two
 * products, so both sides are widened to 16 bits for vpmaddwd, which sums in 32. */
#include "kernels/x86/products_avx2.h"

enum { STEP = 2 };

void qm_store_tile_avx2(vint *sums, size_t row, size_t rows, const qm_gemm *gemm,
                        const qm_requant *requant, size_t channel)
{
    if (rows == ROWS)
        store_product(sums, row, ROWS, VECTORS, gemm, requant, channel);
    else
        store_product(sums, row, rows, VECTORS, gemm, requant, channel);
}

static void widen(size_t count, const uint8_t *x, int16_t *y)
{
    size_t i = 0;
    for (; i + sizeof(__m128i) <= count; i += sizeof(__m128i))
        _mm256_storeu_si256((void *)(y + i),
                            _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(x + i))));
    for (; i < count; i++)
        y[i] = x[i];
}

INLINE void multiply_tile(const qm_gemm *gemm, void *context, size_t row, size_t rows, vint *out)
{
    (void)context;
    const size_t stride = gemm->a_stride;
    const int16_t *a = (const int16_t *)gemm->a + row * stride, *end = a + gemm->depth;
    const int32_t *bias = gemm->panel;
    const int8_t *w = (const int8_t *)(bias + COLUMNS);
    vint sums[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = load_ints(bias + i % VECTORS * LANES);
    for (; a < end; a += STEP, w += (size_t)COLUMNS * STEP) {
        const vint low = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)w));
        const vint high =
            _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(w + sizeof(__m128i))));
        UNROLL
        for (size_t m = 0; m < rows; m++)
            dot_twice(sums[m], spread_word(a + m * stride), low, high);
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i] = sums[i / VECTORS][i % VECTORS];
}

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    multiply_tiles(gemm, requant, channel, multiply_tile, NULL);
}

void qm_install_dot_avx2(qm_kernels *table)
{
    table->gemm_u8 =
        (qm_gemm_u8_form){gemm_u8, {ROWS, COLUMNS, COLUMNS, STEP, false}, .widen = widen};
}
