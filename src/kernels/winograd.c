#include "kernels/winograd.h"

#include "kernels/forms.h"

const qm_winograd *qm_winograd_for(qm_isa isa)
{
#ifdef QM_X86_KERNELS
    if (isa == QM_ISA_AVX2)
        return &qm_winograd_avx2;
#endif
    (void)isa;
    return NULL;
}

size_t qm_winograd_panel_bytes(size_t channels)
{
    return QM_TILE_COLUMNS * (sizeof(int32_t) + QM_TILE_POINTS * channels * sizeof(int16_t));
}

/* The weights of two channels for every filter of a panel. */
typedef int16_t slice[2 * QM_TILE_COLUMNS];

/* Three taps become four points. */
static void spread(const slice a, const slice b, const slice c, int16_t *restrict out,
                   size_t stride)
{
    for (size_t i = 0; i < sizeof(slice) / sizeof *a; i++) {
        out[i] = (int16_t)(2 * a[i]);
        out[i + stride] = (int16_t)(a[i] + b[i] + c[i]);
        out[i + 2 * stride] = (int16_t)(a[i] - b[i] + c[i]);
        out[i + 3 * stride] = (int16_t)(2 * c[i]);
    }
}

void qm_pack_winograd_panel(const qm_filters *filters, size_t first, void *panel)
{
    const qm_filters f = *filters;
    const size_t left = f.count - first, columns = left < QM_TILE_COLUMNS ? left : QM_TILE_COLUMNS;
    const size_t point_stride = f.channels * QM_TILE_COLUMNS;
    int32_t *bias = panel;
    int16_t *out = (int16_t *)(bias + QM_TILE_COLUMNS);
    uint32_t sums[QM_TILE_COLUMNS] = {0};
    slice taps[9] = {{0}}, half[3][4];
    for (size_t c = 0; c < f.channels; c += 2, out += sizeof(slice) / sizeof *out) {
        for (size_t i = 0; i < 2 * columns; i++) {
            const size_t at = (first + i / 2) * f.filter_stride + (c + i % 2) * f.channel_stride;
            for (size_t tap = 0; tap < 9; tap++) {
                taps[tap][i] = (int16_t)qm_integer_weight(&f, at + tap);
                sums[i / 2] += (uint32_t)taps[tap][i];
            }
        }
        for (size_t y = 0; y < 3; y++)
            spread(taps[3 * y], taps[3 * y + 1], taps[3 * y + 2], (int16_t *)half[y],
                   sizeof(slice) / sizeof *out);
        for (size_t x = 0; x < 4; x++)
            spread(half[0][x], half[1][x], half[2][x], out + x * point_stride, 4 * point_stride);
    }
    for (size_t column = 0; column < QM_TILE_COLUMNS; column++)
        bias[column] = column < columns ? qm_integer_bias(&f, first + column, sums[column]) : 0;
}
