/* Restates what some devices do in the forms that the later stages know. All of it is exact. */
#include "engine/integer/integer.h"

static qm_dtype byte_type_for(qm_dtype dtype)
{
    return dtype == QM_INT4 ? QM_INT8 : dtype == QM_UINT4 ? QM_UINT8 : QM_UNDEFINED;
}

static void widen_constant(qm_node *node, size_t input, qm_dtype dtype)
{
    const qm_value *narrow = qm_node_input(node, input);
    const qm_tensor zeros = {dtype, narrow->tensor.shape, NULL};
    qm_value *wide = qm_graph_add_constant(node->graph, narrow->name, "_bytes", &zeros);
    if (wide)
        qm_convert(dtype, wide->tensor.data, narrow->tensor.dtype, narrow->tensor.data,
                   qm_tensor_count(&zeros));
    qm_node_set_input(node, input, wide);
}

static bool is_plain_decoder(const qm_node *node, qm_dtype codes)
{
    const qm_tensor *zero_point =
        qm_node_is(node, "DequantizeLinear") ? qm_value_constant(qm_node_input(node, 2)) : NULL;
    return zero_point && zero_point->dtype == codes && qm_attr_int(node, "block_size", 0) == 0;
}

/* Weights stay narrow unless they meet codes. */
static bool widen_stored_nibbles(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *decoder = match->nodes[0];
    const qm_dtype narrow = match->values[1]->tensor.dtype, dtype = byte_type_for(narrow);
    bool meets_codes = false;
    QM_EACH_USE (use, match->values[0]) {
        const qm_value *other = qm_node_input(use->node, qm_use_index(use) == 0);
        meets_codes |= other && qm_node_is(other->producer, "DequantizeLinear");
    }
    if (dtype == QM_UNDEFINED || !meets_codes || !is_plain_decoder(decoder, narrow))
        return false;
    widen_constant(decoder, 0, dtype);
    widen_constant(decoder, 2, dtype);
    return true;
}

/* 4-bit codes become bytes that are clipped. */
static bool widen_nibbles(qm_graph *graph, const qm_match *match)
{
    qm_node *encoder = match->nodes[0];
    qm_value *codes = match->values[0];
    const qm_format narrow = qm_format_of(codes->tensor.dtype);
    const qm_dtype dtype = byte_type_for(narrow.dtype);
    if (dtype == QM_UNDEFINED || codes->is_output)
        return false;
    QM_EACH_USE (use, codes)
        if (qm_use_index(use) != 0 || !is_plain_decoder(use->node, narrow.dtype))
            return false;
    QM_EACH_USE (use, codes)
        widen_constant(use->node, 2, dtype);
    widen_constant(encoder, 2, dtype);
    qm_attr_remove(encoder, "output_dtype");
    qm_value *bytes = qm_add_value_like(codes, "_bytes", dtype);
    codes->tensor.dtype = dtype;
    codes->declaration = (qm_bytes){0};
    qm_node_set_output(encoder, 0, bytes);
    qm_graph_add_node(
        graph, encoder->next, "Clip",
        QM_INPUTS(bytes, qm_graph_add_scalar(graph, codes->name, "_low", dtype, narrow.min),
                  qm_graph_add_scalar(graph, codes->name, "_high", dtype, narrow.max)),
        codes);
    return true;
}

/* The largest of some codes is the code of the largest value, so a pool that is fused with its
 * layer can follow the requantization. */
static bool encode_before_pool(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *encoder = match->nodes[0], *pool = match->nodes[1];
    qm_value *exact = match->values[2], *codes = match->values[0];
    if (!pool->placement.platform || pool->output_count > 1 || !qm_converts_bytes(encoder) ||
        !exact->producer || qm_node_is(exact->producer, "DequantizeLinear") ||
        qm_attr_int(encoder, "axis", 1) != 1)
        return false;
    qm_value *unpooled = qm_add_value_like(exact, "_codes", codes->tensor.dtype);
    qm_convert_like(encoder, pool, exact, unpooled);
    qm_node_set_input(pool, 0, unpooled);
    qm_node_set_output(pool, 0, codes);
    qm_node_remove(encoder);
    return true;
}

qm_status qm_restate_conversions(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"DequantizeLinear(const)", widen_stored_nibbles},
        {"QuantizeLinear(*, const, const)", widen_nibbles},
        {"QuantizeLinear(MaxPool(*), const)", encode_before_pool},
    };
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
