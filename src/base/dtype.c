#include "base/dtype.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

typedef struct {
    const char *name;
    uint8_t size;
    bool is_float;
    int64_t min, max;
} dtype_facts;

static const dtype_facts *facts(qm_dtype dtype)
{
    static const dtype_facts table[] = {
        [QM_UNDEFINED] = {"undefined", .size = 0},
        [QM_BOOL] = {"bool", 1, .max = 1},
        [QM_UINT8] = {"uint8", 1, .max = UINT8_MAX},
        [QM_INT8] = {"int8", 1, .min = INT8_MIN, .max = INT8_MAX},
        [QM_UINT16] = {"uint16", 2, .max = UINT16_MAX},
        [QM_INT16] = {"int16", 2, .min = INT16_MIN, .max = INT16_MAX},
        [QM_UINT32] = {"uint32", 4, .max = UINT32_MAX},
        [QM_INT32] = {"int32", 4, .min = INT32_MIN, .max = INT32_MAX},
        [QM_UINT64] = {"uint64", 8, .max = -1},
        [QM_INT64] = {"int64", 8, .min = INT64_MIN, .max = INT64_MAX},
        [QM_FLOAT16] = {"float16", 2, .is_float = true},
        [QM_BFLOAT16] = {"bfloat16", 2, .is_float = true},
        [QM_FLOAT32] = {"float32", 4, .is_float = true},
        [QM_FLOAT64] = {"float64", 8, .is_float = true},
    };
    const size_t at = (size_t)dtype;
    return &table[at < QM_COUNT(table) && table[at].name ? at : QM_UNDEFINED];
}

const char *qm_dtype_name(qm_dtype dtype)
{
    return facts(dtype)->name;
}

size_t qm_dtype_size(qm_dtype dtype)
{
    return facts(dtype)->size;
}

bool qm_dtype_is_float(qm_dtype dtype)
{
    return facts(dtype)->is_float;
}

int64_t qm_dtype_min(qm_dtype dtype)
{
    return facts(dtype)->min;
}

int64_t qm_dtype_max(qm_dtype dtype)
{
    return facts(dtype)->max;
}

/* The two 16-bit floats differ only in how many of their 15 bits are fraction. */
enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7, SIGN_BIT = 0x8000 };

static double decode_short_float(unsigned bits, int fraction_bits)
{
    const int top_exponent = (1 << (15 - fraction_bits)) - 1;
    const int exponent = (int)(bits >> fraction_bits) & top_exponent;
    const unsigned one = 1U << fraction_bits;
    const unsigned fraction = bits & (one - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top_exponent)
        magnitude = ldexp(exponent ? one + fraction : fraction,
                          QM_MAX(exponent, 1) - top_exponent / 2 - fraction_bits);
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t encode_short_float(double value, int fraction_bits)
{
    const int top_exponent = (1 << (15 - fraction_bits)) - 1;
    const int infinity = top_exponent << fraction_bits;
    int bits = isnan(value) ? infinity | 1 << (fraction_bits - 1) : infinity;
    if (isfinite(value)) {
        const int lowest = 1 - top_exponent / 2;
        const int exponent = value == 0 ? lowest : QM_MAX(ilogb(value), lowest);
        /* A fraction that rounds up to the next power of two carries into the exponent. */
        const int steps = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
        bits = QM_MIN(((exponent - lowest) << fraction_bits) + steps, infinity);
    }
    return (uint16_t)(signbit(value) ? bits | SIGN_BIT : bits);
}

static int64_t truncate_to_int(double value)
{
    if (isnan(value))
        return 0;
    if (fabs(value) >= 0x1p63)
        return value < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)value;
}

double qm_load_double(qm_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case QM_FLOAT32:
        return ((const float *)data)[index];
    case QM_FLOAT64:
        return ((const double *)data)[index];
    case QM_FLOAT16:
        return decode_short_float(((const uint16_t *)data)[index], FLOAT16_FRACTION);
    case QM_BFLOAT16:
        return decode_short_float(((const uint16_t *)data)[index], BFLOAT16_FRACTION);
    case QM_UINT64:
        return (double)((const uint64_t *)data)[index];
    default:
        return (double)qm_load_int(dtype, data, index);
    }
}

int64_t qm_load_int(qm_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case QM_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case QM_UINT8:
        return ((const uint8_t *)data)[index];
    case QM_INT8:
        return ((const int8_t *)data)[index];
    case QM_UINT16:
        return ((const uint16_t *)data)[index];
    case QM_INT16:
        return ((const int16_t *)data)[index];
    case QM_UINT32:
        return ((const uint32_t *)data)[index];
    case QM_INT32:
        return ((const int32_t *)data)[index];
    case QM_UINT64:
    case QM_INT64:
        return ((const int64_t *)data)[index];
    default:
        return qm_dtype_is_float(dtype) ? truncate_to_int(qm_load_double(dtype, data, index)) : 0;
    }
}

void qm_store_double(qm_dtype dtype, void *data, size_t index, double value)
{
    switch (dtype) {
    case QM_FLOAT32:
        ((float *)data)[index] = (float)value;
        break;
    case QM_FLOAT64:
        ((double *)data)[index] = value;
        break;
    case QM_FLOAT16:
        ((uint16_t *)data)[index] = encode_short_float(value, FLOAT16_FRACTION);
        break;
    case QM_BFLOAT16:
        ((uint16_t *)data)[index] = encode_short_float(value, BFLOAT16_FRACTION);
        break;
    default:
        qm_store_int(dtype, data, index, dtype == QM_BOOL ? value != 0 : truncate_to_int(value));
    }
}

void qm_store_int(qm_dtype dtype, void *data, size_t index, int64_t value)
{
    const size_t size = qm_dtype_size(dtype);
    if (qm_dtype_is_float(dtype))
        qm_store_double(dtype, data, index, (double)value);
    else if (size == 1)
        ((uint8_t *)data)[index] = (uint8_t)(dtype == QM_BOOL ? value != 0 : value);
    else if (size == 2)
        ((uint16_t *)data)[index] = (uint16_t)value;
    else if (size == 4)
        ((uint32_t *)data)[index] = (uint32_t)value;
    else if (size == 8)
        ((int64_t *)data)[index] = value;
}

void qm_convert(qm_dtype to_type, void *to, qm_dtype from_type, const void *from, size_t count)
{
    if (to_type == from_type) {
        if (count)
            memcpy(to, from, count * qm_dtype_size(to_type));
    } else if (qm_dtype_is_float(from_type) || qm_dtype_is_float(to_type)) {
        for (size_t i = 0; i < count; i++)
            qm_store_double(to_type, to, i, qm_load_double(from_type, from, i));
    } else {
        for (size_t i = 0; i < count; i++)
            qm_store_int(to_type, to, i, qm_load_int(from_type, from, i));
    }
}
