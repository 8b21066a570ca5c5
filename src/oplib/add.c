#include "kernels/selection.h"
#include "oplib/check.h"
#include "oplib/tensors.h"

static bool check_addend(const qm_checker *check, const char *name, const qm_tensor *addend,
                         const qm_tensor *out)
{
    return qm_require_input(check, name, addend, QM_CODES | 1 << QM_INT64) &&
           qm_require(check, addend->dtype == out->dtype && qm_shaped_as(addend, out), name,
                      "must have the type and the shape of out");
}

#if QM_HAS(add)
qm_status qm_ops_add(const qm_tensor *a, double a_scale, int64_t a_zero_point, const qm_tensor *b,
                     double b_scale, int64_t b_zero_point, double out_scale, int64_t out_zero_point,
                     int64_t out_quant_min, int64_t out_quant_max, const qm_tensor *out,
                     qm_error *err)
{
    qm_checker check = {.op = "add", .err = err, .in_place = true};
    if (!qm_require_output(&check, "out", out, QM_CODES | 1 << QM_INT64) ||
        !check_addend(&check, "a", a, out) || !check_addend(&check, "b", b, out))
        return QM_ERR_ARGUMENT;
    const qm_code_type type = qm_code_type_of(out);
    if (!qm_require_zero_point(&check, "a_zero_point", QM_WHOLE, a_zero_point, type) ||
        !qm_require_zero_point(&check, "b_zero_point", QM_WHOLE, b_zero_point, type) ||
        !qm_require_divisor(&check, "out_scale", QM_WHOLE, (float)out_scale) ||
        !qm_require_zero_point(&check, "out_zero_point", QM_WHOLE, out_zero_point, type) ||
        !qm_require_range(&check, "out_quant_min and out_quant_max", out_quant_min, out_quant_max,
                          type))
        return QM_ERR_ARGUMENT;

    const float factors[] = {(float)a_scale, (float)b_scale, 1 / (float)out_scale};
    const int32_t zero_points[] = {(int32_t)a_zero_point, (int32_t)b_zero_point,
                                   (int32_t)out_zero_point};
    qm_coding codings[3];
    for (size_t i = 0; i < 3; i++)
        codings[i] = (qm_coding){type,
                                 false,
                                 &factors[i],
                                 &zero_points[i],
                                 (int32_t)out_quant_min,
                                 (int32_t)out_quant_max};
    qm_add_codes_for(qm_isa_best())(qm_elements_in(out), a->data, b->data, out->data, codings);
    return QM_OK;
}
#endif
