/* What follows a layer as y * factor[c] + shift[c] becomes part of its weights and its bias. */
#include <math.h>

#include "graph/rewrite.h"
#include "passes/passes.h"
#include "passes/scale_codes.h"

typedef struct {
    double factor, shift;
} affine;

/* What `node` does to channel c. */
typedef affine affine_fn(const qm_node *node, size_t c);

static bool is_float32(const qm_value *value)
{
    return qm_value_constant(value) && value->tensor.dtype == QM_FLOAT32;
}

static bool find_layer(qm_node *node, qm_layer *layer)
{
    if (!qm_layer_of(node, layer) || !(is_float32(layer->weight) || qm_can_scale_codes(layer)))
        return false;
    return !layer->bias || (is_float32(layer->bias) && qm_layer_has_channel_bias(layer));
}

static bool are_equal(const double *factors, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (factors[i] != factors[0])
            return false;
    return true;
}

static void scale_input(qm_node *node, double factor)
{
    qm_value *x = qm_node_input(node, 0),
             *scaled = qm_graph_add_value(node->graph, x->name, "_scaled");
    qm_value *number = qm_graph_add_scalar(node->graph, x->name, "_factor", QM_FLOAT32, factor);
    qm_graph_add_node(node->graph, node, "Mul", QM_INPUTS(x, number), scaled);
    qm_node_set_input(node, 0, scaled);
}

static void scale_weights(const qm_layer *layer, const double *factors, const float *bias)
{
    const bool uniform = are_equal(factors, layer->channels);
    if (uniform && factors[0] == 1)
        return;
    if (layer->weight->producer) {
        qm_scale_codes(layer, factors, bias);
        return;
    }
    /* A shared matrix, such as a tied embedding, would have to be copied. */
    if (uniform && qm_node_is(layer->node, "Gemm") && qm_value_use_count(layer->weight) > 1) {
        scale_input(layer->node, factors[0]);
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
            (after.factor * alpha < 0 && layer->weight->producer && !qm_can_negate_codes(layer, c)))
            return false;
    }
    const qm_tensor zeros = {QM_FLOAT32, {1, {(int64_t)layer->channels}}, NULL};
    qm_value *bias = qm_graph_add_constant(node->graph, layer->weight->name, "_bias", &zeros);
    double *factors = qm_module_alloc(node->graph->module, layer->channels, sizeof *factors);
    if (!bias || !factors)
        return true;
    for (size_t c = 0; c < layer->channels; c++) {
        const affine after = effect(follower, c);
        const double old = layer->bias ? qm_of_channel(layer->bias, c) * beta : 0;
        qm_store_double(QM_FLOAT32, bias->tensor.data, c, old * after.factor + after.shift);
        factors[c] = after.factor * alpha;
    }
    scale_weights(layer, factors, bias->tensor.data);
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
        qm_of_channel(qm_node_input(node, 4), c) + qm_attr_float(node, "epsilon", 1e-5F);
    const double factor = qm_of_channel(qm_node_input(node, 1), c) / sqrt(variance);
    return (affine){factor, qm_of_channel(qm_node_input(node, 2), c) -
                                qm_of_channel(qm_node_input(node, 3), c) * factor};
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
        qm_of_channel(qm_node_input(node, qm_value_constant(qm_node_input(node, 1)) ? 1 : 0), c);
    if (qm_node_is(node, "Add") || qm_node_is(node, "Sub"))
        return (affine){1, qm_node_is(node, "Add") ? value : -value};
    return (affine){qm_node_is(node, "Mul") ? value : 1 / value, 0};
}

static bool fold_arithmetic(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_layer layer;
    if (!find_layer(match->nodes[1], &layer) || !is_float32(match->values[2]) ||
        qm_is_mask(match->values[2]))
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
