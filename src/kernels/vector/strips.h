/* The kernel of kernels/strips.h. An instruction set that includes it also defines:
 *
 *   dot, CENTRE, centred   four products for each lane, of codes that have lost CENTRE
 *   vspan, span_of         the bytes of a vector from one to before another
 *   load_span              touches only those bytes; the others are a filler's, or any
 *   transpose_pieces       swaps piece i of vector j with piece j of vector i, if there are four */
#ifndef QM_KERNELS_VECTOR_STRIPS_H
#define QM_KERNELS_VECTOR_STRIPS_H

#include "kernels/strips.h"
#include "kernels/vector/vec.h"

enum { STRIP_ROWS = 4 };

typedef struct {
    ptrdiff_t in; /* where its first tap is in a line */
    size_t out, count, channel;
    const vint *weights;
} strip;

/* ---- From lines to words ---- */

/* Where a group's taps are, from a line of the input. */
typedef struct {
    ptrdiff_t at[QM_GROUP_TAPS];
    size_t down[QM_GROUP_TAPS];
    vspan spans[QM_GROUP_TAPS];
    vint padding;
} group_taps;

INLINE size_t within_vector(ptrdiff_t byte)
{
    return byte < 0 ? 0 : byte > QUAD_LANES ? QUAD_LANES : (size_t)byte;
}

INLINE void find_taps(const qm_band *b, ptrdiff_t start, qm_tap_group group, group_taps *taps)
{
    const ptrdiff_t across = (ptrdiff_t)(b->column_dilation * b->channels),
                    length = (ptrdiff_t)(b->in_columns * b->channels);
    UNROLL
    for (size_t t = 0; t < QM_GROUP_TAPS; t++) {
        const size_t row = t / group.columns;
        const ptrdiff_t at = start + (ptrdiff_t)(group.left + t % group.columns) * across;
        taps->at[t] = at;
        taps->down[t] = row < group.rows ? row * b->row_dilation : 0;
        taps->spans[t] = span_of(within_vector(-at), within_vector(length - at));
    }
    taps->padding = V(set1_epi8)((char)b->padding);
}

INLINE void interleave_taps(const uint8_t *const *line, const group_taps *taps, size_t columns,
                            vint *words)
{
    vint x[QM_GROUP_TAPS];
    UNROLL
    for (size_t t = 0; t < QM_GROUP_TAPS; t++)
        x[t] = t < QM_GROUP_TAPS / columns * columns
                   ? centred(
                         load_span(line[taps->down[t]], taps->at[t], taps->spans[t], taps->padding))
                   : taps->padding;
    const vint low[2] = {V(unpacklo_epi8)(x[0], x[1]), V(unpacklo_epi8)(x[2], x[3])},
               high[2] = {V(unpackhi_epi8)(x[0], x[1]), V(unpackhi_epi8)(x[2], x[3])};
    words[0] = V(unpacklo_epi16)(low[0], low[1]);
    words[1] = V(unpackhi_epi16)(low[0], low[1]);
    words[2] = V(unpacklo_epi16)(high[0], high[1]);
    words[3] = V(unpackhi_epi16)(high[0], high[1]);
}

/* It is inlined for each number of columns that a group can have. */
INLINE void interleave_group(const qm_band *b, ptrdiff_t start, qm_tap_group group, size_t columns,
                             vint *words)
{
    const size_t step = qm_tap_groups(b->shape) * QUAD;
    const uint8_t *const *end = b->lines + qm_band_lines(b) - (group.rows - 1) * b->row_dilation;
    group_taps taps;
    find_taps(b, start, (qm_tap_group){group.left, columns, columns > 2 ? 1 : group.rows}, &taps);
    for (const uint8_t *const *line = b->lines; line < end; line++, words += step)
        interleave_taps(line, &taps, columns, words);
}

APART void interleave_strip(const qm_band *b, ptrdiff_t start)
{
    for (size_t index = 0; index < qm_tap_groups(b->shape); index++) {
        const qm_tap_group group = qm_tap_group_at(b->shape, index);
        vint *words = (vint *)b->words + index * QUAD;
        if (group.columns == 4)
            interleave_group(b, start, group, 4, words);
        else if (group.columns == 3)
            interleave_group(b, start, group, 3, words);
        else if (group.columns == 2)
            interleave_group(b, start, group, 2, words);
        else
            interleave_group(b, start, group, 1, words);
    }
}

/* ---- From words to codes ---- */

INLINE void add_term(const vsum *sums, const vint *words, const vint *w, vsum *out)
{
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        out[v] = dot(sums[v], words[v], w[v]);
}

INLINE void add_terms(const qm_band *b, const vint *w, size_t row, size_t rows, vsum *sums)
{
    const size_t step = b->row_stride * qm_tap_groups(b->shape) * QUAD;
    UNROLL
    for (size_t i = 0; i < rows * QUAD; i++)
        sums[i] = (vsum)w[i % QUAD];
    const size_t *term = b->terms;
    do {
        const vint *words = (const vint *)b->words + row * step + *term * QUAD;
        w += QUAD;
        UNROLL
        for (size_t m = 0; m < rows; m++, words += step)
            add_term(sums + m * QUAD, words, w, sums + m * QUAD);
    } while (++term < b->terms + b->term_count);
}

/* The usual output stage. */
typedef struct {
    vint scales[QUAD];
    vcodes codes;
    uint8_t *out;
    size_t count, stride;
} strip_stage;

INLINE void start_stage(const qm_band *b, strip s, const qm_requant *requant, strip_stage *stage)
{
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        stage->scales[v] = load_ints(requant->scale + s.channel + v * LANES);
    transpose_pieces(stage->scales);
    stage->codes = codes_of(requant->zero_point, requant->min, requant->max);
    stage->out = (uint8_t *)b->out + s.out;
    stage->count = s.count;
    stage->stride = b->out_columns * b->channels;
}

/* Packing the sums to bytes undoes the order of the interleaving. */
INLINE void store_next_row(const vsum *sums, strip_stage *stage)
{
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        quad[v] = scale_usually((vint)sums[v], (vfloat)stage->scales[v]);
    store_bytes(stage->out, stage->count,
                clamp_codes(pack_codes(quad, stage->codes), stage->codes));
    stage->out += stage->stride;
}

INLINE size_t finish_rows(const qm_band *b, const vint *w, size_t row, size_t rows,
                          strip_stage *stage)
{
    for (; row + rows <= b->rows; row += rows) {
        vsum sums[STRIP_ROWS * QUAD];
        add_terms(b, w, row, rows, sums);
        UNROLL
        for (size_t m = 0; m < rows; m++)
            store_next_row(sums + m * QUAD, stage);
    }
    return row;
}

/* ---- The ways to convolve a strip ---- */

typedef void strip_fn(const qm_band *b, const strip *s, const qm_requant *requant);

static void convolve_anyhow(const qm_band *b, const strip *s, const qm_requant *requant)
{
    const size_t size = requant->kind == QM_REQUANT_NONE ? sizeof(float) : 1;
    const destination to = {(uint8_t *)b->out + s->out * size, b->out_columns * b->channels,
                            s->count, s->channel};
    interleave_strip(b, s->in);
    for (size_t row = 0; row < b->rows; row++) {
        vsum sums[QUAD];
        add_terms(b, s->weights, row, 1, sums);
        vint quad[QUAD] = {(vint)sums[0], (vint)sums[1], (vint)sums[2], (vint)sums[3]};
        transpose_pieces(quad);
        store_sums(quad, row, 1, QUAD, requant, to);
    }
}

/* These stand apart, or GCC keeps the stage in registers and spills the sums. */

APART size_t finish_most(const qm_band *b, const vint *w, strip_stage *stage)
{
    return finish_rows(b, w, 0, STRIP_ROWS, stage);
}

APART void finish_rest(const qm_band *b, const vint *w, size_t row, strip_stage *stage)
{
    row = finish_rows(b, w, row, 3, stage);
    row = finish_rows(b, w, row, 2, stage);
    finish_rows(b, w, row, 1, stage);
}

static void convolve_usually(const qm_band *b, const strip *s, const qm_requant *requant)
{
    strip_stage stage;
    start_stage(b, *s, requant, &stage);
    interleave_strip(b, s->in);
    finish_rest(b, s->weights, finish_most(b, s->weights, &stage), &stage);
}

/* For 3x3 filters the words stay in registers, and each line adds to all the rows that it meets. */
INLINE void slide_down(const qm_band *b, strip s, size_t stride, const qm_requant *requant)
{
    const uint8_t *const *line = b->lines, *const *end = line + qm_band_lines(b);
    vint top[QUAD], middle[QUAD], bottom[QUAD], words[QUAD];
    vsum begun[QUAD], sums[QUAD];
    const vsum *biases = (const void *)s.weights;
    group_taps taps;
    strip_stage stage;
    find_taps(b, s.in, (qm_tap_group){0, 3, 1}, &taps);
    start_stage(b, s, requant, &stage);
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        top[v] = s.weights[QUAD + v];
        middle[v] = s.weights[2 * QUAD + v];
        bottom[v] = s.weights[3 * QUAD + v];
    }
    interleave_taps(line++, &taps, 3, words);
    add_term(biases, words, top, begun);
    if (stride == 1)
        interleave_taps(line++, &taps, 3, words);
    while (line < end) {
        if (stride == 2)
            interleave_taps(line++, &taps, 3, words);
        add_term(begun, words, middle, sums);
        if (stride == 1)
            add_term(biases, words, top, begun);
        interleave_taps(line++, &taps, 3, words);
        add_term(sums, words, bottom, sums);
        if (stride == 2)
            add_term(biases, words, top, begun);
        store_next_row(sums, &stage);
    }
}

static void slide_by_one(const qm_band *b, const strip *s, const qm_requant *requant)
{
    slide_down(b, *s, 1, requant);
}

static void slide_by_two(const qm_band *b, const strip *s, const qm_requant *requant)
{
    slide_down(b, *s, 2, requant);
}

static strip_fn *choose_way(const qm_band *b, const qm_requant *requant)
{
    if (!is_usual(requant, 0, (b->unit + LANES - 1) / LANES))
        return convolve_anyhow;
    if (b->shape.rows != 3 || b->shape.columns != 3 || b->shape.sets != 1 || b->row_dilation != 1)
        return convolve_usually;
    return b->row_stride == 1 ? slide_by_one : b->row_stride == 2 ? slide_by_two : convolve_usually;
}

static void convolve_band(const qm_band *b, const void *packed, const qm_requant *requant)
{
    strip_fn *const convolve = choose_way(b, requant);
    const size_t length = b->out_columns * b->channels;
    for (size_t first = 0; first < length; first += b->unit) {
        const size_t end = first + b->unit < length ? first + b->unit : length;
        strip s = {(ptrdiff_t)(first * b->column_stride - b->left_padding * b->channels), first,
                   .weights = packed};
        for (; s.out < end; s.in += QUAD_LANES, s.out += QUAD_LANES, s.channel += QUAD_LANES) {
            s.count = end - s.out;
            convolve(b, &s, requant);
            s.weights += (1 + b->term_count) * QUAD;
        }
    }
}

static const qm_strips strips = {convolve_band, QUAD_LANES, CENTRE};

#endif
