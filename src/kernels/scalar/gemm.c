#include "kernels/scalar/products.h"

enum { COLUMNS = QM_WIDEST_PANEL };

static void scale_row(const qm_gemm *gemm, size_t m)
{
    float *y = (float *)gemm->c + m * gemm->c_stride;
    for (size_t n = 0; n < gemm->columns; n++)
        y[n] = y[n] * gemm->row_scales[m] + (gemm->offsets ? gemm->offsets[n] : 0);
}

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    qm_gemm_u8_scalar(gemm, requant, channel, COLUMNS, 1);
    for (size_t m = 0; gemm->row_scales && m < gemm->rows; m++)
        scale_row(gemm, m);
}

static void gemm_f32(const qm_gemm *gemm, qm_bounds bounds)
{
    for (size_t m = 0; m < gemm->rows; m++) {
        const float *a = (const float *)gemm->a + m * gemm->a_stride;
        const float *w = (const float *)gemm->panel + COLUMNS;
        float sums[COLUMNS];
        __builtin_memcpy(sums, gemm->panel, sizeof sums);
        for (size_t k = 0; k < gemm->depth; k++, w += COLUMNS)
            for (size_t n = 0; n < COLUMNS; n++)
                sums[n] += a[k] * w[n];
        for (size_t n = 0; n < gemm->columns; n++)
            ((float *)gemm->c)[m * gemm->c_stride + n] = qm_bound(sums[n], bounds);
    }
}

void qm_install_gemm_scalar(qm_kernels *table)
{
    const qm_tile tile = {1, COLUMNS, COLUMNS, 1, false};
    table->gemm_u8 = (qm_gemm_u8_form){gemm_u8, .tile = tile};
    table->gemm_f32 = gemm_f32;
    table->gemm_f32_tile = tile;
}
