/* Matches the target's patterns, from the last node to the first. */
#include <math.h>

#include "quant/dispatch.h"

static bool is_finite(const qm_tensor *tensor)
{
    const float *numbers = tensor->data;
    bool finite = true;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++)
        finite &= isfinite(numbers[i]) != 0;
    return finite;
}

static bool is_usable(const qm_value *value)
{
    return value->tensor.dtype == QM_FLOAT32 &&
           (!qm_value_constant(value) || is_finite(&value->tensor));
}

static bool contains(const qm_unit *unit, const qm_node *node)
{
    for (size_t i = 0; i < unit->node_count; i++)
        if (unit->nodes[i] == node)
            return true;
    return false;
}

/* The node that the pattern names, or else the one with weights, or else the earliest on the way
 * through first inputs. */
static qm_node *find_root(const qm_unit *unit)
{
    for (size_t i = 0; i < unit->node_count; i++) {
        qm_node *node = unit->nodes[i];
        if (unit->offer->root ? qm_node_is(node, unit->offer->root)
                              : node->definition->weight_axis != NULL)
            return node;
    }
    qm_node *root = unit->last;
    while (qm_node_input(root, 0) && contains(unit, qm_node_input(root, 0)->producer))
        root = qm_node_input(root, 0)->producer;
    return root;
}

static bool takes_input_format(const qm_unit *unit, const qm_use *use)
{
    const qm_value *value = use->value;
    const size_t index = qm_use_index(use);
    if (!value || !qm_dtype_is_float(value->tensor.dtype) || contains(unit, value->producer) ||
        !qm_op_is_data_input(use->node->definition, index))
        return false;
    if (use->node == unit->root)
        return index == 0 || !unit->has_weights;
    return !unit->offer->float_side_inputs && !qm_stored_tensor(value);
}

static const char *check_weights(const qm_unit *unit)
{
    const qm_layer *layer = &unit->layer;
    if (!unit->has_weights)
        return NULL;
    if (!is_usable(layer->weight) || (layer->bias && !is_usable(layer->bias)))
        return "its weights are not finite float32 numbers";
    if (layer->bias && !qm_layer_has_channel_bias(layer))
        return "its bias is not a constant for each channel";
    if (qm_attr_float(unit->root, "alpha", 1) != 1 || qm_attr_float(unit->root, "beta", 1) != 1)
        return "its alpha or beta cannot be folded into its weights";
    /* Integer runtimes have no place for a scale per column of a stack of matrices. */
    return qm_node_is(unit->root, "MatMul") && layer->shape.rank > 2
               ? "its weights are a stack of matrices"
               : NULL;
}

static bool is_depthwise(const qm_unit *unit)
{
    return unit->has_weights && qm_node_is(unit->root, "Conv") && unit->layer.shape.dims[1] == 1 &&
           qm_attr_int(unit->root, "group", 1) == (int64_t)unit->layer.channels;
}

static const qm_config *choose_config(const qm_unit *unit)
{
    for (size_t i = 0; i < unit->offer->config_count; i++)
        if ((unit->offer->configs[i].weight.dtype != QM_FLOAT32) == unit->has_weights)
            return &unit->offer->configs[i];
    return NULL;
}

/* Why the unit cannot be, or NULL. An empty reason only passes the node on to the next pattern. */
static const char *check_unit(const qm_dispatch *dispatch, const qm_unit *unit)
{
    float low, high;
    for (size_t i = 0; i < unit->node_count; i++) {
        const qm_node *node = unit->nodes[i];
        if (qm_decision_of(dispatch, node)->kind != QM_UNSPECIFIED)
            return "";
        if (qm_node_is(node, "Clip") && !qm_clamp_bounds(node, &low, &high))
            return "its bounds are not constant";
        for (size_t k = 0; k < node->input_count; k++)
            if (takes_input_format(unit, &node->operands[k]) && !is_usable(node->operands[k].value))
                return "an input is not made of finite float32 numbers";
    }
    if (unit->last->outputs[0]->tensor.dtype != QM_FLOAT32)
        return "its result is not float32";
    if (unit->offer->when == QM_WHEN_DEPTHWISE && !is_depthwise(unit))
        return "it is not depthwise";
    const char *problem = check_weights(unit);
    return problem ? problem : choose_config(unit) ? NULL : "the target has no formats for it";
}

static qm_status keep_unit(qm_dispatch *dispatch, const qm_unit *draft, qm_error *err)
{
    size_t operands = 0;
    for (size_t i = 0; i < draft->node_count; i++)
        operands += draft->nodes[i]->input_count;
    qm_unit *unit = qm_arena_copy(&dispatch->arena, draft, 1, sizeof *draft);
    qm_node **nodes =
        qm_arena_copy(&dispatch->arena, draft->nodes, draft->node_count, sizeof *nodes);
    qm_use **inputs = QM_NEW(&dispatch->arena, qm_use *, operands);
    if (!unit || !nodes || !inputs)
        return QM_NOMEM(err);
    unit->nodes = nodes;
    unit->inputs = inputs;
    unit->config = *choose_config(unit);
    for (size_t i = 0; i < unit->node_count; i++) {
        *qm_decision_of(dispatch, nodes[i]) = (qm_decision){QM_QUANTIZED, unit, unit->offer->name};
        for (size_t k = 0; k < nodes[i]->input_count; k++)
            if (takes_input_format(unit, &nodes[i]->operands[k]))
                inputs[unit->input_count++] = &nodes[i]->operands[k];
    }
    return QM_OK;
}

static qm_status try_offer(qm_dispatch *dispatch, const qm_offer *offer, qm_node *last,
                           qm_error *err)
{
    qm_match match;
    if (!qm_pattern_match(&offer->pattern, last, &match))
        return QM_OK;
    qm_node *nodes[QM_MAX_TERMS];
    qm_unit unit = {nodes, .last = last, .offer = offer, .placement = dispatch->target->placement,
                    .observer = dispatch->observer};
    for (size_t i = 0; i < offer->pattern.count; i++)
        if (match.nodes[i])
            nodes[unit.node_count++] = match.nodes[i];
    unit.root = find_root(&unit);
    unit.has_weights = qm_layer_of(unit.root, &unit.layer);
    const char *problem = check_unit(dispatch, &unit);
    if (problem && problem[0])
        qm_decision_of(dispatch, last)->reason = problem;
    return problem ? QM_OK : keep_unit(dispatch, &unit, err);
}

static const char *why_no_pattern(const qm_node *node)
{
    if (node->definition->weight_axis && !qm_stored_tensor(qm_node_input(node, 1)))
        return "its weights are not constant";
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->graph)
            return "subgraphs are not quantized";
    return "the target has no pattern for it";
}

qm_status qm_form_units(qm_dispatch *dispatch, qm_error *err)
{
    const qm_target *target = dispatch->target;
    QM_EACH_NODE_REVERSED (node, dispatch->graph) {
        qm_decision *decision = qm_decision_of(dispatch, node);
        for (size_t i = 0; decision->kind == QM_UNSPECIFIED && i < target->offer_count; i++)
            QM_TRY(try_offer(dispatch, &target->offers[i], node, err));
        if (decision->kind == QM_UNSPECIFIED)
            *decision = (qm_decision){QM_FLOAT, NULL,
                                      decision->reason ? decision->reason : why_no_pattern(node)};
    }
    return QM_OK;
}
