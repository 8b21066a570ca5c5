/* Products of reals with int8 weights. */
#include "kernels/selection.h"
#include "oplib/tensors.h"
#include "oplib/weights.h"

typedef struct {
    const qm_tensor *input, *weight, *scales, *out;
    int depth_axis; /* the axis of weight that is summed over */
} operands;

static bool check_operands(qm_checker *check, const operands *o, qm_weight_rows *w)
{
    if (!qm_require_output(check, "out", o->out, QM_SHORT_REALS) ||
        !qm_require_input(check, "input", o->input, QM_SHORT_REALS) ||
        !qm_require(check, o->input->shape.rank == 2, "input", "must have two axes") ||
        !qm_require_weights(check, o->weight, 1 << QM_INT8, 8, o->scales, w))
        return false;
    const int64_t *dims = o->weight->shape.dims;
    return qm_require(check, dims[o->depth_axis] == o->input->shape.dims[1], "weight",
                      o->depth_axis ? "must have as many columns as input"
                                    : "must have a row for each column of input") &&
           qm_require(check,
                      qm_starts_as(o->out, o->input, 1, 1) &&
                          o->out->shape.dims[1] == dims[1 - o->depth_axis],
                      "out", "must have the shape of the product");
}

static void multiply(qm_mixed_linear_fn *kernel, const operands *o, const qm_weight_rows *w)
{
    const qm_mixed_product product = {(size_t)o->input->shape.dims[0], qm_reals_of(o->input),
                                      o->out->data, qm_real_type_of(o->out)};
    const size_t count = qm_elements_in(o->out);
    if (count > 0 && qm_elements_in(o->weight) > 0)
        kernel(w, &product);
    else /* each is a sum of no terms */
        for (size_t i = 0; i < count; i++)
            qm_store_real(product.y, product.y_type, i, 0);
}

#if QM_HAS(mixed_mm)
qm_status qm_ops_mixed_mm(const qm_tensor *input, const qm_tensor *weight,
                          const qm_tensor *weight_scales, const qm_tensor *out, qm_error *err)
{
    qm_checker check = {.op = "mixed_mm", .err = err};
    const operands o = {input, weight, weight_scales, out, .depth_axis = 0};
    qm_weight_rows w;
    if (!check_operands(&check, &o, &w) ||
        !qm_require(&check, weight_scales->shape.rank == 1, "weight_scales", "must have one axis"))
        return QM_ERR_ARGUMENT;
    multiply(qm_mixed_mm_for(qm_isa_best()), &o, &w);
    return QM_OK;
}
#endif

#if QM_HAS(mixed_linear)
qm_status qm_ops_mixed_linear(const qm_tensor *input, const qm_tensor *weight,
                              const qm_tensor *weight_scales, const qm_tensor *out, qm_error *err)
{
    qm_checker check = {.op = "mixed_linear", .err = err};
    const operands o = {input, weight, weight_scales, out, .depth_axis = 1};
    qm_weight_rows w;
    if (!check_operands(&check, &o, &w))
        return QM_ERR_ARGUMENT;
    multiply(qm_mixed_linear_for(qm_isa_best()), &o, &w);
    return QM_OK;
}
#endif
