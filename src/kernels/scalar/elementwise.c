#include "kernels/forms.h"

static void qm_add_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                      const qm_add_params *params)
{
    for (size_t i = 0; i < count; i++) {
        const float partial = (float)((double)b[i] * params->b_ratio + params->offset);
        const float sum = (float)((double)a[i] * params->a_ratio + partial);
        y[i] = (uint8_t)qm_clamp(qm_round_even(sum), params->min, params->max);
    }
}

static void qm_add_fixed_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                            const qm_fixed_add *add)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)qm_add_fixed(a[i], b[i], add);
}

static void qm_multiply_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                           const int32_t zeros[2], const qm_requant *requant)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)qm_requantize((a[i] - zeros[0]) * (b[i] - zeros[1]), requant, 0);
}

static void qm_add_f32(size_t count, const float *a, const float *b, float *y, qm_bounds bounds)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_bound(a[i] + b[i], bounds);
}

static void qm_multiply_f32(size_t count, const float *a, const float *b, float *y,
                            qm_bounds bounds)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_bound(a[i] * b[i], bounds);
}

static void qm_lookup_u8(size_t count, const uint8_t *x, uint8_t *y, const uint8_t table[256])
{
    for (size_t i = 0; i < count; i++)
        y[i] = table[x[i]];
}

static void qm_quantize_u8(size_t count, const float *x, uint8_t *y, float scale,
                           int32_t zero_point)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)qm_clamp(qm_round_even(x[i] / scale) + zero_point, 0, UINT8_MAX);
}

static void qm_dequantize_u8(size_t count, const uint8_t *x, float *y, float scale,
                             int32_t zero_point)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (float)(x[i] - zero_point) * scale;
}

static void qm_range_f32(size_t count, const float *x, qm_bounds *bounds)
{
    qm_bounds seen = *bounds;
    for (size_t i = 0; i < count; i++) {
        seen.min = x[i] < seen.min ? x[i] : seen.min;
        seen.max = x[i] > seen.max ? x[i] : seen.max;
    }
    *bounds = seen;
}

void qm_install_elementwise_scalar(qm_kernels *table)
{
    table->add_u8 = qm_add_u8;
    table->add_fixed_u8 = qm_add_fixed_u8;
    table->multiply_u8 = qm_multiply_u8;
    table->add_f32 = qm_add_f32;
    table->multiply_f32 = qm_multiply_f32;
    table->lookup = qm_lookup_u8;
    table->quantize = qm_quantize_u8;
    table->dequantize = qm_dequantize_u8;
    table->range = qm_range_f32;
}
