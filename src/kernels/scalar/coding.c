#include "kernels/typed_forms.h"

/* With ties to even, saturating where no zero point can bring it back. NaN gives zero. */
static int64_t round_steps(float steps)
{
    const float no_fraction_bits = 0x1p23F, size = steps < 0 ? -steps : steps;
    int64_t whole = 0;
    if (size < no_fraction_bits) {
        const float shifted = size + no_fraction_bits;
        whole = (uint32_t)(shifted - no_fraction_bits);
    } else if (size >= no_fraction_bits) {
        whole = size < 0x1p32F ? (uint32_t)size : UINT32_MAX;
    }
    return steps < 0 ? -whole : whole;
}

static void write_code(void *q, size_t at, const qm_coding *coding, int32_t zero_point, float steps)
{
    const int32_t code = qm_clamp(round_steps(steps) + zero_point, coding->min, coding->max);
    if (qm_code_size(coding->type) == 1)
        ((uint8_t *)q)[at] = (uint8_t)code;
    else if (qm_code_size(coding->type) == 2)
        ((uint16_t *)q)[at] = (uint16_t)code;
    else if (coding->type == QM_CODE_S32)
        ((int32_t *)q)[at] = code;
    else
        ((int64_t *)q)[at] = code;
}

static float read_steps(const void *q, size_t at, qm_code_type type, int32_t zero_point)
{
    switch (type) {
    case QM_CODE_U8:
        return (float)(((const uint8_t *)q)[at] - zero_point);
    case QM_CODE_S8:
        return (float)(((const int8_t *)q)[at] - zero_point);
    case QM_CODE_U16:
        return (float)(((const uint16_t *)q)[at] - zero_point);
    case QM_CODE_S16:
        return (float)(((const int16_t *)q)[at] - zero_point);
    case QM_CODE_S32:
        return qm_wide_steps(((const int32_t *)q)[at], zero_point);
    default:
        return qm_wide_steps(((const int64_t *)q)[at], zero_point);
    }
}

static float read_code(const void *q, size_t at, const qm_coding *coding, size_t parameter)
{
    return read_steps(q, at, coding->type, coding->zero_points[parameter]) *
           coding->factors[parameter];
}

void qm_to_codes_scalar(const qm_region *region, qm_reals x, void *q, const qm_coding *coding)
{
    for (size_t row = 0; row < region->rows; row++) {
        for (size_t column = 0; column < region->columns; column++) {
            const size_t at = row * region->stride + column,
                         parameter = coding->per_column ? column : row;
            const float factor = coding->factors[parameter];
            const float steps = x.type == QM_REAL_F64
                                    ? (float)(((const double *)x.data)[at] * factor)
                                    : qm_load_real(x, at) * factor;
            write_code(q, at, coding, coding->zero_points[parameter], steps);
        }
    }
}

void qm_from_codes_scalar(const qm_region *region, const void *q, const qm_coding *coding, void *y,
                          qm_real_type y_type)
{
    for (size_t row = 0; row < region->rows; row++) {
        for (size_t column = 0; column < region->columns; column++) {
            const size_t at = row * region->stride + column;
            qm_store_real(y, y_type, at,
                          read_code(q, at, coding, coding->per_column ? column : row));
        }
    }
}

void qm_add_codes_scalar(size_t count, const void *a, const void *b, void *y,
                         const qm_coding codings[3])
{
    for (size_t i = 0; i < count; i++) {
        const float sum = read_code(a, i, &codings[0], 0) + read_code(b, i, &codings[1], 0);
        write_code(y, i, &codings[2], *codings[2].zero_points, sum * *codings[2].factors);
    }
}

void qm_to_floats_scalar(size_t count, qm_reals x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_load_real(x, i);
}
