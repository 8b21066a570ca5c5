#include "quant/learned.h"

#include "graph/rewrite.h"
#include "quant/conversions.h"

enum { HALF_OF_CODES = 128 };

static bool repeat_conversion(qm_graph *graph, const qm_match *match)
{
    qm_node *move = match->nodes[0], *decoder = match->nodes[1];
    const qm_value *codes = match->values[2];
    qm_affine affine;
    if (!qm_is_byte_code(codes->tensor.dtype) || qm_value_constant(codes) ||
        !qm_moves_elements(move) || !qm_tensor_affine(decoder, &affine) ||
        (qm_node_is(move, "Pad") && qm_node_input(move, 2)))
        return false;
    for (size_t i = 0; i < move->output_count; i++) {
        qm_value *result = move->outputs[i];
        if (!result || result->tensor.dtype != QM_FLOAT32 ||
            qm_node_is(qm_value_sole_reader(result), "QuantizeLinear"))
            continue;
        qm_node_set_output(move, i, qm_graph_add_value(graph, result->name, "_float"));
        qm_add_pair(move->next, result->name, move->outputs[i], result, qm_node_input(decoder, 1),
                    qm_graph_add_scalar(graph, result->name, "_zero_point", codes->tensor.dtype,
                                        affine.zero_point));
    }
    return true;
}

qm_status qm_extend_learned(qm_module *module, qm_error *err)
{
    static const qm_rule rule = {"MaxPool|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Split|"
                                 "Pad|Resize|DepthToSpace|SpaceToDepth(&DequantizeLinear(*))",
                                 repeat_conversion};
    QM_TRY(qm_rewrite(module, &rule, 1, err));
    return qm_ops_bind(module, err);
}

/* Negating a channel that holds -128 moves its zero point to -1: see passes/scale_codes.c. */
static bool has_moved_channels(const qm_tensor *zero_points, int64_t middle)
{
    bool moved = false;
    for (size_t c = 0; c < qm_tensor_count(zero_points); c++) {
        const int64_t zero = qm_tensor_int(zero_points, c);
        if (zero != middle && zero != middle - 1)
            return false;
        moved |= zero != middle;
    }
    return moved;
}

/* ONNX Runtime needs one zero point for all channels, so such a channel moves back. That costs the
 * weights that were -128 one step, and changes no other. */
static bool share_zero_point(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *decoder = match->nodes[2];
    const qm_tensor *old = &match->values[5]->tensor;
    const qm_dtype dtype = match->values[3]->tensor.dtype;
    const int64_t middle = dtype == QM_UINT8 ? HALF_OF_CODES : 0;
    qm_layer layer;
    if (!qm_is_byte_code(dtype) || old->dtype != dtype || !qm_layer_of(match->nodes[0], &layer) ||
        layer.channels == 1 || qm_tensor_count(old) != layer.channels ||
        qm_attr_int(decoder, "axis", 1) != layer.axis || !has_moved_channels(old, middle))
        return false;
    void *codes = qm_node_edit_constant(decoder, 0),
         *zero_points = qm_node_edit_constant(decoder, 2);
    if (!codes || !zero_points)
        return true;
    for (size_t i = 0; i < layer.count; i++) {
        const int64_t steps = qm_load_int(dtype, codes, i) -
                              qm_load_int(dtype, zero_points, qm_layer_channel(&layer, i));
        qm_store_int(dtype, codes, i, middle + QM_MIN(steps, INT8_MAX));
    }
    for (size_t c = 0; c < layer.channels; c++)
        qm_store_int(dtype, zero_points, c, middle);
    return true;
}

/* A clamp that saturation does not imply hides the QuantizeLinear from the operator before it. So
 * that is rounded too, to the same codes, which changes no result. */
static bool round_before_clamp(qm_graph *graph, const qm_match *match)
{
    qm_node *encoder = match->nodes[0], *clamp = match->nodes[1];
    const qm_dtype dtype = match->values[0]->tensor.dtype;
    qm_affine affine;
    float low, high;
    if (!match->nodes[2]->placement.platform || !qm_is_byte_code(dtype) ||
        !qm_node_input(encoder, 2) || !qm_tensor_affine(encoder, &affine) ||
        !qm_clamp_bounds(clamp, &low, &high))
        return false;
    const qm_format format = qm_format_of(dtype);
    if (qm_encode(low, affine, &format) == format.min &&
        qm_encode(high, affine, &format) == format.max)
        return false;
    qm_value *rounded = qm_graph_add_value(graph, match->values[2]->name, "_rounded");
    qm_add_pair(clamp, match->values[2]->name, match->values[2], rounded, qm_node_input(encoder, 1),
                qm_node_input(encoder, 2));
    qm_node_set_input(clamp, 0, rounded);
    return true;
}

static void shift_zero_point(qm_node *conversion)
{
    qm_affine affine;
    qm_tensor_affine(conversion, &affine);
    qm_node_set_input(conversion, 2,
                      qm_graph_add_scalar(conversion->graph, conversion->outputs[0]->name,
                                          "_zero_point", QM_UINT8,
                                          affine.zero_point + HALF_OF_CODES));
    qm_attr_remove(conversion, "output_dtype");
}

/* Adding 128 to every code and to the zero point changes no value. */
static bool make_unsigned(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_value *codes = match->values[0];
    qm_affine affine;
    if (codes->tensor.dtype != QM_INT8 || codes->is_output ||
        !qm_tensor_affine(match->nodes[0], &affine))
        return false;
    QM_EACH_USE (use, codes)
        if (!qm_node_is(use->node, "DequantizeLinear") || !qm_tensor_affine(use->node, &affine))
            return false;
    shift_zero_point(match->nodes[0]);
    QM_EACH_USE (use, codes)
        shift_zero_point(use->node);
    codes->declaration = (qm_bytes){0};
    return true;
}

static bool has_learned_sites(const qm_sites *sites, bool *takes_signed)
{
    bool any = false;
    for (size_t id = 0; id < sites->value_count; id++) {
        for (const qm_site *site = sites->by_value[id]; site; site = site->next) {
            *takes_signed |= site->format.dtype == QM_INT8;
            any |= site->given;
        }
    }
    return any;
}

qm_status qm_adapt_learned(qm_module *module, const qm_sites *sites, const qm_target *target,
                           qm_error *err)
{
    static const qm_rule rules[] = {
        {"Conv|Gemm(*, DequantizeLinear(const, const, const))", share_zero_point},
        {"QuantizeLinear(Relu|Clip(Conv|ConvTranspose|Gemm|MatMul|Add|Mul))", round_before_clamp},
    };
    static const qm_rule to_unsigned = {"QuantizeLinear", make_unsigned};
    bool takes_signed = false;
    const bool learned = has_learned_sites(sites, &takes_signed);
    QM_TRY(qm_rewrite(module, rules, learned && target->splits_clamps ? QM_COUNT(rules) : 1, err));
    QM_TRY(qm_ops_bind(module, err));
    if (learned && !takes_signed)
        QM_TRY(qm_rewrite(module, &to_unsigned, 1, err));
    return qm_ops_bind(module, err);
}
