#include "ops/dynamic.h"

#include "ops/codes.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"

qm_bounds qm_dynamic_range(const float *x, size_t count)
{
    qm_bounds range = {0, 0};
    for (size_t i = 0; i < count; i++)
        range = (qm_bounds){QM_MIN(x[i], range.min), QM_MAX(x[i], range.max)};
    return range;
}

/* ONNX defines this in float32, where qm_affine_for_range() would differ in the last bit. */
qm_affine qm_dynamic_affine(qm_bounds range, bool per_token)
{
    const float reach = QM_MAX(-range.min, range.max);
    if (per_token)
        return (qm_affine){QM_MAX(reach, QM_TOKEN_LEAST_RANGE) / QM_TOKEN_STEPS,
                           QM_TOKEN_ZERO_POINT};
    const float scale = reach == 0 ? 1 : (range.max - range.min) / UINT8_MAX;
    return (qm_affine){scale, qm_clamp(qm_round_even(-range.min / scale), 0, UINT8_MAX)};
}

void qm_dynamic_product(const qm_coded_matrix *w, const float *x, qm_affine map, float *codes,
                        float *y)
{
    const qm_format format = qm_format_of(QM_UINT8);
    const bool is_signed = w->codes->dtype == QM_INT8;
    for (size_t k = 0; k < w->depth; k++)
        codes[k] = (float)(qm_encode(x[k], map, &format) - map.zero_point);
    for (size_t n = 0; n < w->columns; n++) {
        const uint8_t *code = (const uint8_t *)w->codes->data + w->first + n * w->column_stride;
        const int64_t zero_point = (int64_t)qm_matrix_parameter(w, w->zero_points, n);
        int64_t sum = 0;
        for (size_t k = 0; k < w->depth; k++) {
            const uint8_t byte = code[k * w->depth_stride];
            sum += (int64_t)codes[k] * ((is_signed ? (int8_t)byte : byte) - zero_point);
        }
        y[n] = (float)sum * (float)qm_matrix_parameter(w, w->scales, n) * map.scale;
    }
}

qm_status qm_linear_shape(const qm_call *call, size_t depth, size_t columns)
{
    const size_t bias_input = qm_linear_bias_input(call->node);
    const qm_tensor *x = call->in[0];
    QM_TRY(qm_require_any_float(call, 0));
    QM_REQUIRE(call, x->shape.rank > 0 && qm_dim(x, -1) == depth,
               "shape %s cannot be multiplied by a matrix of %zu rows", QM_SHAPE_OF(x), depth);
    QM_TRY(qm_require_type(call, bias_input, x->dtype));
    QM_TRY(qm_require_dims(call, bias_input, QM_DIMS(columns)));
    call->out[0].shape = x->shape;
    call->out[0].shape.dims[x->shape.rank - 1] = (int64_t)columns;
    return QM_OK;
}

static qm_status dynamic_shape(const qm_call *call)
{
    const qm_tensor *w = call->in[QM_DYNAMIC_WEIGHT];
    const size_t scales = qm_tensor_count(call->in[QM_DYNAMIC_SCALE]);
    QM_TRY(qm_require_rank_between(call, QM_DYNAMIC_WEIGHT, 2, 2));
    QM_TRY(qm_require_8_bits(call, w->dtype));
    QM_TRY(qm_require_type(call, 0, QM_FLOAT32));
    QM_TRY(qm_require_type(call, QM_DYNAMIC_SCALE, QM_FLOAT32));
    QM_TRY(qm_require_count(call, QM_DYNAMIC_SCALE, scales == 1 ? 1 : qm_dim(w, 1)));
    QM_TRY(qm_require_type(call, QM_DYNAMIC_ZERO_POINT, w->dtype));
    QM_TRY(qm_require_count(call, QM_DYNAMIC_ZERO_POINT, scales));
    return qm_linear_shape(call, qm_dim(w, 0), qm_dim(w, 1));
}

qm_coded_matrix qm_dynamic_weights(const qm_call *call)
{
    const qm_tensor *w = call->in[QM_DYNAMIC_WEIGHT], *scales = call->in[QM_DYNAMIC_SCALE];
    return (qm_coded_matrix){w,
                             scales,
                             call->in[QM_DYNAMIC_ZERO_POINT],
                             .depth = qm_dim(w, 0),
                             .columns = qm_dim(w, 1),
                             .depth_stride = qm_dim(w, 1),
                             .column_stride = 1,
                             .channels_per_scale = qm_dim(w, 1) / qm_tensor_count(scales)};
}

static qm_status dynamic_matmul(const qm_call *call)
{
    const qm_coded_matrix w = qm_dynamic_weights(call);
    const bool per_token = qm_attr_int(call->node, "per_token", 0) != 0;
    const float *x = qm_floats_in(call, 0), *bias = qm_floats_in(call, QM_DYNAMIC_BIAS);
    float *codes = QM_NEW(call->scratch, float, w.depth), *y = qm_floats_out(call, 0);
    if (!codes)
        return QM_NOMEM(call->err);
    const qm_bounds whole = qm_dynamic_range(x, qm_tensor_count(call->in[0]));
    for (size_t row = 0; row < qm_tensor_count(call->out) / w.columns; row++) {
        const float *token = x + row * w.depth;
        const qm_bounds range = per_token ? qm_dynamic_range(token, w.depth) : whole;
        qm_dynamic_product(&w, token, qm_dynamic_affine(range, per_token), codes,
                           y + row * w.columns);
        if (bias)
            qm_add_scaled(y + row * w.columns, bias, 1, w.columns);
    }
    return QM_OK;
}

const qm_op qm_dynamic_ops[] = {
    QM_OP_IN("com.microsoft", DynamicQuantizeMatMul, 3, 5, dynamic_shape, dynamic_matmul,
             .rank = qm_rank_of_input),
    {0},
};
