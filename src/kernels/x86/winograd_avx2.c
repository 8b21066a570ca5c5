#include "kernels/x86/products_avx2.h"

enum { SIDE = 4 };

INLINE void transform_line(vint *d, size_t step)
{
    const vint first = d[0], second = d[step], third = d[2 * step], fourth = d[3 * step];
    d[0] = _mm256_sub_epi16(first, third);
    d[step] = _mm256_add_epi16(second, third);
    d[2 * step] = _mm256_sub_epi16(third, second);
    d[3 * step] = _mm256_sub_epi16(second, fourth);
}

/* The result is [point][tile][channel]. */
static void transform(const qm_tiles *tiles)
{
    const qm_tiles t = *tiles;
    for (size_t tile = 0; tile < t.count; tile++) {
        for (size_t c = 0; c < t.channels; c += COLUMNS) {
            const uint8_t *x = t.patches + tile * QM_TILE_POINTS * t.channels + c;
            int16_t *y = t.transformed + tile * t.channels + c;
            vint d[QM_TILE_POINTS];
            UNROLL
            for (size_t point = 0; point < QM_TILE_POINTS; point++, x += t.channels)
                d[point] = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)x));
            UNROLL
            for (size_t line = 0; line < SIDE; line++)
                transform_line(d + line, SIDE);
            UNROLL
            for (size_t line = 0; line < SIDE; line++)
                transform_line(d + line * SIDE, 1);
            UNROLL
            for (size_t point = 0; point < QM_TILE_POINTS; point++, y += t.count * t.channels)
                _mm256_storeu_si256((void *)y, d[point]);
        }
    }
}

INLINE void multiply_rows(const int16_t *a, size_t rows, size_t depth, const vint *w, vint *out)
{
    vint sums[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = zero_ints();
    for (const int16_t *end = a + depth; a < end; a += 2, w += VECTORS) {
        const vint low = load_ints(w), high = load_ints(w + 1);
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const vint x = _mm256_broadcastd_epi32(_mm_loadu_si32(a + m * depth));
            sums[m][0] = dot(sums[m][0], x, low);
            sums[m][1] = dot(sums[m][1], x, high);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i / VECTORS * QM_TILE_POINTS * VECTORS + i % VECTORS] = sums[i / VECTORS][i % VECTORS];
}

/* The sums are [tile][point][column]. */
static void multiply_point(const qm_tiles *t, size_t point, const vint *w)
{
    for (size_t tile = 0, rows; tile < t->count; tile += rows) {
        const int16_t *a = t->transformed + (point * t->count + tile) * t->channels;
        vint *out = (vint *)t->sums + (tile * QM_TILE_POINTS + point) * VECTORS;
        const size_t left = t->count - tile;
        if (left == ROWS || left > ROWS + 2)
            multiply_rows(a, rows = ROWS, t->channels, w, out);
        else if (left >= 4 && left != 5)
            multiply_rows(a, rows = 4, t->channels, w, out);
        else if (left >= 3)
            multiply_rows(a, rows = 3, t->channels, w, out);
        else
            multiply_rows(a, rows = 1, t->channels, w, out);
    }
}

/* Four points become two pixels. */
INLINE void join_line(const vint *m, size_t step, vint *first, vint *second)
{
    *first = _mm256_add_epi32(_mm256_add_epi32(m[0], m[step]), m[2 * step]);
    *second = _mm256_sub_epi32(_mm256_sub_epi32(m[step], m[2 * step]), m[3 * step]);
}

INLINE void join_tile(const vint *points, const vint *bias, vint pixels[QM_TILE_PIXELS][VECTORS])
{
    UNROLL
    for (size_t v = 0; v < VECTORS; v++) {
        vint half[2][SIDE];
        UNROLL
        for (size_t x = 0; x < SIDE; x++)
            join_line(points + x * VECTORS + v, (size_t)SIDE * VECTORS, &half[0][x], &half[1][x]);
        UNROLL
        for (size_t y = 0; y < 2; y++)
            join_line(half[y], 1, &pixels[2 * y][v], &pixels[2 * y + 1][v]);
        UNROLL
        for (size_t p = 0; p < QM_TILE_PIXELS; p++)
            pixels[p][v] =
                _mm256_add_epi32(_mm256_srai_epi32(pixels[p][v], 2), load_ints(bias + v));
    }
}

static void multiply(const qm_tiles *tiles, const void *panel, size_t columns,
                     const qm_requant *requant, size_t channel)
{
    const qm_tiles t = *tiles;
    const vint *bias = panel;
    for (size_t point = 0; point < QM_TILE_POINTS; point++)
        multiply_point(&t, point, bias + VECTORS + point * t.channels);

    const usual_stage stage = load_stage(requant, channel);
    const bool usual = is_usual(requant, columns);
    const size_t offset = channel * (requant->kind == QM_REQUANT_NONE ? sizeof(float) : 1);
    for (size_t tile = 0; tile < t.count; tile++) {
        uint8_t *const *out = (uint8_t *const *)t.outputs + tile * QM_TILE_PIXELS;
        vint pixels[QM_TILE_PIXELS][VECTORS];
        join_tile((const vint *)t.sums + tile * QM_TILE_POINTS * VECTORS, bias, pixels);
        if (usual && out[0] && out[1] && out[2] && out[3]) {
            store_two_rows((const vint *)pixels, stage, out[0] + offset, out[1] + offset);
            store_two_rows((const vint *)pixels + QUAD, stage, out[2] + offset, out[3] + offset);
            continue;
        }
        for (size_t p = 0; p < QM_TILE_PIXELS; p++)
            if (out[p])
                store_sums(pixels[p], 0, 1, VECTORS, requant,
                           (destination){out[p] + offset, 0, columns, channel});
    }
}

const qm_winograd qm_winograd_avx2 = {transform, multiply};
