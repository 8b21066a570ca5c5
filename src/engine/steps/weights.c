#include "engine/steps/weights.h"

static size_t weight_input(const qm_call *call)
{
    return qm_product_of(call).integer ? QM_SECOND_AT : 1;
}

bool qm_weights_fit(const qm_call *call, size_t channels)
{
    const qm_product product = qm_product_of(call);
    const qm_tensor *bias = product.bias;
    if (bias &&
        (qm_tensor_count(bias) != channels ||
         (bias->shape.rank > 0 && bias->shape.dims[bias->shape.rank - 1] != (int64_t)channels)))
        return false;
    if (!qm_settings_are_constant(call->node, weight_input(call)))
        return false;
    if (!product.integer)
        return call->in[0]->dtype == QM_FLOAT32 && qm_attr_float(call->node, "alpha", 1) == 1 &&
               qm_attr_float(call->node, "beta", 1) == 1;
    return call->in[0]->dtype == QM_UINT8 && qm_is_fast_type(call->out[0].dtype) &&
           call->in[QM_SECOND_AT + 1]->dtype == QM_FLOAT32;
}

bool qm_weights_are_constant(const qm_call *call)
{
    return qm_value_constant(qm_node_input(call->node, weight_input(call))) != NULL;
}

static int32_t packed_zero_point(const qm_call *call, size_t channel)
{
    const int32_t shift = call->in[QM_SECOND_AT]->dtype == QM_UINT8 ? 128 : 0;
    return qm_call_affine(call, QM_SECOND_AT + 1, channel).zero_point - shift;
}

bool qm_weights_have_zero_points(const qm_call *call)
{
    if (!qm_product_of(call).integer)
        return false;
    const qm_tensor *zero_points = call->in[QM_SECOND_AT + 2];
    for (size_t c = 0; c < (zero_points ? qm_tensor_count(zero_points) : 1); c++)
        if (packed_zero_point(call, c) != 0)
            return true;
    return false;
}

qm_status qm_weights_read(qm_plan *plan, const qm_group *group, size_t channels, qm_weights *out)
{
    const qm_call *call = group->call;
    const qm_product product = qm_product_of(call);
    *out = (qm_weights){.filters = {.integer = product.integer,
                                    .is_unsigned = product.weight->dtype == QM_UINT8,
                                    .weights = product.weight->data,
                                    .bias = product.bias ? product.bias->data : NULL},
                        .bounds = group->bounds,
                        .in_size = qm_dtype_size(call->in[0]->dtype),
                        .out_size = qm_dtype_size(call->out[0].dtype)};
    if (!product.integer)
        return QM_OK;
    out->filters.input_zero_point = qm_call_affine(call, QM_FIRST_AT + 1, 0).zero_point;
    if (qm_weights_have_zero_points(call)) {
        int32_t *zero_points = QM_NEW(&plan->arena, int32_t, channels + QM_CHANNEL_PADDING);
        if (!zero_points)
            return QM_NOMEM(call->err);
        for (size_t c = 0; c < channels; c++)
            zero_points[c] = packed_zero_point(call, c);
        out->zero_points = zero_points;
    }
    return qm_product_requant(call, channels, &plan->arena, &out->requant);
}

qm_status qm_weights_cache(qm_plan *plan, void **entry, size_t bytes, void **out, bool *fresh)
{
    *fresh = !*entry;
    if (*fresh)
        *entry = qm_weight_pool_take(plan->pool, bytes);
    *out = *entry;
    return *entry ? QM_OK : QM_NOMEM(plan->runtime.err);
}
