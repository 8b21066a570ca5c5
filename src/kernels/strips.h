/* An integer depthwise convolution for instruction sets that add four byte products to a lane.
 *
 * A strip is one vector of bytes in each row of the output. The kernel first interleaves a group of
 * four taps into the words of four vectors, once for each row of the input. Each row of the output
 * is then a few terms, each a product of such words with weights: 3 for a 3x3 filter, and 7 for
 * 5x5. The sums are exactly those of depthwise_u8, so there is no scalar form. */
#ifndef QM_KERNELS_STRIPS_H
#define QM_KERNELS_STRIPS_H

#include "kernels/pack.h"

enum { QM_GROUP_TAPS = 4 };

/* The filters' taps are `sets` kernels of this shape, which all meet the same pixels. */
typedef struct {
    size_t rows, columns, sets;
} qm_strip_shape;

/* A group takes four columns of the kernel. The last may have fewer, and then takes more rows. */
typedef struct {
    size_t left, columns, rows;
} qm_tap_group;

static inline size_t qm_tap_groups(qm_strip_shape shape)
{
    return (shape.columns + QM_GROUP_TAPS - 1) / QM_GROUP_TAPS;
}

static inline qm_tap_group qm_tap_group_at(qm_strip_shape shape, size_t index)
{
    const size_t left = index * QM_GROUP_TAPS, rest = shape.columns - left;
    const size_t rows = rest == 1 ? QM_GROUP_TAPS : rest == 2 ? 2 : 1;
    return (qm_tap_group){left, rest < QM_GROUP_TAPS ? rest : QM_GROUP_TAPS,
                          rows < shape.rows ? rows : shape.rows};
}

/* A group at a row of the kernel. It may overlap the term before, and counts from row `own` on. */
typedef struct {
    size_t set, group, top, own;
} qm_term;

size_t qm_term_count(qm_strip_shape shape);
qm_term qm_term_at(qm_strip_shape shape, size_t index);

/* Rows of the output. */
typedef struct {
    qm_strip_shape shape;
    size_t channels;
    size_t unit; /* the elements of a row after which the weights repeat: see qm_strip_unit() */
    size_t rows, row_stride, row_dilation;
    size_t in_columns, out_columns, column_stride, column_dilation, left_padding;
    const uint8_t *const *lines; /* each row of the input that it reaches, or one of padding */
    uint8_t padding;
    const size_t *terms; /* qm_term_offset() for each */
    size_t term_count;
    void *words; /* room for qm_band_word_bytes(), aligned to a cache line */
    void *out;
} qm_band;

static inline size_t qm_band_lines(const qm_band *band)
{
    return (band->rows - 1) * band->row_stride + (band->shape.rows - 1) * band->row_dilation + 1;
}

/* Where its words are for the first row, in fours of vectors. */
static inline size_t qm_term_offset(const qm_band *band, qm_term term)
{
    return term.top * band->row_dilation * qm_tap_groups(band->shape) + term.group;
}

typedef struct qm_strips {
    /* `requant` has a channel for each element of a unit. */
    void (*convolve)(const qm_band *band, const void *packed, const qm_requant *requant);
    size_t width;   /* the bytes of a vector */
    int32_t centre; /* is taken off the inputs */
} qm_strips;

static inline size_t qm_band_word_bytes(const qm_strips *form, const qm_band *band)
{
    return qm_band_lines(band) * qm_tap_groups(band->shape) * QM_GROUP_TAPS * form->width;
}

/* With a stride of 1, several pixels make one unit, so that few lanes stay empty. */
size_t qm_strip_unit(const qm_strips *form, size_t channels, size_t column_stride);
size_t qm_strips_bytes(const qm_strips *form, qm_strip_shape shape, size_t unit);
/* For each strip of a unit: four vectors of biases, and four of weights for each term. They are
 * aligned to a cache line. */
void qm_pack_strips(const qm_strips *form, const qm_filters *filters, qm_strip_shape shape,
                    size_t unit, void *packed);

#endif
