/* Reading tensors that have passed their checks. */
#ifndef QM_OPLIB_TENSORS_H
#define QM_OPLIB_TENSORS_H

#include <qmill/ops.h>

#include "kernels/coding.h"

/* The product of dimensions `first` to `end`, without `end`. */
size_t qm_dims_product(const qm_tensor *tensor, int first, int end);

static inline size_t qm_elements_in(const qm_tensor *tensor)
{
    return qm_dims_product(tensor, 0, tensor->shape.rank);
}

/* Whether `tensor` has the first `rank` dimensions of `model`, and then `extra` more. */
static inline bool qm_starts_as(const qm_tensor *tensor, const qm_tensor *model, int rank,
                                int extra)
{
    bool same = tensor->shape.rank == rank + extra;
    for (int axis = 0; same && axis < rank; axis++)
        same = tensor->shape.dims[axis] == model->shape.dims[axis];
    return same;
}

static inline bool qm_shaped_as(const qm_tensor *tensor, const qm_tensor *model)
{
    return qm_starts_as(tensor, model, model->shape.rank, 0);
}

static inline qm_real_type qm_real_type_of(const qm_tensor *tensor)
{
    switch (tensor->dtype) {
    case QM_FLOAT32:
        return QM_REAL_F32;
    case QM_FLOAT16:
        return QM_REAL_F16;
    case QM_BFLOAT16:
        return QM_REAL_BF16;
    default:
        return QM_REAL_F64;
    }
}

static inline qm_reals qm_reals_of(const qm_tensor *tensor)
{
    return (qm_reals){tensor->data, qm_real_type_of(tensor)};
}

static inline qm_code_type qm_code_type_of(const qm_tensor *tensor)
{
    _Static_assert(QM_INT64 - QM_UINT8 == QM_CODE_S64, "both list the integers in one order");
    return (qm_code_type)(tensor->dtype - QM_UINT8);
}

/* An element of a tensor of QM_INDICES. */
static inline int64_t qm_integer_at(const qm_tensor *tensor, size_t at)
{
    return tensor->dtype == QM_INT64 ? ((const int64_t *)tensor->data)[at]
                                     : ((const int32_t *)tensor->data)[at];
}

#endif
