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

size_t qm_winograd_panel_bytes(size_t side, size_t channels)
{
    return QM_TILE_COLUMNS * (sizeof(int32_t) + qm_tile_points(side) * channels * sizeof(int16_t));
}

/* The weights of two channels for every filter of a panel. */
enum { SLICE = 2 * QM_TILE_COLUMNS };
typedef int16_t slice[SLICE];

/* Three taps become a line of points. The last row of the large transform would be 24, and its
 * square too much for 16 bits, so the kernel has the other factor of 4. */
static void spread(size_t side, const slice a, const slice b, const slice c, int16_t *restrict out,
                   size_t stride)
{
    static const int16_t small[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
    static const int16_t large[][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                       {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
    for (size_t point = 0; point < side + 2; point++, out += stride) {
        const int16_t *g = (side == QM_SMALL_TILE ? small : large)[point];
        for (size_t i = 0; i < SLICE; i++)
            out[i] = (int16_t)(g[0] * a[i] + g[1] * b[i] + g[2] * c[i]);
    }
}

void qm_pack_winograd_panel(const qm_filters *filters, size_t side, size_t first, void *panel)
{
    qm_filters f = *filters;
    f.input_zero_point -= QM_TILE_CENTRE;
    const size_t left = f.count - first, columns = left < QM_TILE_COLUMNS ? left : QM_TILE_COLUMNS;
    const size_t point_stride = f.channels * QM_TILE_COLUMNS, width = side + 2;
    int32_t *bias = panel;
    int16_t *out = (int16_t *)(bias + QM_TILE_COLUMNS);
    uint32_t sums[SLICE] = {0};
    slice taps[9] = {{0}}, half[3][QM_LARGE_TILE + 2];
    for (size_t c = 0; c < f.channels; c += 2, out += SLICE) {
        for (size_t i = 0; i < 2 * columns; i++) {
            const size_t at = (first + i / 2) * f.filter_stride + (c + i % 2) * f.channel_stride;
            for (size_t tap = 0; tap < 9; tap++)
                taps[tap][i] = (int16_t)qm_integer_weight(&f, at + tap);
        }
        for (size_t tap = 0; tap < 9; tap++)
            for (size_t i = 0; i < SLICE; i++)
                sums[i] += (uint32_t)taps[tap][i];
        for (size_t y = 0; y < 3; y++)
            spread(side, taps[3 * y], taps[3 * y + 1], taps[3 * y + 2], (int16_t *)half[y], SLICE);
        for (size_t x = 0; x < width; x++)
            spread(side, half[0][x], half[1][x], half[2][x], out + x * point_stride,
                   width * point_stride);
    }
    for (size_t i = 0; i < QM_TILE_COLUMNS; i++)
        bias[i] = i < columns ? qm_integer_bias(&f, first + i, sums[2 * i] + sums[2 * i + 1]) : 0;
}
