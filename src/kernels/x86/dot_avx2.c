/* Exact integer matrix products on AVX2. vpmaddubsw saturates its 16-bit sums of two products, so
 * it is used only on weights for which those sums always fit. For any others, both sides are
 * widened to 16 bits for vpmaddwd, which sums in 32. */
#include "kernels/x86/products_avx2.h"

enum { STEP = 2, PAIRED_STEP = 4 };

INLINE void store_tile(vint *sums, size_t row, size_t rows, const qm_gemm *gemm,
                       const qm_requant *requant, size_t channel)
{
    if (rows != ROWS || gemm->row_sums || !is_usual(requant, gemm->columns)) {
        store_product(sums, row, rows, VECTORS, gemm, requant, channel);
        return;
    }
    const usual_stage stage = load_stage(requant, channel);
    const size_t stride = gemm->c_stride;
    uint8_t *c = (uint8_t *)gemm->c + row * stride;
    UNROLL
    for (size_t m = 0; m < ROWS; m += 2)
        store_two_rows(sums + m * VECTORS, stage, c + m * stride, c + (m + 1) * stride);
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

INLINE void multiply_tile(const qm_gemm *gemm, size_t row, size_t rows, vint *out)
{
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
        for (size_t m = 0; m < rows; m++) {
            const vint x = _mm256_broadcastd_epi32(_mm_loadu_si32(a + m * stride));
            sums[m][0] = dot(sums[m][0], x, low);
            sums[m][1] = dot(sums[m][1], x, high);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i] = sums[i / VECTORS][i % VECTORS];
}

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    for (size_t row = 0, rows; row < gemm->rows; row += rows) {
        vint sums[ROWS * VECTORS];
        if (gemm->rows - row >= ROWS)
            multiply_tile(gemm, row, rows = ROWS, sums);
        else
            multiply_tile(gemm, row, rows = 1, sums);
        store_tile(sums, row, rows, gemm, requant, channel);
    }
}

/* The sums leave no registers for the weights. */
INLINE vint dot_paired(vint sum, vint x, const vint *w, vint ones)
{
    vint products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(x), "m"(*w), "x"(ones));
    return sum;
}

INLINE void multiply_paired_tile(const qm_gemm *gemm, size_t row, size_t rows, vint *out)
{
    const size_t stride = gemm->a_stride;
    const uint8_t *a = (const uint8_t *)gemm->a + row * stride, *end = a + gemm->depth;
    const vint *w = gemm->panel, ones = _mm256_set1_epi16(1);
    vint sums[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = load_ints(w + i % VECTORS);
    for (; a < end; a += PAIRED_STEP) {
        w += VECTORS;
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const vint x = _mm256_broadcastd_epi32(_mm_loadu_si32(a + m * stride));
            sums[m][0] = dot_paired(sums[m][0], x, w, ones);
            sums[m][1] = dot_paired(sums[m][1], x, w + 1, ones);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i] = sums[i / VECTORS][i % VECTORS];
}

static void gemm_u8_paired(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    for (size_t row = 0, rows; row < gemm->rows; row += rows) {
        vint sums[ROWS * VECTORS];
        if (gemm->rows - row >= ROWS)
            multiply_paired_tile(gemm, row, rows = ROWS, sums);
        else
            multiply_paired_tile(gemm, row, rows = 1, sums);
        store_tile(sums, row, rows, gemm, requant, channel);
    }
}

void qm_install_dot_avx2(qm_kernels *table)
{
    table->gemm_u8 = (qm_gemm_u8_form){gemm_u8, {ROWS, COLUMNS, COLUMNS, STEP}, widen};
    table->gemm_u8_paired =
        (qm_gemm_u8_form){gemm_u8_paired, {ROWS, COLUMNS, COLUMNS, PAIRED_STEP}, NULL};
}
