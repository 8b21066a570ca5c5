/* The kernels whose lanes are neighbouring outputs. */
#include "kernels/x86/typed_avx2.h"

INLINE void expand_row(const qm_weight_rows *w, qm_fields fields, size_t row, void *y,
                       qm_real_type y_type)
{
    const uint8_t *bytes = w->bytes + row * qm_row_size(w);
    for (size_t column = 0, at = row * w->groups; column < w->columns; at++) {
        const vfloat scale = spread_real(w->scales, at), zero_point = spread_zero_point(w, at);
        const size_t end = qm_group_end(w, column);
        while (column < end) {
            if (starts_byte(fields, column))
                for (; column + LANES <= end; column += LANES)
                    store_reals(y, y_type, column,
                                (load_fields(fields, bytes, column) - zero_point) * scale, CACHED);
            if (column < end) {
                const float value = (float)qm_field_value(fields, bytes, column);
                qm_store_real(y, y_type, column++, (value - zero_point[0]) * scale[0]);
            }
        }
    }
}

INLINE void expand_fields(const qm_weight_rows *w, size_t row, void *y, qm_real_type y_type)
{
    switch (w->fields) {
    case QM_FIELDS_U8:
        expand_row(w, QM_FIELDS_U8, row, y, y_type);
        break;
    case QM_FIELDS_S8:
        expand_row(w, QM_FIELDS_S8, row, y, y_type);
        break;
    case QM_FIELDS_4_HIGH_FIRST:
        expand_row(w, QM_FIELDS_4_HIGH_FIRST, row, y, y_type);
        break;
    case QM_FIELDS_4_LOW_FIRST:
        expand_row(w, QM_FIELDS_4_LOW_FIRST, row, y, y_type);
        break;
    default:
        expand_row(w, QM_FIELDS_2_LOW_FIRST, row, y, y_type);
    }
}

void qm_expand_row_avx2(const qm_weight_rows *w, size_t row, void *y, qm_real_type y_type)
{
    const qm_weight_rows copy = *w; /* which stores to y cannot alias */
    if (y_type == QM_REAL_F32)
        expand_fields(&copy, row, y, QM_REAL_F32);
    else
        expand_fields(&copy, row, y, y_type);
}

/* The sums of a strip of columns stay in the cache while the rows of w pass, DEPTH at a time. */
enum { STRIP = 1024, DEPTH = 4 };

/* Adds the terms of rows k to k + depth to the sums of `count` columns from `first` on. */
INLINE void add_terms(const qm_weight_rows *w, qm_reals x, size_t k, size_t depth, size_t first,
                      size_t count, float *sums)
{
    const size_t stride = w->columns;
    const uint8_t *bytes = w->bytes + k * stride + first;
    vfloat inputs[DEPTH], scales[DEPTH];
    UNROLL
    for (size_t d = 0; d < depth; d++) {
        inputs[d] = spread_real(x, k + d);
        scales[d] = spread_real(w->scales, k + d);
    }
    size_t n = 0;
    for (; n + LANES <= count; n += LANES) {
        vfloat sum = _mm256_loadu_ps(sums + n);
        UNROLL
        for (size_t d = 0; d < depth; d++)
            sum += inputs[d] * load_fields(QM_FIELDS_S8, bytes + d * stride, n) * scales[d];
        _mm256_storeu_ps(sums + n, sum);
    }
    for (; n < count; n++)
        for (size_t d = 0; d < depth; d++)
            sums[n] += inputs[d][0] * (float)(int8_t)bytes[d * stride + n] * scales[d][0];
}

static void multiply_strip(const qm_weight_rows *w, const qm_mixed_product *product, size_t m,
                           size_t first)
{
    const size_t count = w->columns - first < STRIP ? w->columns - first : STRIP;
    const size_t at = m * w->columns + first;
    float sums[STRIP];
    for (size_t n = 0; n < count; n++)
        sums[n] = 0;
    size_t k = 0, n = 0;
    for (; k + DEPTH <= w->rows; k += DEPTH)
        add_terms(w, qm_reals_from(product->x, m * w->rows), k, DEPTH, first, count, sums);
    for (; k < w->rows; k++)
        add_terms(w, qm_reals_from(product->x, m * w->rows), k, 1, first, count, sums);
    for (; n + LANES <= count; n += LANES)
        store_reals(product->y, product->y_type, at + n, _mm256_loadu_ps(sums + n), CACHED);
    for (; n < count; n++)
        qm_store_real(product->y, product->y_type, at + n, sums[n]);
}

void qm_mixed_mm_avx2(const qm_weight_rows *w, const qm_mixed_product *product)
{
    for (size_t first = 0; first < w->columns; first += STRIP)
        for (size_t m = 0; m < product->rows; m++)
            multiply_strip(w, product, m, first);
}
