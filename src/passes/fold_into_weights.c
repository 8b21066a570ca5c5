/* What follows a layer as y * factor[c] + shift[c] becomes part of its weights and its bias. */
#include <math.h>
#include <stdlib.h>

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

/* Weights from training with fake quantization keep their codes; their scales take the factor. */
static bool is_dequantized(const qm_layer *layer)
{
    const qm_node *decoder = layer->weight->producer;
    if (!qm_node_is(decoder, "DequantizeLinear") || !qm_value_sole_reader(layer->weight) ||
        layer->groups_share_scales)
        return false;
    const qm_tensor *codes = qm_value_constant(qm_node_input(decoder, 0));
    const qm_value *scale = qm_node_input(decoder, 1), *zero_point = qm_node_input(decoder, 2);
    if (!codes || (codes->dtype != QM_INT8 && codes->dtype != QM_UINT8) || !is_float32(scale) ||
        qm_attr_int(decoder, "block_size", 0))
        return false;
    const size_t count = qm_tensor_count(&scale->tensor);
    const int64_t axis = qm_attr_int(decoder, "axis", 1);
    return (!zero_point ||
            (qm_value_constant(zero_point) && qm_tensor_count(&zero_point->tensor) == count)) &&
           (count == 1 || (count == layer->channels &&
                           (axis == layer->axis || axis + layer->shape.rank == layer->axis)));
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

static int64_t zero_point_of(const qm_layer *layer, size_t c)
{
    const qm_value *zero_point = qm_node_input(layer->weight->producer, 2);
    return zero_point ? (int64_t)element(zero_point, c) : 0;
}

static qm_format format_of(const qm_layer *layer)
{
    return qm_format_of(qm_stored_tensor(layer->weight)->dtype);
}

/* A scale must be positive, so a negative factor goes into the codes. They have room for that only
 * if the zero point is in the middle of their type. */
static bool can_negate(const qm_layer *layer, size_t c)
{
    if (qm_value_constant(layer->weight))
        return true;
    const qm_format format = format_of(layer);
    return llabs(format.min + format.max - 2 * zero_point_of(layer, c)) == 1;
}

/* Negating turns each code into mirror - code. That keeps the zero point, unless a code such as
 * -128 has no opposite: then the whole channel, and its zero point, move by one to stay exact. */
static int64_t *find_mirrors(const qm_layer *layer)
{
    const qm_tensor *codes = qm_stored_tensor(layer->weight);
    const qm_format format = format_of(layer);
    int64_t *mirrors =
        qm_module_alloc(layer->node->graph->module, layer->channels, sizeof *mirrors);
    for (size_t c = 0; mirrors && c < layer->channels; c++)
        mirrors[c] = 2 * zero_point_of(layer, c);
    for (size_t i = 0; mirrors && i < layer->count; i++) {
        const size_t c = qm_layer_channel(layer, i);
        const int64_t opposite = mirrors[c] - qm_tensor_int(codes, i);
        if (opposite < format.min || opposite > format.max)
            mirrors[c] = format.min + format.max;
    }
    return mirrors;
}

static void scale_codes(const qm_layer *layer, const double *factors)
{
    qm_node *decoder = layer->weight->producer;
    const qm_dtype dtype = format_of(layer).dtype;
    const int64_t *mirrors = find_mirrors(layer);
    qm_value *scale = add_per_channel(layer, "_scale", QM_FLOAT32);
    qm_value *zero_point = add_per_channel(layer, "_zero_point", dtype);
    void *codes = qm_node_edit_constant(decoder, 0);
    if (!mirrors || !scale || !zero_point || !codes)
        return;
    for (size_t i = 0; i < layer->count; i++) {
        const size_t c = qm_layer_channel(layer, i);
        if (factors[c] < 0)
            qm_store_int(dtype, codes, i, mirrors[c] - qm_load_int(dtype, codes, i));
        else if (factors[c] == 0)
            qm_store_int(dtype, codes, i, zero_point_of(layer, c));
    }
    for (size_t c = 0; c < layer->channels; c++) {
        const int64_t zero = zero_point_of(layer, c);
        qm_store_int(dtype, zero_point->tensor.data, c, factors[c] < 0 ? mirrors[c] - zero : zero);
        qm_store_double(QM_FLOAT32, scale->tensor.data, c,
                        element(qm_node_input(decoder, 1), c) *
                            (factors[c] == 0 ? 1 : fabs(factors[c])));
    }
    qm_node_set_input(decoder, 1, scale);
    qm_node_set_input(decoder, 2, zero_point);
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
    const double alpha = qm_attr_float(node, "alpha", 1), beta = qm_attr_float(node, "beta", 1);
    for (size_t c = 0; c < layer->channels; c++) {
        const affine after = effect(follower, c);
        if (!isfinite(after.factor) || !isfinite(after.shift) ||
            (after.factor * alpha < 0 && !can_negate(layer, c)))
            return false;
    }
    qm_value *bias = add_per_channel(layer, "_bias", QM_FLOAT32);
    double *factors = qm_module_alloc(node->graph->module, layer->channels, sizeof *factors);
    if (!bias || !factors)
        return true;
    for (size_t c = 0; c < layer->channels; c++) {
        const affine after = effect(follower, c);
        const double old = layer->bias ? element(layer->bias, c) * beta : 0;
        qm_store_double(QM_FLOAT32, bias->tensor.data, c, old * after.factor + after.shift);
        factors[c] = after.factor * alpha;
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

/* A Gemm has its channels last, and since opset 29 that need not be axis 1. */
static bool may_be_no_matrix(const qm_layer *layer)
{
    return qm_node_is(layer->node, "Gemm") && layer->node->outputs[0]->tensor.shape.rank != 2;
}

static bool fold_batch_norm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *norm = match->nodes[0];
    qm_layer layer;
    if (!find_layer(match->nodes[1], &layer) || may_be_no_matrix(&layer) ||
        qm_attr_int(norm, "training_mode", 0) || norm->output_count > 1)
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
    /* The constant must vary along the result's channels alone, and must not widen it. */
    const qm_shape *shape = &match->values[2]->tensor.shape;
    const int axis = shape->rank - (layer.shape.rank - 1);
    const size_t count = qm_shape_count(shape);
    if (axis > (may_be_no_matrix(&layer) ? 0 : 1) ||
        (count != 1 &&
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
