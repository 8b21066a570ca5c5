#include "kernels/selection.h"
#include "oplib/tensors.h"
#include "oplib/weights.h"

typedef struct {
    const char *op;
    const qm_tensor *weight, *scales, *zero_points, *indices, *out;
    size_t bits;
} lookup;

static bool check_table(const qm_checker *check, const lookup *l, qm_weight_rows *w)
{
    const uint32_t types = l->bits == 8 ? QM_BYTES : 1 << QM_UINT8;
    if (!qm_require_weights(check, l->weight, types, l->bits, l->scales, w) ||
        !qm_require(check, w->group * w->groups == w->columns, "weight_scales",
                    "must have a number of groups that divides the length of a row"))
        return false;
    if (!l->zero_points)
        return true;
    if (!qm_require_input(check, "weight_zero_points", l->zero_points, QM_SHORT_REALS) ||
        !qm_require(check, qm_shaped_as(l->zero_points, l->scales), "weight_zero_points",
                    "must have the shape of weight_scales"))
        return false;
    w->zero_points = qm_reals_of(l->zero_points);
    return true;
}

static bool check_indices(const qm_checker *check, const lookup *l, const qm_weight_rows *w)
{
    if (!qm_require_input(check, "indices", l->indices, QM_INDICES))
        return false;
    const int rank = l->indices->shape.rank;
    bool valid = qm_require(
        check,
        qm_starts_as(l->out, l->indices, rank, 1) && (size_t)l->out->shape.dims[rank] == w->columns,
        "out", "must have the shape of indices, followed by the length of a row");
    for (size_t i = 0, count = qm_elements_in(l->indices); valid && i < count; i++)
        valid = qm_require_at(check, (uint64_t)qm_integer_at(l->indices, i) < w->rows, "indices", i,
                              "is outside the table");
    return valid;
}

static qm_status look_up(const lookup *l, qm_error *err)
{
    qm_checker check = {.op = l->op, .err = err};
    qm_weight_rows w;
    if (!qm_require_output(&check, "out", l->out, QM_SHORT_REALS) || !check_table(&check, l, &w) ||
        !check_indices(&check, l, &w))
        return QM_ERR_ARGUMENT;
    qm_expand_row_fn *expand_row = qm_expand_row_for(qm_isa_best());
    const qm_real_type type = qm_real_type_of(l->out);
    const size_t count = w.columns > 0 ? qm_elements_in(l->indices) : 0;
    for (size_t i = 0; i < count; i++)
        expand_row(&w, (size_t)qm_integer_at(l->indices, i),
                   (char *)l->out->data + i * w.columns * qm_real_size(type), type);
    return QM_OK;
}

#if QM_HAS(embedding_byte)
qm_status qm_ops_embedding_byte(const qm_tensor *weight, const qm_tensor *weight_scales,
                                const qm_tensor *weight_zero_points, const qm_tensor *indices,
                                const qm_tensor *out, qm_error *err)
{
    const lookup l = {"embedding_byte", weight, weight_scales, weight_zero_points,
                      indices,          out,    .bits = 8};
    return look_up(&l, err);
}
#endif

#if QM_HAS(embedding_4bit)
qm_status qm_ops_embedding_4bit(const qm_tensor *weight, const qm_tensor *weight_scales,
                                const qm_tensor *weight_zero_points, const qm_tensor *indices,
                                const qm_tensor *out, qm_error *err)
{
    const lookup l = {"embedding_4bit", weight, weight_scales, weight_zero_points,
                      indices,          out,    .bits = 4};
    return look_up(&l, err);
}
#endif

#if QM_HAS(embedding_2bit)
qm_status qm_ops_embedding_2bit(const qm_tensor *weight, const qm_tensor *weight_scales,
                                const qm_tensor *weight_zero_points, const qm_tensor *indices,
                                const qm_tensor *out, qm_error *err)
{
    const lookup l = {"embedding_2bit", weight, weight_scales, weight_zero_points,
                      indices,          out,    .bits = 2};
    return look_up(&l, err);
}
#endif
