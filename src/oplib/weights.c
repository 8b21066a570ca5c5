#include "oplib/weights.h"

#include "oplib/tensors.h"

static qm_fields fields_of(const qm_tensor *weight, size_t bits)
{
    if (bits == 8)
        return weight->dtype == QM_INT8 ? QM_FIELDS_S8 : QM_FIELDS_U8;
    return bits == 4 ? QM_FIELDS_4_HIGH_FIRST : QM_FIELDS_2_LOW_FIRST;
}

bool qm_require_weights(const qm_checker *check, const qm_tensor *weight, uint32_t types,
                        size_t bits, const qm_tensor *scales, qm_weight_rows *w)
{
    if (!qm_require_input(check, "weight", weight, types) ||
        !qm_require(check, weight->shape.rank == 2, "weight", "must have two axes") ||
        !qm_require(check, (size_t)weight->shape.dims[1] <= SIZE_MAX / 8, "weight",
                    "is too wide") ||
        !qm_require_input(check, "weight_scales", scales, QM_SHORT_REALS) ||
        !qm_require(check, qm_starts_as(scales, weight, 1, 0) || qm_starts_as(scales, weight, 1, 1),
                    "weight_scales", "must have an element or a row for each row of weight"))
        return false;
    const size_t columns = (size_t)weight->shape.dims[1] * 8 / bits;
    const size_t groups = qm_dims_product(scales, 1, scales->shape.rank);
    *w = (qm_weight_rows){
        .bytes = weight->data,
        .fields = fields_of(weight, bits),
        .rows = (size_t)weight->shape.dims[0],
        .columns = columns,
        .group = groups > 0 ? (columns + groups - 1) / groups : 0,
        .groups = groups,
        .scales = qm_reals_of(scales),
    };
    const bool none_empty = groups > 0 && (groups - 1) * w->group < columns;
    return qm_require(check, none_empty || columns == 0, "weight_scales",
                      "must have a group, and no group without a column of weight");
}
