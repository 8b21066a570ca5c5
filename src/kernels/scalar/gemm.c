#include "kernels/forms.h"

enum { COLUMNS = 16 };

static void scale_row(const qm_gemm *gemm, size_t m)
{
    float *y = (float *)gemm->c + m * gemm->c_stride;
    for (size_t n = 0; n < gemm->columns; n++)
        y[n] = y[n] * gemm->row_scales[m] + (gemm->offsets ? gemm->offsets[n] : 0);
}

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    const int32_t *bias = gemm->panel;
    for (size_t m = 0; m < gemm->rows; m++) {
        const uint8_t *a = (const uint8_t *)gemm->a + m * gemm->a_stride;
        const int8_t *w = (const int8_t *)(bias + COLUMNS);
        uint32_t sums[COLUMNS];
        __builtin_memcpy(sums, bias, sizeof sums);
        for (size_t k = 0; k < gemm->depth; k++, w += COLUMNS)
            for (size_t n = 0; n < COLUMNS; n++)
                sums[n] += (uint32_t)(a[k] * w[n]);

        for (size_t n = 0; n < gemm->columns; n++) {
            if (gemm->row_sums)
                sums[n] -= (uint32_t)gemm->row_sums[m] * (uint32_t)gemm->zero_points[channel + n];
            qm_finish_sum(sums[n], requant, channel + n, gemm->c, m * gemm->c_stride + n);
        }
        if (gemm->row_scales)
            scale_row(gemm, m);
    }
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
