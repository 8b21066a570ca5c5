#include "kernels/strips.h"

enum { PIECE_WORDS = QM_PIECE / QM_GROUP_TAPS };

static size_t terms_of_set(qm_strip_shape shape)
{
    const size_t last = qm_tap_groups(shape) - 1, rows = qm_tap_group_at(shape, last).rows;
    return last * shape.rows + (shape.rows + rows - 1) / rows;
}

size_t qm_term_count(qm_strip_shape shape)
{
    return shape.sets * terms_of_set(shape);
}

qm_term qm_term_at(qm_strip_shape shape, size_t index)
{
    const size_t place = index % terms_of_set(shape), group = place / shape.rows;
    const size_t rows = qm_tap_group_at(shape, group).rows, own = place % shape.rows * rows;
    return (qm_term){index / terms_of_set(shape), group,
                     own + rows > shape.rows ? shape.rows - rows : own, own};
}

static size_t strips_of(const qm_strips *form, size_t elements)
{
    return (elements + form->width - 1) / form->width;
}

size_t qm_strip_unit(const qm_strips *form, size_t channels, size_t column_stride)
{
    enum { ELEMENTS_PER_EMPTY_LANE = 16 };
    size_t unit = channels;
    while (column_stride == 1 &&
           strips_of(form, unit) * form->width - unit > unit / ELEMENTS_PER_EMPTY_LANE)
        unit += channels;
    return unit;
}

size_t qm_strips_bytes(const qm_strips *form, qm_strip_shape shape, size_t unit)
{
    return strips_of(form, unit) * (1 + qm_term_count(shape)) * form->width * sizeof(int32_t);
}

/* Where interleaving leaves an element of a unit. It keeps to the 16-byte pieces of a vector. */
static size_t word_of(size_t width, size_t terms, size_t element)
{
    const size_t byte = element % width, vector = byte % QM_PIECE / PIECE_WORDS;
    return (element - byte) * (1 + terms) + vector * (width / QM_GROUP_TAPS) +
           byte / QM_PIECE * PIECE_WORDS + byte % PIECE_WORDS;
}

static void pack_term(const qm_filters *f, qm_strip_shape shape, qm_term term, size_t filter,
                      int8_t word[QM_GROUP_TAPS])
{
    const qm_tap_group group = qm_tap_group_at(shape, term.group);
    for (size_t y = term.own - term.top; y < group.rows; y++) {
        const size_t tap = (term.set * shape.rows + term.top + y) * shape.columns + group.left;
        for (size_t x = 0; x < group.columns; x++)
            word[y * group.columns + x] = qm_integer_weight(f, filter * f->filter_stride + tap + x);
    }
}

void qm_pack_strips(const qm_strips *form, const qm_filters *filters, qm_strip_shape shape,
                    size_t unit, void *packed)
{
    const size_t width = form->width, terms = qm_term_count(shape);
    qm_filters f = *filters;
    f.input_zero_point -= form->centre;
    int32_t *words = __builtin_memset(packed, 0, qm_strips_bytes(form, shape, unit));
    for (size_t i = 0; i < unit; i++) {
        uint32_t sum = 0;
        for (size_t tap = 0; tap < f.taps; tap++)
            sum += (uint32_t)qm_integer_weight(&f, i % f.count * f.filter_stride + tap);
        words[word_of(width, terms, i)] = qm_integer_bias(&f, i % f.count, sum);
    }
    for (size_t index = 0; index < terms; index++) {
        const qm_term term = qm_term_at(shape, index);
        for (size_t i = 0; i < unit; i++)
            pack_term(&f, shape, term, i % f.count,
                      (int8_t *)(words + word_of(width, terms, i) + (1 + index) * width));
    }
}
