#include "ops/codes.h"

qm_status qm_require_8_bits(const qm_call *call, qm_dtype dtype)
{
    if (dtype != QM_UINT8 && dtype != QM_INT8)
        return QM_UNSUPPORTED(call, "codes must be int8 or uint8, not %s", qm_dtype_name(dtype));
    return QM_OK;
}

static qm_status require_parameters(const qm_call *call, size_t scale_at, qm_dtype dtype,
                                    size_t channels)
{
    QM_TRY(qm_require_8_bits(call, dtype));
    QM_REQUIRE(call, call->in[scale_at] && qm_dtype_is_float(call->in[scale_at]->dtype),
               "input %zu must be a float scale", scale_at);
    QM_TRY(qm_require_type(call, scale_at + 1, dtype));
    for (size_t i = scale_at; i <= scale_at + 1; i++)
        if (call->in[i] && qm_tensor_count(call->in[i]) != 1)
            QM_TRY(qm_require_count(call, i, channels));
    return QM_OK;
}

qm_status qm_require_codes(const qm_call *call, size_t at, size_t channels)
{
    QM_REQUIRE(call, call->in[at], "input %zu is missing", at);
    return require_parameters(call, at + 1, call->in[at]->dtype, channels);
}

qm_status qm_require_output_codes(const qm_call *call, size_t scale_at)
{
    return require_parameters(call, scale_at, call->out[0].dtype, 1);
}

qm_dtype qm_type_of_input_7(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, 7)->tensor.dtype;
}

qm_dtype qm_type_of_input_8(const qm_node *node, size_t output)
{
    (void)output;
    const qm_value *zero_point = qm_node_input(node, 8);
    return zero_point ? zero_point->tensor.dtype : QM_FLOAT32;
}

static double of_channel(const qm_tensor *tensor, size_t channel)
{
    return tensor ? qm_tensor_double(tensor, qm_tensor_count(tensor) == 1 ? 0 : channel) : 0;
}

qm_affine qm_call_affine(const qm_call *call, size_t scale_at, size_t channel)
{
    return (qm_affine){(float)of_channel(call->in[scale_at], channel),
                       (int32_t)of_channel(call->in[scale_at + 1], channel)};
}

qm_format qm_call_output_format(const qm_call *call)
{
    qm_format format = qm_format_of(call->out[0].dtype);
    format.min =
        qm_clamp(qm_attr_int(call->node, "lowest_code", INT32_MIN), format.min, format.max);
    format.max =
        qm_clamp(qm_attr_int(call->node, "highest_code", INT32_MAX), format.min, format.max);
    return format;
}

qm_status qm_call_requant(const qm_call *call, qm_ratio ratio, size_t scale_at, size_t channels,
                          qm_arena *arena, qm_requant *out)
{
    const bool to_codes = call->in[scale_at] != NULL;
    const qm_affine output = to_codes ? qm_call_affine(call, scale_at, 0) : (qm_affine){1, 0};
    const qm_format format = qm_call_output_format(call);
    *out = (qm_requant){.zero_point = output.zero_point, .min = format.min, .max = format.max};
    ratio.output = output.scale;
    QM_TRY(qm_requant_prepare(out, &call->node->placement.arithmetic, &ratio, channels, arena,
                              call->err));
    if (!to_codes)
        out->kind = QM_REQUANT_NONE;
    return QM_OK;
}

qm_product qm_product_of(const qm_call *call)
{
    const qm_tensor *const *in = call->in;
    if (qm_node_is(call->node, "QLinearConv"))
        return (qm_product){in[QM_SECOND_AT], in[8], true, 6};
    if (qm_node_is(call->node, "QLinearMatMul"))
        return (qm_product){in[QM_SECOND_AT], NULL, true, 6};
    if (qm_node_is(call->node, "com.microsoft.QGemm") || qm_node_is(call->node, "qmill.QConv") ||
        qm_node_is(call->node, "qmill.QConvTranspose"))
        return (qm_product){in[QM_SECOND_AT], in[6], true, 7};
    return (qm_product){in[1], call->node->input_count > 2 ? in[2] : NULL, false, 0};
}

qm_status qm_require_product(const qm_call *call, const qm_product *product, size_t channels)
{
    if (!product->integer)
        return qm_require_floats(call, call->node->input_count);
    QM_TRY(qm_require_codes(call, QM_FIRST_AT, 1));
    QM_TRY(qm_require_codes(call, QM_SECOND_AT, channels));
    QM_REQUIRE(call, !product->bias || product->bias->dtype == QM_INT32, "the bias must be int32");
    if (call->in[product->output_scale_at] || call->out[0].dtype != QM_FLOAT32)
        return qm_require_output_codes(call, product->output_scale_at);
    return QM_OK;
}

qm_status qm_product_requant(const qm_call *call, size_t channels, qm_arena *arena, qm_requant *out)
{
    const qm_tensor *scales = call->in[QM_SECOND_AT + 1];
    const float input = qm_call_affine(call, QM_FIRST_AT + 1, 0).scale;
    const qm_ratio ratio = {.input = input * qm_attr_float(call->node, "alpha", 1),
                            .weight = scales->data,
                            .weight_count = qm_tensor_count(scales)};
    return qm_call_requant(call, ratio, qm_product_of(call).output_scale_at, channels, arena, out);
}

const float *qm_product_operand(const qm_call *call, size_t at, size_t run, size_t channels)
{
    const qm_tensor *operand = call->in[at];
    if (operand->dtype == QM_FLOAT32)
        return operand->data;
    const size_t count = qm_tensor_count(operand);
    float *numbers = QM_NEW(call->scratch, float, count);
    for (size_t start = 0; numbers && start < count; start += run) {
        const int32_t zero_point = qm_call_affine(call, at + 1, start / run % channels).zero_point;
        for (size_t i = start; i < start + run; i++)
            numbers[i] = (float)(qm_tensor_int(operand, i) - zero_point);
    }
    return numbers;
}

double qm_dot(const float *a, const float *b, size_t b_stride, size_t count)
{
    enum { WAYS = 4 }; /* independent sums keep the adder busy */
    double sums[WAYS] = {0};
    size_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            sums[way] += (double)a[i + way] * b[(i + way) * b_stride];
    for (; i < count; i++)
        sums[0] += (double)a[i] * b[i * b_stride];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void qm_store_sum(const qm_call *call, size_t index, double sum, const qm_requant *requant,
                  size_t channel)
{
    const qm_tensor *y = call->out;
    if (!requant) {
        ((float *)y->data)[index] = (float)sum;
        return;
    }
    /* A device's accumulator wraps at 32 bits. */
    const int32_t wrapped = (int32_t)(uint32_t)(int64_t)sum;
    if (requant->kind == QM_REQUANT_NONE)
        ((float *)y->data)[index] = (float)wrapped * requant->scale[channel];
    else
        qm_store_int(y->dtype, y->data, index, qm_requantize(wrapped, requant, channel));
}
