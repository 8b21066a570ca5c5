/* Between floats and codes. Codes that are small floats reach `run` as float32, like all floats. */
#include <math.h>

#include "ops/dynamic.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/formulas.h"
#include "ops/lists.h"

/* Per tensor, one channel holds everything. */
typedef struct {
    qm_around around;
    size_t block_size; /* 0 unless blocked */
} layout;

/* Neighbouring elements that have the same scale and zero point. */
typedef struct {
    size_t first, end, parameter;
} stretch;

static qm_status find_layout(const qm_call *call, layout *out)
{
    const qm_tensor *x = call->in[0];
    const int64_t block_size = qm_attr_int(call->node, "block_size", 0);
    QM_REQUIRE(call, block_size >= 0, "'block_size' is negative");
    QM_TRY(qm_require_count(call, 2, qm_tensor_count(call->in[1])));
    *out = (layout){{1, 1, qm_tensor_count(x)}, 0};
    if (qm_tensor_count(call->in[1]) == 1)
        return QM_OK;
    int axis;
    QM_TRY(qm_call_axis(call, 1, &axis));
    *out = (layout){qm_around_axis(x, axis), qm_to_size(block_size)};
    if (block_size == 0)
        return qm_require_count(call, 1, out->around.size);
    qm_shape blocks = x->shape;
    blocks.dims[axis] = (int64_t)qm_divide_up(out->around.size, out->block_size);
    return qm_require_dims(call, 1, blocks);
}

/* The stretch that starts at element `first`. */
static stretch stretch_at(const layout *l, size_t first)
{
    const size_t inner = l->around.inner, size = l->around.size;
    const size_t row = first / inner, channel = row % size;
    if (l->block_size == 0)
        return (stretch){first, first + inner, channel};
    const size_t block = row / size * qm_divide_up(size, l->block_size) + channel / l->block_size;
    const size_t length = inner == 1 ? QM_MIN(l->block_size, size - channel) : 1;
    return (stretch){first, first + length, block * inner + first % inner};
}

typedef void convert_fn(const qm_call *call, stretch part, float scale, float zero_point);

static qm_status convert_stretches(const qm_call *call, convert_fn *convert)
{
    layout l;
    QM_TRY(find_layout(call, &l));
    for (size_t first = 0, count = qm_tensor_count(call->out); first < count;) {
        const stretch part = stretch_at(&l, first);
        convert(call, part, (float)qm_tensor_double(call->in[1], part.parameter),
                call->in[2] ? (float)qm_tensor_double(call->in[2], part.parameter) : 0);
        first = part.end;
    }
    return QM_OK;
}

static qm_status conversion_shape(const qm_call *call, qm_dtype numbers, qm_dtype codes,
                                  size_t widest)
{
    const size_t bits = qm_dtype_bits(codes);
    if (!qm_dtype_is_float(numbers) || bits > (qm_dtype_is_float(codes) ? 8 : widest) ||
        codes == QM_BOOL)
        return QM_UNSUPPORTED(call, "%s as codes of %s is not supported", qm_dtype_name(codes),
                              qm_dtype_name(numbers));
    layout unused;
    QM_TRY(find_layout(call, &unused));
    QM_TRY(qm_require_type(call, 2, codes));
    return qm_shape_of_input(call);
}

static qm_status quantize_shape(const qm_call *call)
{
    return conversion_shape(call, call->in[0]->dtype, call->out[0].dtype, 16);
}

static qm_status dequantize_shape(const qm_call *call)
{
    return conversion_shape(call, call->out[0].dtype, call->in[0]->dtype, 32);
}

static float round_to(qm_dtype precision, float value)
{
    double stored;
    qm_store_double(precision, &stored, 0, value);
    return (float)qm_load_double(precision, &stored, 0);
}

static float divide_in(qm_dtype precision, float x, float scale)
{
    return round_to(precision, round_to(precision, x) / round_to(precision, scale));
}

/* Division is in float32, as in ONNX Runtime, unless the node asks for less. */
static qm_dtype division_type(const qm_node *node)
{
    const qm_dtype stated = qm_attr_dtype(node, "precision", QM_FLOAT32);
    return qm_dtype_is_float(stated) ? stated : QM_FLOAT32;
}

/* What qm_encode() gives, in a loop that vectorizes. Clamping before rounding changes nothing. */
static void encode_bytes(uint8_t *restrict y, const float *restrict x, size_t count,
                         qm_affine affine, qm_dtype dtype)
{
    const float low = (float)(qm_dtype_min(dtype) - affine.zero_point), high = low + UINT8_MAX;
    const float no_fraction_bits = 0x1.8p23F;
    for (size_t i = 0; i < count; i++) {
        const float steps = x[i] / affine.scale;
        const float clamped =
            qm_pick_float(steps > high, high, qm_pick_float(steps > low, steps, low));
        y[i] = (uint8_t)(qm_bits_of(clamped + no_fraction_bits) + (uint32_t)affine.zero_point);
    }
}

static void to_bytes(const qm_call *call, stretch part, float scale, float zero_point)
{
    encode_bytes((uint8_t *)call->out[0].data + part.first, qm_floats_in(call, 0) + part.first,
                 part.end - part.first, (qm_affine){scale, (int32_t)zero_point},
                 call->out[0].dtype);
}

static void to_integers(const qm_call *call, stretch part, float scale, float zero_point)
{
    const float *x = call->in[0]->data;
    const qm_tensor *y = call->out;
    const qm_dtype precision = division_type(call->node);
    const qm_format format = qm_format_of(y->dtype);
    const qm_arithmetic *arithmetic = &call->node->placement.arithmetic;
    for (size_t i = part.first; i < part.end; i++) {
        const float steps = precision == QM_FLOAT32 ? qm_divide_by(x[i], scale, arithmetic)
                                                    : divide_in(precision, x[i], scale);
        qm_store_int(y->dtype, y->data, i,
                     qm_clamp(qm_round(steps, arithmetic->rounding) + (int32_t)zero_point,
                              format.min, format.max));
    }
}

static void to_small_floats(const qm_call *call, stretch part, float scale, float zero_point)
{
    const qm_node *node = call->node;
    const float *x = call->in[0]->data;
    float *y = call->out[0].data;
    const qm_dtype precision = division_type(node), codes = node->outputs[0]->tensor.dtype;
    const float limit =
        qm_attr_int(node, "saturate", 1) ? (float)qm_dtype_largest(codes) : INFINITY;
    for (size_t i = part.first; i < part.end; i++) {
        const float steps = divide_in(precision, x[i], scale) + zero_point;
        y[i] = fabsf(steps) > limit ? copysignf(limit, steps) : steps;
    }
}

static qm_status quantize(const qm_call *call)
{
    const qm_dtype codes = call->out[0].dtype;
    if (qm_dtype_is_float(codes))
        return convert_stretches(call, to_small_floats);
    const bool usual = qm_dtype_bits(codes) == 8 && division_type(call->node) == QM_FLOAT32 &&
                       qm_encodes_as_onnx(&call->node->placement.arithmetic);
    return convert_stretches(call, usual ? to_bytes : to_integers);
}

static void to_numbers(const qm_call *call, stretch part, float scale, float zero_point)
{
    const qm_tensor *x = call->in[0];
    float *y = call->out[0].data;
    qm_convert(QM_FLOAT32, y + part.first, x->dtype,
               (const char *)x->data + part.first * qm_dtype_size(x->dtype), part.end - part.first);
    for (size_t i = part.first; i < part.end; i++)
        y[i] = (y[i] - zero_point) * scale;
}

static qm_status dequantize(const qm_call *call)
{
    return convert_stretches(call, to_numbers);
}

static qm_dtype quantize_type(const qm_node *node, size_t output)
{
    (void)output;
    const qm_value *zero_point = qm_node_input(node, 2);
    return zero_point ? zero_point->tensor.dtype : qm_attr_dtype(node, "output_dtype", QM_UINT8);
}

static qm_dtype dequantize_type(const qm_node *node, size_t output)
{
    return qm_attr_dtype(node, "output_dtype", qm_type_of_input_1(node, output));
}

static qm_status dynamic_shape(const qm_call *call)
{
    QM_TRY(qm_require_type(call, 0, QM_FLOAT32));
    call->out[1].shape = call->out[2].shape = (qm_shape){0};
    return qm_shape_of_input(call);
}

static qm_status dynamic_quantize(const qm_call *call)
{
    const float *x = call->in[0]->data;
    const size_t count = qm_tensor_count(call->in[0]);
    const qm_affine affine = qm_dynamic_affine(qm_dynamic_range(x, count), false);
    const qm_tensor *y = &call->out[0], *scale = &call->out[1], *zero_point = &call->out[2];
    if (y->dtype != QM_UNDEFINED)
        encode_bytes(y->data, x, count, affine, QM_UINT8);
    if (scale->dtype != QM_UNDEFINED)
        *(float *)scale->data = affine.scale;
    if (zero_point->dtype != QM_UNDEFINED)
        *(uint8_t *)zero_point->data = (uint8_t)affine.zero_point;
    return QM_OK;
}

static qm_dtype dynamic_type(const qm_node *node, size_t output)
{
    (void)node;
    return output == 1 ? QM_FLOAT32 : QM_UINT8;
}

const qm_op qm_quantize_ops[] = {
    QM_OP(QuantizeLinear, 2, 3, quantize_shape, quantize, .index_inputs = QM_INPUT(1) | QM_INPUT(2),
          .in_float32 = true, .type = quantize_type, .rank = qm_rank_of_input),
    QM_OP(DequantizeLinear, 2, 3, dequantize_shape, dequantize,
          .index_inputs = QM_INPUT(1) | QM_INPUT(2), .in_float32 = true, .type = dequantize_type,
          .rank = qm_rank_of_input),
    QM_OP(DynamicQuantizeLinear, 1, 1, dynamic_shape, dynamic_quantize, .optional_outputs = 2,
          .type = dynamic_type, .rank = qm_rank_of_input),
    {0},
};
