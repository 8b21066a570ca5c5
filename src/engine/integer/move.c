#include "engine/integer/integer.h"
#include "ops/resize.h"
#include "passes/passes.h"

/* Padding must be a value that has a code. */
static bool set_pad_code(qm_node *pad, qm_affine affine, qm_dtype dtype)
{
    const qm_value *given = qm_node_input(pad, 2);
    const qm_tensor *constant = qm_value_constant(given);
    if (given && (!constant || qm_tensor_count(constant) > 1))
        return false;
    const float value =
        constant && qm_tensor_count(constant) ? (float)qm_tensor_double(constant, 0) : 0;
    const qm_format format = qm_format_of(dtype);
    const int32_t code = qm_encode(value, affine, &format);
    if (qm_decode(code, affine) != value)
        return false;
    qm_node_set_input(pad, 2,
                      qm_graph_add_scalar(pad->graph, pad->outputs[0]->name, "_fill", dtype, code));
    return true;
}

static bool same_map(qm_affine a, qm_affine b)
{
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

/* The parts of a Concat must all be decoded alike. */
static bool parts_share_map(const qm_node *concat, qm_affine affine, qm_dtype dtype)
{
    for (size_t i = 1; i < concat->input_count; i++) {
        const qm_value *part = qm_node_input(concat, i);
        qm_affine own;
        if (!part || !qm_is_decoder(part->producer, &own) || !same_map(own, affine) ||
            qm_node_input(part->producer, 0)->tensor.dtype != dtype)
            return false;
    }
    return true;
}

/* move(Dequantize(q)) becomes Dequantize(move(q)). */
static bool decode_later(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *move = match->nodes[0];
    const qm_node *decoder = match->nodes[1];
    qm_value *codes = qm_node_input(decoder, 0);
    qm_affine affine;
    const bool joins = qm_node_is(move, "Concat");
    if (!qm_is_decoder(decoder, &affine) || !qm_moves_elements(move) ||
        (joins && !parts_share_map(move, affine, codes->tensor.dtype)) ||
        (qm_node_is(move, "Pad") && !set_pad_code(move, affine, codes->tensor.dtype)))
        return false;
    for (size_t i = 0; i < (joins ? move->input_count : 1); i++)
        qm_node_set_input(move, i, qm_node_input(qm_node_input(move, i)->producer, 0));
    for (size_t i = 0; i < move->output_count; i++) {
        qm_value *result = move->outputs[i];
        if (!result || result->tensor.dtype != QM_FLOAT32)
            continue;
        qm_value *moved = qm_add_value_like(result, "_codes", codes->tensor.dtype);
        qm_node_set_output(move, i, moved);
        qm_convert_like(decoder, move->next, moved, result);
    }
    return true;
}

/* An average of codes, rounded, is the code of the average. */
static bool interpolate_codes(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *encoder = match->nodes[0], *resize = match->nodes[1];
    qm_value *codes = match->values[3];
    qm_affine from, to;
    if (!qm_resize_is_plain_linear(resize) || !qm_is_decoder(match->nodes[2], &from) ||
        !qm_is_encoder(encoder, &to) || !same_map(from, to) ||
        codes->tensor.dtype != match->values[0]->tensor.dtype)
        return false;
    qm_node_set_input(resize, 0, codes);
    qm_node_set_output(resize, 0, match->values[0]);
    qm_node_remove(encoder);
    return true;
}

static bool measure_codes(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node_set_input(match->nodes[0], 0, match->values[2]);
    return true;
}

/* Quantize(Concat(a, b)) becomes Concat(Quantize(a), Quantize(b)). */
static bool encode_earlier(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *encoder = match->nodes[0], *concat = match->nodes[1];
    qm_affine affine;
    if (!qm_is_encoder(encoder, &affine))
        return false;
    for (size_t i = 0; i < concat->input_count; i++) {
        qm_value *part = qm_node_input(concat, i);
        qm_value *codes =
            part ? qm_add_value_like(part, "_codes", match->values[0]->tensor.dtype) : NULL;
        if (codes)
            qm_convert_like(encoder, concat, part, codes);
        qm_node_set_input(concat, i, codes);
    }
    qm_node_set_output(concat, 0, match->values[0]);
    qm_node_remove(encoder);
    return true;
}

qm_status qm_move_codes(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"MaxPool|GlobalMaxPool|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Split|Pad|Resize|"
         "DepthToSpace|SpaceToDepth|Gather|Expand|Tile|Concat(&DequantizeLinear)",
         decode_later},
        {"Shape|Size(&DequantizeLinear(*))", measure_codes},
        {"QuantizeLinear(Resize(&DequantizeLinear(*)))", interpolate_codes},
        {"QuantizeLinear(Concat)", encode_earlier},
    };
    QM_TRY(qm_rewrite(module, rules, QM_COUNT(rules), err));
    QM_TRY(qm_ops_bind(module, err));
    return qm_fold_constants(module, false, err);
}
