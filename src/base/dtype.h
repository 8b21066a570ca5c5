/* Element types: their sizes, and reading, writing and converting elements. */
#ifndef QM_BASE_DTYPE_H
#define QM_BASE_DTYPE_H

#include <qmill/qmill.h>

/* Bytes per element; 0 for a number that is no qm_dtype. */
size_t qm_dtype_size(qm_dtype dtype);
/* The bits that count. An element of fewer than 8 still takes a byte in memory. */
size_t qm_dtype_bits(qm_dtype dtype);
bool qm_dtype_is_float(qm_dtype dtype);
/* The ends of an integer type or of bool, as qm_load_int() gives them. */
int64_t qm_dtype_min(qm_dtype dtype);
int64_t qm_dtype_max(qm_dtype dtype);
/* The largest finite number of a float type. */
double qm_dtype_largest(qm_dtype dtype);

/* qm_load_int() gives a uint64 as its bits. After an exclusive or with this, the integers of every
 * type compare rightly as int64. */
static inline int64_t qm_order_flip(qm_dtype dtype)
{
    return dtype == QM_UINT64 ? INT64_MIN : 0;
}

/* Element `index` of an array of any type. Floats become integers by truncation, NaN as 0 and
 * saturating at the ends of 64 bits; integers wrap when stored into a narrower type. */
double qm_load_double(qm_dtype dtype, const void *data, size_t index);
int64_t qm_load_int(qm_dtype dtype, const void *data, size_t index);
void qm_store_double(qm_dtype dtype, void *data, size_t index, double value);
void qm_store_int(qm_dtype dtype, void *data, size_t index, int64_t value);

/* Converts `count` elements by the same rules. The arrays do not overlap. */
void qm_convert(qm_dtype to_type, void *to, qm_dtype from_type, const void *from, size_t count);

#endif
