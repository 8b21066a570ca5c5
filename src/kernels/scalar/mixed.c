#include "kernels/typed_forms.h"

static float zero_point_at(const qm_weight_rows *w, size_t at)
{
    return w->zero_points.data ? qm_load_real(w->zero_points, at) : 0;
}

static float value_at(const qm_weight_rows *w, size_t row, size_t column)
{
    return (float)qm_field_value(w->fields, w->bytes + row * qm_row_size(w), column);
}

void qm_expand_row_scalar(const qm_weight_rows *w, size_t row, void *y, qm_real_type y_type)
{
    for (size_t column = 0, at = row * w->groups; column < w->columns; at++) {
        const float scale = qm_load_real(w->scales, at), zero_point = zero_point_at(w, at);
        for (const size_t end = qm_group_end(w, column); column < end; column++)
            qm_store_real(y, y_type, column, (value_at(w, row, column) - zero_point) * scale);
    }
}

static float dot_row(const qm_weight_rows *w, size_t row, qm_reals x, size_t x_first)
{
    float total = 0;
    for (size_t column = 0, at = row * w->groups; column < w->columns; at++) {
        const float zero_point = zero_point_at(w, at);
        float sum = 0;
        for (const size_t end = qm_group_end(w, column); column < end; column++)
            sum += qm_load_real(x, x_first + column) * (value_at(w, row, column) - zero_point);
        total += sum * qm_load_real(w->scales, at);
    }
    return total;
}

void qm_mixed_linear_scalar(const qm_weight_rows *w, const qm_mixed_product *product)
{
    for (size_t m = 0; m < product->rows; m++)
        for (size_t n = 0; n < w->rows; n++)
            qm_store_real(product->y, product->y_type, m * w->rows + n,
                          dot_row(w, n, product->x, m * w->columns));
}

void qm_mixed_mm_scalar(const qm_weight_rows *w, const qm_mixed_product *product)
{
    for (size_t m = 0; m < product->rows; m++) {
        for (size_t n = 0; n < w->columns; n++) {
            float sum = 0;
            for (size_t k = 0; k < w->rows; k++)
                sum += qm_load_real(product->x, m * w->rows + k) * value_at(w, k, n) *
                       qm_load_real(w->scales, k);
            qm_store_real(product->y, product->y_type, m * w->columns + n, sum);
        }
    }
}
