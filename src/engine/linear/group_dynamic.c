/* Joins the quantizing of activations at run time with the product that reads them. */
#include "engine/linear/group.h"
#include "ops/layer.h"
#include "ops/recurrent.h"
#include "passes/transposed.h"

static bool is_scalar(const qm_value *value, qm_dtype dtype, double number)
{
    const qm_tensor *tensor = qm_value_constant(value);
    return tensor && tensor->dtype == dtype && tensor->shape.rank == 0 &&
           qm_tensor_double(tensor, 0) == number;
}

/* The floats whose codes, scale and zero point these are, if a DynamicQuantizeLinear made them. */
static qm_value *tensor_behind(const qm_value *codes, const qm_value *scale,
                               const qm_value *zero_point)
{
    const qm_node *node = codes->producer;
    const bool made = qm_node_is(node, "DynamicQuantizeLinear") && node->output_count == 3 &&
                      node->outputs[0] == codes && node->outputs[1] == scale && zero_point &&
                      node->outputs[2] == zero_point;
    return made ? qm_node_input(node, 0) : NULL;
}

static bool keeps_last_axis_as_one(const qm_node *reduction)
{
    const qm_tensor *input = qm_value_constant(qm_node_input(reduction, 1));
    const qm_ints attr = qm_attr_ints(reduction, "axes");
    return qm_attr_int(reduction, "keepdims", 1) != 0 &&
           (input ? qm_tensor_count(input) == 1 && qm_tensor_int(input, 0) == -1
                  : attr.count == 1 && attr.items[0] == -1);
}

/* The same, if each token was quantized as qm_dynamic_affine() does it. */
static qm_value *tokens_behind(const qm_value *codes, const qm_value *scale,
                               const qm_value *zero_point)
{
    enum { X = 2, SCALE, REDUCTION = 5, SIZED = 7, LEAST, STEPS, UNIT, ZERO_POINT };
    static const char text[] =
        "QuantizeLinear(Div(*, &Div(Max(ReduceMax(Abs(*)), const), const)), const, const)";
    qm_pattern pattern;
    qm_match m;
    const bool made = codes->producer && qm_pattern_parse(text, &pattern, NULL) == QM_OK &&
                      qm_pattern_match(&pattern, codes->producer, &m) && m.values[SCALE] == scale &&
                      m.values[SIZED] == m.values[X] && m.nodes[SCALE + 1]->input_count == 2 &&
                      keeps_last_axis_as_one(m.nodes[REDUCTION]) &&
                      is_scalar(m.values[LEAST], QM_FLOAT32, QM_TOKEN_LEAST_RANGE) &&
                      is_scalar(m.values[STEPS], QM_FLOAT32, QM_TOKEN_STEPS) &&
                      is_scalar(m.values[UNIT], QM_FLOAT32, 1) &&
                      is_scalar(m.values[ZERO_POINT], QM_UINT8, QM_TOKEN_ZERO_POINT) &&
                      is_scalar(zero_point, QM_UINT8, QM_TOKEN_ZERO_POINT);
    return made ? m.values[X] : NULL;
}

/* Whether the nodes from a MatMulInteger to `last` became one. `x` may be NULL. */
static bool join(qm_node *product, qm_node *last, qm_value *x, qm_value *weight_scale,
                 bool per_token)
{
    qm_value *weights = qm_node_input(product, 1), *zero_points = qm_node_input(product, 3);
    const qm_tensor *w = &weights->tensor, *scales = &weight_scale->tensor;
    const size_t count = qm_tensor_count(scales);
    if (!x || w->shape.rank != 2 || scales->dtype != QM_FLOAT32 || scales->shape.rank > 1 ||
        (count != 1 && count != (size_t)w->shape.dims[1]) ||
        (zero_points &&
         (!qm_value_constant(zero_points) || qm_tensor_count(&zero_points->tensor) != count)))
        return false;
    qm_replace_group(product, last, "com.microsoft.DynamicQuantizeMatMul",
                     QM_INPUTS(x, weights, weight_scale, zero_points));
    qm_attr_set_int(product, "per_token", per_token);
    return true;
}

static bool group_by_tensor(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    enum { PRODUCT = 2, CODES, INPUT_SCALE = 6, WEIGHT_SCALE };
    qm_node *product = match->nodes[PRODUCT];
    qm_value *x =
        tensor_behind(match->values[CODES], match->values[INPUT_SCALE], qm_node_input(product, 2));
    return join(product, match->nodes[0], x, match->values[WEIGHT_SCALE], false);
}

static bool group_by_token(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    enum { PRODUCT = 3, CODES, WEIGHT_SCALE = 6, INPUT_SCALE };
    qm_node *product = match->nodes[PRODUCT];
    qm_value *x =
        tokens_behind(match->values[CODES], match->values[INPUT_SCALE], qm_node_input(product, 2));
    return join(product, match->nodes[0], x, match->values[WEIGHT_SCALE], true);
}

/* The terms of Reshape(DequantizeLinear(codes, scales), shape). */
enum { DECODER = 1, WEIGHT_CODES, WEIGHT_SCALES, WEIGHT_SHAPE, WEIGHT_TERMS };

/* The shape of the codes as the operators on codes take them; of rank 0 if they cannot. */
static qm_shape coded_shape(const qm_match *match, size_t first)
{
    const qm_tensor *codes = &match->values[first + WEIGHT_CODES]->tensor,
                    *shape = &match->values[first + WEIGHT_SHAPE]->tensor;
    const qm_node *decoder = match->nodes[first + DECODER];
    if (codes->dtype != QM_INT8 || codes->shape.rank != 2 || qm_tensor_count(shape) != 3 ||
        !qm_converts_by_channel(decoder, 0, (size_t)codes->shape.dims[0]) ||
        qm_tensor_count(&match->values[first + WEIGHT_SCALES]->tensor) !=
            (size_t)codes->shape.dims[0])
        return (qm_shape){0};
    const int64_t directions = qm_tensor_int(shape, 0), *dims = codes->shape.dims;
    const bool fits = directions > 0 && dims[0] % directions == 0 &&
                      dims[0] / directions == qm_tensor_int(shape, 1) &&
                      dims[1] == qm_tensor_int(shape, 2);
    return fits ? (qm_shape){3, {directions, dims[1], dims[0] / directions}} : (qm_shape){0};
}

/* ONNX cannot say that a recurrent layer quantizes its activations, so its placement does. */
static bool group_recurrence(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    enum { W = 2, R = W + WEIGHT_TERMS };
    qm_node *node = match->nodes[0];
    const qm_shape w = coded_shape(match, W), r = coded_shape(match, R);
    if (node->placement.mode != QM_MODE_DYNAMIC || !w.rank || !r.rank)
        return false;
    node->op = qm_node_is(node, "LSTM")  ? "com.microsoft.DynamicQuantizeLSTM"
               : qm_node_is(node, "GRU") ? "qmill.DynamicGRU"
                                         : "qmill.DynamicRNN";
    qm_node_set_input(node, QM_RNN_W, qm_add_transposed_codes(match->values[W + WEIGHT_CODES], w));
    qm_node_set_input(node, QM_RNN_R, qm_add_transposed_codes(match->values[R + WEIGHT_CODES], r));
    qm_node_set_input(node, QM_RNN_W_SCALE, match->values[W + WEIGHT_SCALES]);
    qm_node_set_input(node, QM_RNN_W_ZERO_POINT, qm_node_input(match->nodes[W + DECODER], 2));
    qm_node_set_input(node, QM_RNN_R_SCALE, match->values[R + WEIGHT_SCALES]);
    qm_node_set_input(node, QM_RNN_R_ZERO_POINT, qm_node_input(match->nodes[R + DECODER], 2));
    return true;
}

qm_status qm_group_dynamic(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"Mul(Cast(MatMulInteger(*, const)), Mul(*, const))", group_by_tensor},
        {"Mul(Mul(Cast(MatMulInteger(*, const)), const), *)", group_by_token},
        {"LSTM|GRU|RNN(*, &Reshape(DequantizeLinear(const, const), const),"
         " &Reshape(DequantizeLinear(const, const), const))",
         group_recurrence},
    };
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
