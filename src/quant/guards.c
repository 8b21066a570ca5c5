#include "quant/guards.h"

#include "graph/edit.h"
#include "ops/layer.h"

static bool passes_codes(const qm_node *node)
{
    return qm_node_is(node, "MaxPool") || qm_moves_elements(node);
}

/* The optimizer carries a DequantizeLinear forward through nodes that only move elements. */
static bool comes_decoded(const qm_value *value)
{
    const qm_node *source = value->producer;
    while (source && qm_node_input(source, 0) && passes_codes(source))
        source = qm_node_input(source, 0)->producer;
    return qm_node_is(source, "DequantizeLinear");
}

static bool is_unusual(const qm_value *codes)
{
    return qm_dtype_is_float(codes->tensor.dtype) || qm_dtype_bits(codes->tensor.dtype) < 8;
}

/* The optimizer takes all codes for 8-bit or 16-bit integers. It fails on a clamp before others,
 * and fuses them into operators that have no such form. */
static bool meets_unusual_codes(const qm_node *node)
{
    const qm_node *source = qm_node_input(node, 0) ? qm_node_input(node, 0)->producer : NULL;
    if (qm_node_is(source, "DequantizeLinear"))
        return passes_codes(node) && is_unusual(qm_node_input(source, 0));
    if (!source || !qm_node_is(node, "QuantizeLinear") || !is_unusual(node->outputs[0]) ||
        qm_node_is(source, "Sum"))
        return false;
    return qm_node_is(source, "Clip") || qm_node_is(source, "Relu") || passes_codes(source) ||
           (qm_node_input(source, 0) && comes_decoded(qm_node_input(source, 0)));
}

/* The optimizer quantizes the weights of a float layer that reads codes, and merges two conversions
 * in a row into one with a scale of its own. */
static bool needs_guard(const qm_node *node)
{
    const qm_value *input = qm_node_input(node, 0);
    if (qm_node_is(node, "QuantizeLinear"))
        return qm_node_is(input->producer, "DequantizeLinear") && !qm_stored_tensor(input);
    const bool is_layer =
        node->definition->weight_axis && qm_value_constant(qm_node_input(node, 1));
    return (is_layer || (qm_is_odd_pool(node) && !node->placement.platform)) &&
           comes_decoded(input);
}

/* A Sum of one input is the cheapest node that the optimizer neither removes nor sees through. */
void qm_guard_floats(qm_graph *graph)
{
    QM_EACH_NODE_REVERSED (node, graph) {
        if (!needs_guard(node) && !meets_unusual_codes(node))
            continue;
        qm_value *input = qm_node_input(node, 0);
        qm_value *guarded = qm_graph_add_value(graph, input->name, "_guarded");
        qm_graph_add_node(graph, node, "Sum", QM_INPUTS(input), guarded);
        if (guarded)
            qm_node_set_input(node, 0, guarded);
    }
}
