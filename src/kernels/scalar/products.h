/* The scalar forms of the integer products, for the engine's table and for generated code. */
#ifndef QM_KERNELS_SCALAR_PRODUCTS_H
#define QM_KERNELS_SCALAR_PRODUCTS_H

#include "kernels/forms.h"

enum { QM_WIDEST_PANEL = 16 };

/* Stores `count` sums of one row, from column `first` on. */
static inline void qm_finish_row(const qm_gemm *gemm, size_t row, size_t first, size_t count,
                                 const uint32_t *sums, const qm_requant *requant, size_t channel)
{
    for (size_t n = first; n < first + count; n++) {
        uint32_t sum = *sums++;
        if (gemm->row_sums)
            sum -= (uint32_t)gemm->row_sums[row] * (uint32_t)gemm->zero_points[channel + n];
        qm_finish_sum(sum, requant, channel + n, gemm->c, row * gemm->c_stride + n);
    }
}

/* For a tile of `width` columns, which is a multiple of 4. Further panels follow the first. */
static inline void qm_gemm_u8_scalar(const qm_gemm *gemm, const qm_requant *requant, size_t channel,
                                     size_t width, size_t step)
{
    for (size_t m = 0; m < gemm->rows; m++) {
        const uint8_t *a = (const uint8_t *)gemm->a + m * gemm->a_stride;
        const int8_t *w = gemm->panel;
        for (size_t first = 0; first < gemm->columns; first += width) {
            uint32_t sums[QM_WIDEST_PANEL];
            __builtin_memcpy(sums, w, width * sizeof *sums);
            w += width * sizeof *sums;
            for (size_t k = 0; k < gemm->depth; k += step, w += width * step)
                for (size_t n = 0; n < width; n++)
                    for (size_t i = 0; i < step; i++)
                        sums[n] += (uint32_t)(a[k + i] * w[n * step + i]);
            const size_t left = gemm->columns - first;
            qm_finish_row(gemm, m, first, left < width ? left : width, sums, requant, channel);
        }
    }
}

/* The channels in a panel, or in a block of depthwise weights: a word holds a weight of each. */
enum { QM_QUAD = 4 };

/* A block has the biases of four channels, and then their weights as [tap][channel]. */
static inline void qm_depthwise_u8_scalar(const qm_sweep *sweep, const int32_t *packed,
                                          const qm_requant *requant)
{
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c++) {
            const int32_t *block = packed + c / QM_QUAD * (QM_QUAD + sweep->taps);
            const int8_t *w = (const int8_t *)(block + QM_QUAD) + c % QM_QUAD;
            const uint8_t *x = (const uint8_t *)sweep->in + p * sweep->step + c;
            uint32_t sum = (uint32_t)block[c % QM_QUAD];
            for (size_t tap = 0; tap < sweep->taps; tap++)
                sum += (uint32_t)(x[sweep->offsets[tap]] * w[tap * QM_QUAD]);
            qm_finish_sum(sum, requant, c, sweep->out, p * sweep->channels + c);
        }
    }
}

#endif
