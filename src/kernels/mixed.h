/* Kernels on integer weights with real activations: table rows and matrix products.
 *
 * The rules of kernels.h hold here too. They read weights as files store them, with no packing
 * step. Their reals are float32, float16 or bfloat16, and their sums are float32. */
#ifndef QM_KERNELS_MIXED_H
#define QM_KERNELS_MIXED_H

#include "kernels/kernels.h"
#include "kernels/reals.h"

/* A field of fewer than 8 bits holds its value plus half its range: 8 or 2. */
typedef enum {
    QM_FIELDS_U8,
    QM_FIELDS_S8,
    QM_FIELDS_4_HIGH_FIRST, /* ExecuTorch's */
    QM_FIELDS_4_LOW_FIRST,  /* ONNX Runtime's */
    QM_FIELDS_2_LOW_FIRST
} qm_fields;

/* A matrix of (value - zero point) * scale. Each row is a whole number of bytes, and has `groups`
 * scales and zero points. Each serves `group` columns, but the last may serve fewer. */
typedef struct {
    const uint8_t *bytes;
    qm_fields fields;
    size_t rows, columns;
    size_t group, groups;
    qm_reals scales, zero_points; /* zero_points.data may be NULL */
} qm_weight_rows;

/* The reals of a product, as dense matrices of `rows` rows. x is not float64. */
typedef struct {
    size_t rows;
    qm_reals x;
    void *y;
    qm_real_type y_type;
} qm_mixed_product;

/* y = w[row]. Every form gives the same bits, but for those of a NaN. */
typedef void qm_expand_row_fn(const qm_weight_rows *w, size_t row, void *y, qm_real_type y_type);
/* y = x * transpose(w). Forms differ in the order of their sums. */
typedef void qm_mixed_linear_fn(const qm_weight_rows *w, const qm_mixed_product *product);
/* y = x * w, for QM_FIELDS_S8 with one group and no zero points. Every form adds the terms
 * (x * value) * scale in order, and so gives the same bits, but for those of a NaN. */
typedef void qm_mixed_mm_fn(const qm_weight_rows *w, const qm_mixed_product *product);

/* Each needs qm_isa_available(isa). */
qm_expand_row_fn *qm_expand_row_for(qm_isa isa);
qm_mixed_linear_fn *qm_mixed_linear_for(qm_isa isa);
qm_mixed_mm_fn *qm_mixed_mm_for(qm_isa isa);

static inline size_t qm_field_bits(qm_fields fields)
{
    return fields <= QM_FIELDS_S8 ? 8 : fields == QM_FIELDS_2_LOW_FIRST ? 2 : 4;
}

static inline size_t qm_row_size(const qm_weight_rows *w)
{
    return w->columns * qm_field_bits(w->fields) / 8;
}

static inline int32_t qm_field_value(qm_fields fields, const uint8_t *row, size_t column)
{
    switch (fields) {
    case QM_FIELDS_U8:
        return row[column];
    case QM_FIELDS_S8:
        return (int8_t)row[column];
    case QM_FIELDS_4_HIGH_FIRST:
        return (row[column / 2] >> (4 - column % 2 * 4) & 15) - 8;
    case QM_FIELDS_4_LOW_FIRST:
        return (row[column / 2] >> column % 2 * 4 & 15) - 8;
    default:
        return (row[column / 4] >> column % 4 * 2 & 3) - 2;
    }
}

/* The column after the last one of the group that starts at `first`. */
static inline size_t qm_group_end(const qm_weight_rows *w, size_t first)
{
    return w->columns - first > w->group ? first + w->group : w->columns;
}

#endif
