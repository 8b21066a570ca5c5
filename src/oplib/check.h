/* Checks of an operator's arguments. Each returns whether it passed, and says why if it did not. */
#ifndef QM_OPLIB_CHECK_H
#define QM_OPLIB_CHECK_H

#include <qmill/ops.h>

#include "kernels/coding.h"

/* Sets of types. */
enum {
    QM_SHORT_REALS = 1 << QM_FLOAT32 | 1 << QM_FLOAT16 | 1 << QM_BFLOAT16,
    QM_REALS = QM_SHORT_REALS | 1 << QM_FLOAT64,
    QM_BYTES = 1 << QM_UINT8 | 1 << QM_INT8,
    QM_CODES = QM_BYTES | 1 << QM_UINT16 | 1 << QM_INT16 | 1 << QM_INT32,
    QM_INDICES = 1 << QM_INT32 | 1 << QM_INT64
};

/* Stands for an argument's element where the whole argument is meant. */
#define QM_WHOLE SIZE_MAX

typedef struct {
    const char *op;
    qm_error *err;
    bool in_place;               /* whether an input may be the very memory of an output */
    const qm_tensor *outputs[2]; /* those that have passed */
} qm_checker;

/* Writes "op: name[element]: cause". */
void qm_refuse(const qm_checker *check, const char *name, size_t element, const char *cause);

static inline bool qm_require_at(const qm_checker *check, bool condition, const char *name,
                                 size_t element, const char *cause)
{
    if (!condition)
        qm_refuse(check, name, element, cause);
    return condition;
}

static inline bool qm_require(const qm_checker *check, bool condition, const char *name,
                              const char *cause)
{
    return qm_require_at(check, condition, name, QM_WHOLE, cause);
}

/* That the tensor is well formed, has one of `types` and overlaps no output. So the outputs of a
 * call are checked first. */
bool qm_require_input(const qm_checker *check, const char *name, const qm_tensor *tensor,
                      uint32_t types);
bool qm_require_output(qm_checker *check, const char *name, const qm_tensor *tensor,
                       uint32_t types);

/* That the ends are in order and fit both the type and 32 bits. */
bool qm_require_range(const qm_checker *check, const char *name, int64_t min, int64_t max,
                      qm_code_type type);

static inline bool qm_is_finite(float value)
{
    return ((qm_float_bits){value}.bits & INT32_MAX) < QM_F32_INFINITY;
}

/* The reciprocal of this is the first to overflow. */
#define QM_LARGEST_NON_DIVISOR 0x1p-128F

static inline bool qm_require_divisor(const qm_checker *check, const char *name, size_t element,
                                      float scale)
{
    const uint32_t size =
        (qm_float_bits){scale}.bits & INT32_MAX; /* which is ordered as floats are */
    const bool large_enough = size > (qm_float_bits){QM_LARGEST_NON_DIVISOR}.bits;
    return qm_require_at(check, large_enough && qm_is_finite(scale), name, element,
                         "must be finite in float32, as must its reciprocal");
}

static inline bool qm_require_zero_point(const qm_checker *check, const char *name, size_t element,
                                         int64_t zero_point, qm_code_type type)
{
    const int32_t low = (int32_t)zero_point, limit = QM_NARROW_ZERO_POINT_LIMIT;
    const bool near = low == zero_point && (type >= QM_CODE_S32 || (low >= -limit && low < limit));
    return qm_require_at(check, near, name, element, "is too far from zero");
}

#endif
