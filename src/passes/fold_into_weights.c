/* What follows a layer as y * factor[c] + shift[c] becomes part of its weights and its bias. */
#include <math.h>

#include "graph/rewrite.h"
#include "ops/layer.h"
#include "passes/passes.h"

typedef struct {
    double factor, shift;
} affine;

/* What `node` does to channel c. */
typedef affine affine_fn(const qm_node *node, size_t c);

static double element(const qm_value *value, size_t c)
{
    return qm_tensor_double(&value->tensor, qm_tensor_count(&value->tensor) == 1 ? 0 : c);
}

static bool is_float32(const qm_value *value)
{
    return qm_value_constant(value) && value->tensor.dtype == QM_FLOAT32;
}

/* Weights that were trained with fake quantization keep their codes; their scales take the factor.
 */
static bool is_dequantized(const qm_layer *layer)
{
    const qm_node *decoder = layer->weight->producer;
    if (!qm_node_is(decoder, "DequantizeLinear") || !qm_value_sole_reader(layer->weight) ||
        layer->groups_share_scales)
        return false;
    const qm_tensor *codes = qm_value_constant(qm_node_input(decoder, 0));
    const qm_value *scale = qm_node_input(decoder, 1), *zero_point = qm_node_input(decoder, 2);
    if (!codes || qm_dtype_size(codes->dtype) != 1 || !is_float32(scale) ||
        qm_attr_int(decoder, "block_size", 0))
        return false;
    const size_t count = qm_tensor_count(&scale->tensor);
    return (!zero_point ||
            (qm_value_constant(zero_point) && qm_tensor_count(&zero_point->tensor) == count)) &&
           (count == 1 ||
            (count == layer->channels && qm_attr_int(decoder, "axis", 1) == layer->axis));
}

static bool find_layer(qm_node *node, qm_layer *layer)
{
    if (!qm_layer_of(node, layer) || !(is_float32(layer->weight) || is_dequantized(layer)))
        return false;
    return !layer->bias || (is_float32(layer->bias) && qm_layer_has_channel_bias(layer));
}

static qm_value *add_per_channel(const qm_layer *layer, const char *suffix, qm_dtype dtype)
{
    const qm_tensor zeros = {dtype, {1, {(int64_t)layer->channels}}, NULL};
    return qm_graph_add_constant(layer->node->graph, layer->weight->name, suffix, &zeros);
}

/* A scale must be positive, so a negative factor mirrors the channel's codes and zero point. */
static void scale_codes(const qm_layer *layer, const double *factors)
{
    qm_node *decoder = layer->weight->producer;
    const qm_value *old_scale = qm_node_input(decoder, 1), *old_zero = qm_node_input(decoder, 2);
    const qm_format format = qm_format_of(qm_node_input(decoder, 0)->tensor.dtype);
    qm_value *scale = add_per_channel(layer, "_scale", QM_FLOAT32);
    qm_value *zero = add_per_channel(layer, "_zero_point", format.dtype);
    void *codes = qm_node_edit_constant(decoder, 0);
    if (!scale || !zero || !codes)
        return;
    const int64_t mirror = format.min + format.max;
    for (size_t i = 0; i < layer->count; i++) {
        const size_t c = qm_layer_channel(layer, i);
        const int64_t code = factors[c] == 0 ? 0 : qm_load_int(format.dtype, codes, i);
        qm_store_int(format.dtype, codes, i, factors[c] < 0 ? mirror - code : code);
    }
    for (size_t c = 0; c < layer->channels; c++) {
        const int64_t code = old_zero && factors[c] != 0 ? (int64_t)element(old_zero, c) : 0;
        qm_store_int(format.dtype, zero->tensor.data, c, factors[c] < 0 ? mirror - code : code);
        qm_store_double(QM_FLOAT32, scale->tensor.data, c,
                        element(old_scale, c) * (factors[c] == 0 ? 1 : fabs(factors[c])));
    }
    qm_node_set_input(decoder, 1, scale);
    qm_node_set_input(decoder, 2, zero);
    qm_attr_set_int(decoder, "axis", layer->axis);
}

static void scale_weights(const qm_layer *layer, const double *factors)
{
    size_t ones = 0;
    while (ones < layer->channels && factors[ones] == 1)
        ones++;
    if (ones == layer->channels)
        return;
    if (layer->weight->producer) {
        scale_codes(layer, factors);
        return;
    }
    float *weights = qm_node_edit_constant(layer->node, 1);
    for (size_t start = 0; weights && start < layer->count; start += layer->run) {
        const double factor = factors[qm_layer_channel(layer, start)];
        for (size_t i = start; i < start + layer->run; i++)
            weights[i] = (float)(weights[i] * factor);
    }
}

/* Also folds a Gemm's alpha and beta, and leaves the bias a plain vector. */
static bool fold(const qm_layer *layer, qm_node *follower, affine_fn *effect)
{
    qm_node *node = layer->node;
    for (size_t c = 0; c < layer->channels; c++)
        if (!isfinite(effect(follower, c).factor) || !isfinite(effect(follower, c).shift))
            return false;
    qm_value *bias = add_per_channel(layer, "_bias", QM_FLOAT32);
    double *factors = qm_module_alloc(node->graph->module, layer->channels, sizeof *factors);
    if (!bias || !factors)
        return true;
    for (size_t c = 0; c < layer->channels; c++) {
        const affine after = effect(follower, c);
        const double old =
            layer->bias ? element(layer->bias, c) * qm_attr_float(node, "beta", 1) : 0;
        qm_store_double(QM_FLOAT32, bias->tensor.data, c, old * after.factor + after.shift);
        factors[c] = after.factor * qm_attr_float(node, "alpha", 1);
    }
    scale_weights(layer, factors);
    qm_node_set_input(node, 2, bias);
    qm_attr_remove(node, "alpha");
    qm_attr_remove(node, "beta");
    if (follower) {
        qm_node_set_output(node, 0, follower->outputs[0]);
        qm_node_remove(follower);
    }
    return true;
}

static affine batch_norm_effect(const qm_node *node, size_t c)
{
    const double variance =
        element(qm_node_input(node, 4), c) + qm_attr_float(node, "epsilon", 1e-5F);
    const double factor = element(qm_node_input(node, 1), c) / sqrt(variance);
    return (affine){factor, element(qm_node_input(node, 2), c) -
                                element(qm_node_input(node, 3), c) * factor};
}

static bool fold_batch_norm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *norm = match->nodes[0];
    qm_layer layer;
    if (!find_layer(match->nodes[1], &layer) || qm_attr_int(norm, "training_mode", 0) ||
        norm->output_count > 1)
        return false;
    for (size_t i = 1; i < norm->input_count; i++)
        if (qm_tensor_count(&qm_node_input(norm, i)->tensor) != layer.channels)
            return false;
    return fold(&layer, norm, batch_norm_effect);
}

static affine arithmetic_effect(const qm_node *node, size_t c)
{
    const double value =
        element(qm_node_input(node, qm_value_constant(qm_node_input(node, 1)) ? 1 : 0), c);
    if (qm_node_is(node, "Add") || qm_node_is(node, "Sub"))
        return (affine){1, qm_node_is(node, "Add") ? value : -value};
    return (affine){qm_node_is(node, "Mul") ? value : 1 / value, 0};
}

static bool fold_arithmetic(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_layer layer;
    if (!find_layer(match->nodes[1], &layer) || !is_float32(match->values[2]))
        return false;
    /* The constant must vary along axis 1 of the result alone, and must not widen it. */
    const qm_shape *shape = &match->values[2]->tensor.shape;
    const int axis = shape->rank - (layer.shape.rank - 1);
    const size_t count = qm_shape_count(shape);
    if (axis > 1 || (count != 1 &&
                     (axis < 0 || count != layer.channels || shape->dims[axis] != (int64_t)count)))
        return false;
    return fold(&layer, match->nodes[0], arithmetic_effect);
}

static affine no_effect(const qm_node *node, size_t c)
{
    (void)node, (void)c;
    return (affine){1, 0};
}

/* Integer runtimes ignore or refuse alpha and beta. */
static bool normalize_gemm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *gemm = match->nodes[0];
    qm_layer layer;
    if (!find_layer(gemm, &layer))
        return false;
    const bool plain_bias = !layer.bias || (layer.bias->tensor.shape.rank == 1 &&
                                            qm_tensor_count(&layer.bias->tensor) == layer.channels);
    if (plain_bias && qm_attr_float(gemm, "alpha", 1) == 1 && qm_attr_float(gemm, "beta", 1) == 1)
        return false;
    return fold(&layer, NULL, no_effect);
}

qm_status qm_fold_into_weights(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"BatchNormalization(Conv|ConvTranspose|Gemm, const, const, const, const)",
         fold_batch_norm},
        {"Add|Sub|Mul|Div(Conv|ConvTranspose|Gemm, const)", fold_arithmetic},
        {"Gemm", normalize_gemm},
    };
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
