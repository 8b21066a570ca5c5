#include "kernels/winograd.h"

size_t qm_winograd_panel_bytes(const qm_filters *filters, size_t side, size_t width)
{
    const size_t points = qm_tile_points(side);
    return width * (filters->integer
                        ? sizeof(int32_t) + points * filters->channels * sizeof(int16_t)
                        : points * (1 + filters->channels) * sizeof(float));
}

/* What each of three taps adds to a point, times 2 or 24. The last row of the large transform would
 * be 24, and its square too much for 16 bits, so the kernels have the other factor of 4. */
static const int16_t *shares_of(size_t side, size_t point)
{
    static const int16_t small[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
    static const int16_t large[][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                       {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
    return (side == QM_SMALL_TILE ? small : large)[point];
}

/* The weights of two channels for some filters. A panel has a multiple of those. */
enum { SLICE_COLUMNS = 16, SLICE = 2 * SLICE_COLUMNS };
typedef int16_t slice[SLICE];

/* Three taps become a line of points. */
static void spread(size_t side, const slice a, const slice b, const slice c, int16_t *restrict out,
                   size_t stride)
{
    for (size_t point = 0; point < side + 2; point++, out += stride) {
        const int16_t *g = shares_of(side, point);
        for (size_t i = 0; i < SLICE; i++)
            out[i] = (int16_t)(g[0] * a[i] + g[1] * b[i] + g[2] * c[i]);
    }
}

/* Packs the filters from `first` on at `column` of a panel, which has `panel_width` of them. */
static void pack_integers(const qm_filters *filters, size_t side, size_t first, size_t column,
                          size_t panel_width, int32_t *panel)
{
    qm_filters f = *filters;
    f.input_zero_point -= QM_TILE_CENTRE;
    const size_t left = first < f.count ? f.count - first : 0,
                 columns = left < SLICE_COLUMNS ? left : SLICE_COLUMNS;
    const size_t point_stride = f.channels * panel_width, width = side + 2;
    int32_t *bias = panel + column;
    int16_t *out = (int16_t *)(bias + panel_width);
    uint32_t sums[SLICE] = {0};
    slice taps[9] = {{0}}, half[3][QM_LARGE_TILE + 2];
    for (size_t c = 0; c < f.channels; c += 2, out += 2 * panel_width) {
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
    for (size_t i = 0; i < SLICE_COLUMNS; i++)
        bias[i] = i < columns ? qm_integer_bias(&f, first + i, sums[2 * i] + sums[2 * i + 1]) : 0;
}

static void pack_float_filter(const float *taps, size_t side, float *out, size_t stride)
{
    const double factor = side == QM_SMALL_TILE ? 1.0 / (2 * 2) : 1.0 / (24 * 24);
    for (size_t y = 0; y < side + 2; y++) {
        const int16_t *down = shares_of(side, y);
        double row[3];
        for (size_t x = 0; x < 3; x++)
            row[x] = factor * (down[0] * (double)taps[x] + down[1] * (double)taps[3 + x] +
                               down[2] * (double)taps[6 + x]);
        for (size_t x = 0; x < side + 2; x++, out += stride) {
            const int16_t *across = shares_of(side, x);
            *out = qm_flush((float)(across[0] * row[0] + across[1] * row[1] + across[2] * row[2]));
        }
    }
}

/* Every pixel takes the second point of the second line once, so that one has the biases. */
static void pack_floats(const qm_filters *f, size_t side, size_t width, size_t first, float *panel)
{
    const size_t left = f->count - first, columns = left < width ? left : width;
    const size_t stride = (1 + f->channels) * width;
    __builtin_memset(panel, 0, qm_winograd_panel_bytes(f, side, width));
    for (size_t i = 0; f->bias && i < columns; i++)
        panel[(side + 3) * stride + i] = ((const float *)f->bias)[first + i];
    for (size_t c = 0; c < f->channels; c++)
        for (size_t i = 0; i < columns; i++)
            pack_float_filter((const float *)f->weights + (first + i) * f->filter_stride +
                                  c * f->channel_stride,
                              side, panel + (1 + c) * width + i, stride);
}

void qm_pack_winograd_panel(const qm_filters *filters, size_t side, size_t width, size_t first,
                            void *panel)
{
    if (!filters->integer)
        pack_floats(filters, side, width, first, panel);
    for (size_t column = 0; filters->integer && column < width; column += SLICE_COLUMNS)
        pack_integers(filters, side, first + column, column, width, panel);
}
