/* Winograd's tiles in integers, for both widths of vector. */
#include "kernels/vector/winograd_lines.h"
#include "kernels/x86/products_x86.h"

/* Unsigned, so that they wrap. */
typedef uint16_t shorts __attribute__((vector_size(sizeof(vint))));
typedef uint32_t words __attribute__((vector_size(sizeof(vint))));

DEFINE_TRANSFORM_LINE(shorts)
DEFINE_JOIN_LINE(words)

/* A constant shows in one point alone. */
INLINE void transform_tiles(qm_tiles t, size_t side)
{
    const size_t width = side + 2, points = width * width;
    const uint16_t centre = QM_TILE_CENTRE * (side == QM_SMALL_TILE ? 2 * 2 : 6 * 6);
    for (size_t tile = 0; tile < t.count; tile++, t.inputs += points) {
        for (size_t c = 0; c < t.channels; c += COLUMNS) {
            shorts d[MOST_POINTS];
            UNROLL
            for (size_t x = 0; x < width; x++) {
                UNROLL
                for (size_t point = x; point < points; point += width)
                    d[point] = (shorts)load_shorts((const uint8_t *)t.inputs[point] + c);
                transform_line(side, d + x, width);
            }
            int16_t *y = (int16_t *)t.transformed + tile * t.channels + c;
            UNROLL
            for (size_t first = 0; first < points; first += width) {
                transform_line(side, d + first, 1);
                UNROLL
                for (size_t point = first; point < first + width; point++) {
                    store_bytes((uint8_t *)y, sizeof(vint),
                                (vint)(point == width + 1 ? d[point] - centre : d[point]));
                    y += qm_point_stride(&t);
                }
            }
        }
    }
}

static void transform(const qm_tiles *tiles)
{
    if (tiles->side == QM_SMALL_TILE)
        transform_tiles(*tiles, QM_SMALL_TILE);
    else
        transform_tiles(*tiles, QM_LARGE_TILE);
}

/* The weights of the next point follow, and are fetched meanwhile. */
INLINE void multiply_rows(const int16_t *a, size_t rows, size_t depth, const vint *w, vint *out,
                          size_t out_stride)
{
    vsum sums[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = (vsum)zero_ints();
    for (const int16_t *end = a + depth; a < end;) {
        _Pragma("GCC unroll 2") for (size_t step = 0; step < 2; step++, a += 2, w += VECTORS)
        {
            const vint low = load_ints(w), high = load_ints(w + 1);
            __builtin_prefetch(w + depth);
            UNROLL
            for (size_t m = 0; m < rows; m++)
                dot_twice(sums[m], spread_word(a + m * depth), low, high);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i / VECTORS * out_stride + i % VECTORS] = (vint)sums[i / VECTORS][i % VECTORS];
}

/* The sums are [tile][point][column]. */
static void multiply_point(const qm_tiles *t, size_t point, const vint *w)
{
    const size_t stride = qm_tile_points(t->side) * VECTORS;
    for (size_t tile = 0, rows; tile < t->count; tile += rows) {
        const int16_t *a =
            (const int16_t *)t->transformed + point * qm_point_stride(t) + tile * t->channels;
        vint *out = (vint *)t->sums + tile * stride + point * VECTORS;
        const size_t left = t->count - tile;
        if (left == ROWS || left > ROWS + 2)
            multiply_rows(a, rows = ROWS, t->channels, w, out, stride);
        else if (left >= 4 && left != 5)
            multiply_rows(a, rows = 4, t->channels, w, out, stride);
        else if (left >= 3)
            multiply_rows(a, rows = 3, t->channels, w, out, stride);
        else
            multiply_rows(a, rows = 1, t->channels, w, out, stride);
    }
}

INLINE vint unscale(size_t side, words sum)
{
    const uint32_t ninth = 0x38e38e39;
    return side == QM_SMALL_TILE ? V(srai_epi32)((vint)sum, 2)
                                 : V(srai_epi32)((vint)(sum * ninth), 6);
}

typedef struct {
    const vint *bias;
    const qm_requant *requant;
    size_t channel, columns, offset;
    bool usual;
    usual_stage stage;
} output;

APART void store_otherwise(const output *o, const vint *sums, void *to)
{
    if (to)
        store_sums(sums, 0, 1, VECTORS, o->requant,
                   (destination){(uint8_t *)to + o->offset, 0, o->columns, o->channel});
}

INLINE void store_two_pixels(size_t side, const output *o, const words *joined, void *const *to)
{
    vint sums[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        sums[v] = V(add_epi32)(unscale(side, joined[v]), load_ints(o->bias + v % VECTORS));
    if (o->usual && to[0] && to[1]) {
        store_rows(encode_rows(sums, sums + VECTORS, &o->stage), COLUMNS,
                   (uint8_t *)to[0] + o->offset, (uint8_t *)to[1] + o->offset);
        return;
    }
    store_otherwise(o, (vint[]){sums[0], sums[1]}, to[0]);
    store_otherwise(o, (vint[]){sums[2], sums[3]}, to[1]);
}

INLINE void finish_tiles(qm_tiles t, size_t side, const output *o)
{
    const size_t line = (side + 2) * VECTORS;
    const words *points = (const void *)t.sums;
    for (size_t tile = 0; tile < t.count; tile++, points += (side + 2) * line) {
        words half[QM_LARGE_TILE * (QM_LARGE_TILE + 2) * VECTORS];
        for (size_t i = 0; i < line; i++)
            join_line(side, points + i, line, half + i, line);
        for (size_t y = 0; y < side; y++, t.outputs += side) {
            words joined[QM_LARGE_TILE * VECTORS];
            UNROLL
            for (size_t v = 0; v < VECTORS; v++)
                join_line(side, half + y * line + v, VECTORS, joined + v, VECTORS);
            UNROLL
            for (size_t x = 0; x < side; x += 2)
                store_two_pixels(side, o, joined + x * VECTORS, t.outputs + x);
        }
    }
}

static void multiply(const qm_kernels *kernels, const qm_tiles *tiles, const qm_tile_panel *panel)
{
    (void)kernels;
    const qm_requant *requant = panel->requant;
    const size_t channel = panel->channel,
                 size = requant->kind == QM_REQUANT_NONE ? sizeof(float) : 1;
    output o = {
        panel->weights, requant,
        channel,        panel->columns,
        channel * size, .usual = panel->columns == COLUMNS && is_usual(requant, channel, VECTORS)};
    if (o.usual)
        o.stage = load_stage(requant, channel);
    for (size_t point = 0; point < qm_tile_points(tiles->side); point++)
        multiply_point(tiles, point, o.bias + VECTORS + point * tiles->channels);
    if (tiles->side == QM_SMALL_TILE)
        finish_tiles(*tiles, QM_SMALL_TILE, &o);
    else
        finish_tiles(*tiles, QM_LARGE_TILE, &o);
}

/* Where bytes multiply twice as fast as 16 bits, the small tiles save next to nothing. */
void INSTALL(winograd)(qm_kernels *table)
{
    static const qm_winograd form = {transform, multiply, COLUMNS, COLUMNS,
                                     .has_small_tiles = !HAS_BYTE_DOTS};
    table->winograd_u8 = &form;
}
