/* Between floats and codes. */
#include "ops/codes.h"
#include "ops/families.h"

/* Element i has the parameters of channel i / run % channels. */
typedef struct {
    size_t run, channels;
} layout;

static qm_status find_layout(const qm_call *call, layout *out)
{
    const qm_tensor *x = call->in[0];
    if (qm_attr_int(call->node, "block_size", 0))
        return QM_UNSUPPORTED(call, "blocked quantization is not supported");
    *out = (layout){qm_tensor_count(x), 1};
    if (qm_tensor_count(call->in[1]) != 1) {
        int axis;
        QM_TRY(qm_resolve_axis(call, qm_attr_int(call->node, "axis", 1), x->shape.rank, &axis));
        *out = (layout){qm_shape_span(&x->shape, axis + 1, x->shape.rank),
                        (size_t)x->shape.dims[axis]};
    }
    QM_TRY(qm_require_count(call, 1, out->channels));
    return qm_require_count(call, 2, out->channels);
}

static qm_status conversion_shape(const qm_call *call, qm_dtype numbers, qm_dtype codes,
                                  size_t widest)
{
    if (!qm_dtype_is_float(numbers) || qm_dtype_is_float(codes) || qm_dtype_size(codes) > widest ||
        codes == QM_BOOL || codes == QM_UINT32)
        return QM_UNSUPPORTED(call, "%s as codes of %s is not supported", qm_dtype_name(codes),
                              qm_dtype_name(numbers));
    layout unused;
    QM_TRY(find_layout(call, &unused));
    QM_TRY(qm_require_type(call, 2, codes));
    return qm_shape_of_input(call);
}

static qm_status quantize_shape(const qm_call *call)
{
    return conversion_shape(call, call->in[0]->dtype, call->out[0].dtype, 2);
}

static qm_status dequantize_shape(const qm_call *call)
{
    return conversion_shape(call, call->out[0].dtype, call->in[0]->dtype, 4);
}

static qm_status quantize(const qm_call *call)
{
    layout l;
    QM_TRY(find_layout(call, &l));
    const float *x = call->in[0]->data;
    const qm_tensor *y = call->out;
    const qm_format format = qm_format_of(y->dtype);
    for (size_t start = 0, count = qm_tensor_count(y); start < count; start += l.run) {
        const qm_affine affine = qm_call_affine(call, 1, start / l.run % l.channels);
        for (size_t i = start; i < start + l.run; i++)
            qm_store_int(y->dtype, y->data, i, qm_encode(x[i], affine, &format));
    }
    return QM_OK;
}

static qm_status dequantize(const qm_call *call)
{
    layout l;
    QM_TRY(find_layout(call, &l));
    float *y = call->out[0].data;
    for (size_t start = 0, count = qm_tensor_count(call->out); start < count; start += l.run) {
        const qm_affine affine = qm_call_affine(call, 1, start / l.run % l.channels);
        for (size_t i = start; i < start + l.run; i++)
            y[i] = qm_decode((int32_t)qm_tensor_int(call->in[0], i), affine);
    }
    return QM_OK;
}

static qm_dtype quantize_type(const qm_node *node, size_t output)
{
    (void)output;
    const qm_value *zero_point = qm_node_input(node, 2);
    const qm_dtype stated = (qm_dtype)qm_attr_int(node, "output_dtype", QM_UNDEFINED);
    return zero_point ? zero_point->tensor.dtype : stated ? stated : QM_UINT8;
}

static qm_dtype dequantize_type(const qm_node *node, size_t output)
{
    (void)output;
    const qm_dtype stated = (qm_dtype)qm_attr_int(node, "output_dtype", QM_UNDEFINED);
    return stated ? stated : qm_node_input(node, 1)->tensor.dtype;
}

const qm_op qm_quantize_ops[] = {
    {"QuantizeLinear", 2, 3, quantize_shape, quantize, .index_inputs = QM_INPUT(1) | QM_INPUT(2),
     .in_float32 = true, .type = quantize_type, .rank = qm_rank_of_input},
    {"DequantizeLinear", 2, 3, dequantize_shape, dequantize,
     .index_inputs = QM_INPUT(1) | QM_INPUT(2), .in_float32 = true, .type = dequantize_type,
     .rank = qm_rank_of_input},
    {0},
};
