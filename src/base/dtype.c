#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/minifloat.h"

typedef struct {
    const char *name;
    uint8_t bits;
    bool is_float;
    int64_t min, max;  /* of an integer */
    qm_minifloat mini; /* of a float that C lacks */
} dtype_facts;

static const dtype_facts *facts(qm_dtype dtype)
{
    static const dtype_facts table[] = {
        [QM_UNDEFINED] = {"undefined", .bits = 0},
        [QM_BOOL] = {"bool", 8, .max = 1},
        [QM_UINT2] = {"uint2", 2, .max = 3},
        [QM_INT2] = {"int2", 2, .min = -2, .max = 1},
        [QM_UINT4] = {"uint4", 4, .max = 15},
        [QM_INT4] = {"int4", 4, .min = -8, .max = 7},
        [QM_UINT8] = {"uint8", 8, .max = UINT8_MAX},
        [QM_INT8] = {"int8", 8, .min = INT8_MIN, .max = INT8_MAX},
        [QM_UINT16] = {"uint16", 16, .max = UINT16_MAX},
        [QM_INT16] = {"int16", 16, .min = INT16_MIN, .max = INT16_MAX},
        [QM_UINT32] = {"uint32", 32, .max = UINT32_MAX},
        [QM_INT32] = {"int32", 32, .min = INT32_MIN, .max = INT32_MAX},
        [QM_UINT64] = {"uint64", 64, .max = -1},
        [QM_INT64] = {"int64", 64, .min = INT64_MIN, .max = INT64_MAX},
        [QM_FLOAT4E2M1] = {"float4_e2m1fn", 4, true, .mini = {2, 1, 1, QM_MINIFLOAT_FINITE}},
        [QM_FLOAT6E2M3] = {"float6_e2m3fn", 6, true, .mini = {2, 3, 1, QM_MINIFLOAT_FINITE}},
        [QM_FLOAT6E3M2] = {"float6_e3m2fn", 6, true, .mini = {3, 2, 3, QM_MINIFLOAT_FINITE}},
        [QM_FLOAT8E4M3FN] = {"float8_e4m3fn", 8, true, .mini = {4, 3, 7, QM_MINIFLOAT_FN}},
        [QM_FLOAT8E4M3FNUZ] = {"float8_e4m3fnuz", 8, true, .mini = {4, 3, 8, QM_MINIFLOAT_FNUZ}},
        [QM_FLOAT8E5M2] = {"float8_e5m2", 8, true, .mini = {5, 2, 15, QM_MINIFLOAT_IEEE}},
        [QM_FLOAT8E5M2FNUZ] = {"float8_e5m2fnuz", 8, true, .mini = {5, 2, 16, QM_MINIFLOAT_FNUZ}},
        [QM_FLOAT8E8M0] = {"float8_e8m0fnu", 8, true, .mini = {8, 0, 127, QM_MINIFLOAT_EXPONENT}},
        [QM_FLOAT16] = {"float16", 16, true, .mini = {5, 10, 15, QM_MINIFLOAT_IEEE}},
        [QM_BFLOAT16] = {"bfloat16", 16, true, .mini = {8, 7, 127, QM_MINIFLOAT_IEEE}},
        [QM_FLOAT32] = {"float32", 32, .is_float = true},
        [QM_FLOAT64] = {"float64", 64, .is_float = true},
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
    return qm_divide_up(facts(dtype)->bits, 8);
}

size_t qm_dtype_bits(qm_dtype dtype)
{
    return facts(dtype)->bits;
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

double qm_dtype_largest(qm_dtype dtype)
{
    if (dtype == QM_FLOAT32 || dtype == QM_FLOAT64)
        return dtype == QM_FLOAT32 ? FLT_MAX : DBL_MAX;
    return qm_minifloat_largest(&facts(dtype)->mini);
}

/* The bits of an element of up to 16 of them. */
static unsigned load_code(const dtype_facts *type, const void *data, size_t index)
{
    if (type->bits == 16)
        return ((const uint16_t *)data)[index];
    return ((const uint8_t *)data)[index] & ((1U << type->bits) - 1);
}

static void store_code(const dtype_facts *type, void *data, size_t index, uint64_t code)
{
    if (type->bits == 64)
        ((uint64_t *)data)[index] = code;
    else if (type->bits == 32)
        ((uint32_t *)data)[index] = (uint32_t)code;
    else if (type->bits == 16)
        ((uint16_t *)data)[index] = (uint16_t)code;
    else if (type->bits > 0)
        ((uint8_t *)data)[index] = (uint8_t)(code & ((1U << type->bits) - 1));
}

/* Takes the codes above the type's maximum for negative. */
static int64_t load_narrow_int(const dtype_facts *type, const void *data, size_t index)
{
    const int64_t code = load_code(type, data, index);
    return code > type->max ? code + 2 * type->min : code;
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
    if (dtype == QM_FLOAT32)
        return ((const float *)data)[index];
    if (dtype == QM_FLOAT64)
        return ((const double *)data)[index];
    if (dtype == QM_UINT64)
        return (double)((const uint64_t *)data)[index];
    const dtype_facts *type = facts(dtype);
    return type->is_float ? qm_minifloat_decode(&type->mini, load_code(type, data, index))
                          : (double)qm_load_int(dtype, data, index);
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
    case QM_UINT2:
    case QM_INT2:
    case QM_UINT4:
    case QM_INT4:
        return load_narrow_int(facts(dtype), data, index);
    default:
        return qm_dtype_is_float(dtype) ? truncate_to_int(qm_load_double(dtype, data, index)) : 0;
    }
}

void qm_store_double(qm_dtype dtype, void *data, size_t index, double value)
{
    const dtype_facts *type = facts(dtype);
    if (dtype == QM_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (dtype == QM_FLOAT64)
        ((double *)data)[index] = value;
    else if (type->is_float)
        store_code(type, data, index, qm_minifloat_encode(&type->mini, value));
    else if (dtype == QM_UINT64 && value >= 0x1p63)
        store_code(type, data, index, value < 0x1p64 ? (uint64_t)value : UINT64_MAX);
    else
        qm_store_int(dtype, data, index, dtype == QM_BOOL ? value != 0 : truncate_to_int(value));
}

void qm_store_int(qm_dtype dtype, void *data, size_t index, int64_t value)
{
    if (qm_dtype_is_float(dtype))
        qm_store_double(dtype, data, index, (double)value);
    else
        store_code(facts(dtype), data, index, dtype == QM_BOOL ? value != 0 : (uint64_t)value);
}

/* A float16's bits, moved to their place in a float, make a number 2^112 times too small. */
static float widen_float16(uint32_t code)
{
    const uint32_t sign = (code & 0x8000) << 16, magnitude = (code & 0x7fff) << 13;
    const uint32_t bits = sign | magnitude | ((code & 0x7c00) == 0x7c00 ? 0x7f800000 : 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value * 0x1p112F;
}

/* The usual sources have loops of their own, which vectorize. */
static void convert_to_float32(float *restrict to, qm_dtype dtype, const void *restrict from,
                               size_t count)
{
    if (dtype == QM_UINT8)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const uint8_t *)from)[i];
    else if (dtype == QM_INT8)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const int8_t *)from)[i];
    else if (dtype == QM_FLOAT16)
        for (size_t i = 0; i < count; i++)
            to[i] = widen_float16(((const uint16_t *)from)[i]);
    else if (dtype == QM_FLOAT64)
        for (size_t i = 0; i < count; i++)
            to[i] = (float)((const double *)from)[i];
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)qm_load_double(dtype, from, i);
}

void qm_convert(qm_dtype to_type, void *to, qm_dtype from_type, const void *from, size_t count)
{
    if (to_type == from_type) {
        if (count)
            memcpy(to, from, count * qm_dtype_size(to_type));
    } else if (to_type == QM_FLOAT32) {
        convert_to_float32(to, from_type, from, count);
    } else if (qm_dtype_is_float(from_type) || qm_dtype_is_float(to_type)) {
        for (size_t i = 0; i < count; i++)
            qm_store_double(to_type, to, i, qm_load_double(from_type, from, i));
    } else {
        for (size_t i = 0; i < count; i++)
            qm_store_int(to_type, to, i, qm_load_int(from_type, from, i));
    }
}
