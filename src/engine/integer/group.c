/* An operator between DequantizeLinear and QuantizeLinear becomes its integer form, in place, so it
 * keeps its name, its attributes and its placement. */
#include <math.h>

#include "engine/integer/integer.h"

/* What follows the operator in a match. Any of the three may be NULL. */
typedef struct {
    qm_node *core;
    qm_node *bias_add, *clamp, *encoder;
    qm_value *result;
    int32_t lowest, highest;
} group;

/* Such a device turns each sum into a float, and does all else in floats. */
static bool dequantizes(const qm_node *core)
{
    return core->placement.arithmetic.requantize == QM_RULE_DEQUANTIZE;
}

static bool find_group(const qm_match *match, group *g)
{
    qm_node *const *node = match->nodes;
    *g = (group){.result = match->values[0]};
    if (qm_same((*node)->op, "QuantizeLinear"))
        g->encoder = *node++;
    if (qm_same((*node)->op, "Relu") || qm_same((*node)->op, "Clip"))
        g->clamp = *node++;
    if (qm_same((*node)->op, "Add") && qm_same(node[1]->op, "MatMul"))
        g->bias_add = *node++;
    g->core = *node;

    qm_affine affine;
    float low = -INFINITY, high = INFINITY;
    if (dequantizes(g->core) &&
        (g->encoder || (g->bias_add && (qm_value_constant(qm_node_input(g->bias_add, 0)) ||
                                        qm_value_constant(qm_node_input(g->bias_add, 1))))))
        return false;
    if (!g->encoder)
        return g->result->tensor.dtype == QM_FLOAT32;
    if (!qm_is_encoder(g->encoder, &affine) ||
        (g->clamp && !qm_clamp_bounds(g->clamp, &low, &high)))
        return false;
    const qm_format format = qm_format_of(g->result->tensor.dtype);
    g->lowest = qm_encode(low, affine, &format);
    g->highest = qm_encode(high, affine, &format);
    return true;
}

/* A conversion's zero point, made explicit. */
static qm_value *zero_point_of(const qm_node *conversion, const qm_value *codes)
{
    qm_value *given = qm_node_input(conversion, 2);
    return given ? given
                 : qm_graph_add_scalar(conversion->graph, codes->name, "_zero_point",
                                       codes->tensor.dtype, 0);
}

/* The integer node's inputs: codes, scale and zero point for each operand of the core, the bias if
 * it has a place for one, and the output's scale and zero point. */
static void install(const group *g, const char *op, size_t operands, qm_value *const *bias)
{
    qm_value *inputs[9] = {0};
    size_t count = 0;
    for (size_t i = 0; i < operands; i++) {
        const qm_node *decoder = qm_node_input(g->core, i)->producer;
        inputs[count++] = qm_node_input(decoder, 0);
        inputs[count++] = qm_node_input(decoder, 1);
        inputs[count++] = zero_point_of(decoder, qm_node_input(decoder, 0));
    }
    if (bias)
        inputs[count++] = *bias;
    if (g->encoder) {
        inputs[count++] = qm_node_input(g->encoder, 1);
        inputs[count++] = zero_point_of(g->encoder, g->result);
        qm_attr_set_int(g->core, "lowest_code", g->lowest);
        qm_attr_set_int(g->core, "highest_code", g->highest);
    }
    g->core->op = op;
    g->core->definition = qm_op_find(op);
    qm_node_set_inputs(g->core, inputs, count);
    qm_node_set_output(g->core, 0, g->result);
    qm_node *const followers[] = {g->encoder, g->clamp, g->bias_add};
    for (size_t i = 0; i < QM_COUNT(followers); i++)
        if (followers[i])
            qm_node_remove(followers[i]);
}

static bool decodes_operands(const group *g, size_t count, qm_affine *first)
{
    for (size_t i = count; i-- > 0;)
        if (!qm_is_decoder(qm_node_input(g->core, i)->producer, first))
            return false;
    return true;
}

/* These give the type of their input. */
static bool keeps_type(const group *g)
{
    return qm_node_input(qm_node_input(g->core, 0)->producer, 0)->tensor.dtype ==
           g->result->tensor.dtype;
}

static bool group_binary(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    group g;
    qm_affine affine;
    if (!find_group(match, &g) || !decodes_operands(&g, 2, &affine) || !keeps_type(&g))
        return false;
    install(&g, qm_node_is(g.core, "Add") ? "com.microsoft.QLinearAdd" : "com.microsoft.QLinearMul",
            2, NULL);
    return true;
}

static bool group_pool(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    group g;
    qm_affine affine;
    if (!find_group(match, &g) || !decodes_operands(&g, 1, &affine) || !keeps_type(&g))
        return false;
    install(&g,
            qm_node_is(g.core, "AveragePool") ? "com.microsoft.QLinearAveragePool"
                                              : "com.microsoft.QLinearGlobalAveragePool",
            1, NULL);
    return true;
}

/* A device that requantizes in floats has them for this too. */
static bool group_softmax(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    group g;
    qm_affine affine;
    if (!find_group(match, &g) || !decodes_operands(&g, 1, &affine) || !keeps_type(&g) ||
        g.result->tensor.dtype != QM_UINT8 || !(affine.scale > 0) ||
        !qm_rule_is_integer(g.core->placement.arithmetic.requantize))
        return false;
    install(&g, "qmill.QSoftmax", 1, NULL);
    return true;
}

/* The bias in units of the accumulator. One that is stored in those units is taken as it is. */
static bool bias_codes(const qm_layer *layer, float input_scale, int32_t *codes)
{
    const qm_node *decoder = layer->bias->producer;
    if (decoder && !qm_converts_by_channel(decoder, qm_stored_tensor(layer->bias)->shape.rank - 1,
                                           layer->channels))
        return false;
    for (size_t c = 0; c < layer->channels; c++) {
        const float unit =
            input_scale * (float)qm_of_channel(qm_node_input(layer->weight->producer, 1), c);
        double code = qm_of_channel(decoder ? qm_node_input(decoder, 0) : layer->bias, c);
        double factor = 1.0 / unit;
        if (decoder) {
            code -= qm_of_channel(qm_node_input(decoder, 2), c);
            factor *= qm_of_channel(qm_node_input(decoder, 1), c);
        }
        const bool as_it_is = decoder && fabs(factor - 1) < 1e-6;
        code = as_it_is ? code : nearbyint(code * factor);
        /* Sums wrap, so the products need room too. */
        if (!(fabs(code) <= (as_it_is ? INT32_MAX : 0.75 * INT32_MAX)))
            return false;
        codes[c] = (int32_t)code;
    }
    return true;
}

/* The groups of a ConvTranspose share parameters, but the integer operator has them by channel. */
static void repeat_for_groups(const qm_layer *layer, size_t input)
{
    const qm_value *old = qm_node_input(layer->node, input);
    if (!old)
        return;
    const qm_tensor zeros = {old->tensor.dtype, {1, {(int64_t)layer->channels}}, NULL};
    qm_value *repeated = qm_graph_add_constant(layer->node->graph, old->name, "_repeated", &zeros);
    for (size_t c = 0; repeated && c < layer->channels; c++)
        qm_store_double(zeros.dtype, repeated->tensor.data, c, qm_of_channel(old, c));
    qm_node_set_input(layer->node, input, repeated);
}

static const char *integer_product(const qm_node *node)
{
    return qm_node_is(node, "Conv")            ? "qmill.QConv"
           : qm_node_is(node, "ConvTranspose") ? "qmill.QConvTranspose"
                                               : "com.microsoft.QGemm";
}

/* Moves a float bias to an Add, which takes over the result. */
static void add_bias_afterwards(qm_graph *graph, group *g, qm_layer *layer)
{
    qm_tensor column = layer->bias->tensor;
    column.shape =
        (qm_shape){QM_MAX(layer->shape.rank - 1, 1), {(int64_t)qm_tensor_count(&column)}};
    for (int axis = 1; axis < column.shape.rank; axis++)
        column.shape.dims[axis] = 1;
    qm_value *sums = qm_add_value_like(g->result, "_unbiased", QM_FLOAT32);
    qm_graph_add_node(
        graph, g->core->next, "Add",
        QM_INPUTS(sums, qm_graph_add_constant(graph, layer->bias->name, "_column", &column)),
        g->result);
    g->result = sums;
    layer->bias = NULL;
}

static bool group_layer(qm_graph *graph, group *g, qm_layer *layer, float input_scale)
{
    const qm_dtype dtype = qm_stored_tensor(layer->weight)->dtype;
    if (!qm_is_byte_code(dtype) || !qm_converts_by_channel(layer->weight->producer, layer->axis,
                                                           (size_t)layer->shape.dims[layer->axis]))
        return false;
    if (g->bias_add)
        layer->bias =
            qm_node_input(g->bias_add, qm_node_input(g->bias_add, 0)->producer == g->core);
    if (dequantizes(g->core) && qm_value_constant(layer->bias) && qm_layer_has_channel_bias(layer))
        add_bias_afterwards(graph, g, layer);
    qm_value *bias = NULL;
    if (layer->bias) {
        if (!qm_layer_has_channel_bias(layer) ||
            (g->bias_add && layer->bias->tensor.shape.rank > 1))
            return false;
        const qm_tensor zeros = {QM_INT32, {1, {(int64_t)layer->channels}}, NULL};
        bias = qm_graph_add_constant(graph, layer->bias->name, "_codes", &zeros);
        if (!bias || !bias_codes(layer, input_scale, bias->tensor.data))
            return false;
    }
    install(g, integer_product(g->core), 2, &bias);
    for (size_t input = 4; layer->groups_share_scales && input <= 5; input++)
        repeat_for_groups(layer, input);
    return true;
}

static bool group_product(qm_graph *graph, const qm_match *match)
{
    group g;
    qm_affine input;
    qm_layer layer;
    if (!find_group(match, &g) || !decodes_operands(&g, 1, &input) ||
        qm_attr_float(g.core, "alpha", 1) != 1 || qm_attr_float(g.core, "beta", 1) != 1)
        return false;
    if (qm_layer_of(g.core, &layer))
        return group_layer(graph, &g, &layer, input.scale);
    qm_value *const no_bias = NULL;
    if (g.bias_add || qm_node_input(g.core, 2) || !decodes_operands(&g, 2, &input))
        return false;
    install(&g, integer_product(g.core), 2, &no_bias);
    return true;
}

#define DECODED "&DequantizeLinear"
#define PRODUCT "Conv|ConvTranspose|Gemm|MatMul(" DECODED ", " DECODED ")"
#define BIASED "Add(MatMul(" DECODED ", " DECODED "), stored)"
#define BINARY "Add|Mul(" DECODED ", " DECODED ")"
#define POOL "AveragePool|GlobalAveragePool(" DECODED ")"

qm_status qm_group_integer_operators(qm_module *module, qm_error *err)
{
    static const qm_rule to_codes[] = {
        {"QuantizeLinear(Relu|Clip(" PRODUCT "))", group_product},
        {"QuantizeLinear(" PRODUCT ")", group_product},
        {"QuantizeLinear(Relu|Clip(" BIASED "))", group_product},
        {"QuantizeLinear(" BIASED ")", group_product},
        {"QuantizeLinear(*)", qm_tabulate},
        {"QuantizeLinear(Relu|Clip(" BINARY "))", group_binary},
        {"QuantizeLinear(" BINARY ")", group_binary},
        {"QuantizeLinear(Relu|Clip(" POOL "))", group_pool},
        {"QuantizeLinear(" POOL ")", group_pool},
        {"QuantizeLinear(Softmax(" DECODED "))", group_softmax},
    };
    /* A product with no QuantizeLinear after it still sums in integers. Each of these needs a walk
     * of its own, or the shorter pattern would take the product before the longer one is reached.
     */
    static const qm_rule biased = {BIASED, group_product}, bare = {PRODUCT, group_product};
    QM_TRY(qm_rewrite(module, to_codes, QM_COUNT(to_codes), err));
    QM_TRY(qm_rewrite(module, &biased, 1, err));
    return qm_rewrite(module, &bare, 1, err);
}
