#include "quant/units.h"

#include <math.h>

#include "quant/conditions.h"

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

bool qm_unit_contains(const qm_unit *unit, const qm_node *node)
{
    for (size_t i = 0; i < unit->node_count; i++)
        if (unit->nodes[i] == node)
            return true;
    return false;
}

/* The node that the pattern names, or else the one with weights, or else the first innermost. */
static qm_node *find_root(const qm_unit *unit)
{
    for (size_t i = 0; i < unit->node_count; i++) {
        qm_node *node = unit->nodes[i];
        if (unit->offer->root ? qm_node_is(node, unit->offer->root)
                              : node->definition->weight_axis != NULL)
            return node;
    }
    size_t root = 0;
    while (root + 1 < unit->node_count && unit->nodes[root + 1]->outputs[0] &&
           qm_value_sole_reader(unit->nodes[root + 1]->outputs[0]) == unit->nodes[root])
        root++;
    return unit->nodes[root];
}

static bool is_closed(const qm_unit *group)
{
    for (size_t i = 1; i < group->node_count; i++) {
        for (size_t k = 0; k < group->nodes[i]->output_count; k++) {
            const qm_value *result = group->nodes[i]->outputs[k];
            if (result && result->is_output)
                return false;
            for (const qm_use *use = result ? result->uses : NULL; use; use = use->next)
                if (!qm_unit_contains(group, use->node))
                    return false;
        }
    }
    return true;
}

size_t qm_match_group(const qm_offer *offer, qm_node *last, qm_node *nodes[QM_MAX_TERMS])
{
    qm_match match;
    if (!qm_pattern_match(&offer->pattern, last, &match))
        return 0;
    qm_unit group = {.nodes = nodes};
    size_t layers = 0;
    for (size_t i = 0; i < offer->pattern.count; i++) {
        if (!match.nodes[i] || qm_unit_contains(&group, match.nodes[i]))
            continue;
        nodes[group.node_count++] = match.nodes[i];
        layers += offer->pattern.terms[i].shared && match.nodes[i]->definition->weight_axis;
    }
    /* Shared terms that stand for one layer must not take two. */
    return layers < 2 && is_closed(&group) ? group.node_count : 0;
}

qm_unit qm_unit_draft(const qm_offer *offer, qm_node **nodes, size_t count,
                      const qm_setting *setting)
{
    qm_unit unit = {nodes, count, .last = nodes[0], .offer = offer, .setting = *setting};
    unit.root = find_root(&unit);
    unit.group = qm_node_label(unit.root);
    unit.has_weights = qm_layer_of(unit.root, &unit.layer);
    return unit;
}

/* A normalization's statistics, say, are settings rather than operands: codes would ruin them. */
static bool is_parameter(const qm_use *use)
{
    const qm_op *op = use->node->definition;
    return op->flow == QM_FLOW_COMPUTES && !op->weight_axis && qm_stored_tensor(use->value);
}

bool qm_takes_input_format(const qm_unit *unit, const qm_use *use)
{
    const qm_value *value = use->value;
    const size_t index = qm_use_index(use);
    if (!value || !qm_dtype_is_float(value->tensor.dtype) ||
        qm_unit_contains(unit, value->producer) ||
        !qm_op_is_data_input(use->node->definition, index))
        return false;
    if (use->node == unit->root)
        return index == 0 || (!unit->has_weights && !is_parameter(use));
    return !unit->offer->float_side_inputs && !qm_stored_tensor(value);
}

qm_use *qm_layer_input(const qm_unit *unit)
{
    qm_use *use = unit->root->operands;
    while (qm_unit_contains(unit, use->value->producer)) {
        if (!qm_moves_elements(use->value->producer) || unit->offer->float_side_inputs)
            return NULL;
        use = use->value->producer->operands;
    }
    return use;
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

bool qm_config_suits(const qm_config *config, const qm_unit *unit)
{
    return config->mode == QM_MODE_STATIC &&
           (config->weight.dtype != QM_FLOAT32) == unit->has_weights;
}

typedef enum { TOO_NARROW, CAN_BE_NARROWED, EXACT } width_fit;

/* A width that the recipe leaves open must not shrink. */
static width_fit fit_of(const qm_format *format, const qm_format *usual, int asked)
{
    const int bits = (int)qm_dtype_bits(format->dtype);
    if (asked == 0 || format->dtype == QM_FLOAT32)
        return bits >= (int)qm_dtype_bits(usual->dtype) ? EXACT : TOO_NARROW;
    return bits == asked                                       ? EXACT
           : bits > asked && !qm_dtype_is_float(format->dtype) ? CAN_BE_NARROWED
                                                               : TOO_NARROW;
}

static const qm_format *activations_of(const qm_config *config)
{
    return config->input.dtype == QM_FLOAT32 ? &config->output : &config->input;
}

static const char *why_none_suits(const qm_unit *unit)
{
    for (size_t i = 0; i < unit->offer->config_count; i++)
        if (unit->offer->configs[i].mode == QM_MODE_STATIC)
            return unit->has_weights
                       ? "it has weights, and no static config has a format for them"
                       : "it has no constant weights, and every static config expects some";
    return "only the dynamic or the weight-only mode quantizes it";
}

/* The first that suits the unit, unless the recipe asks for other widths. */
static const qm_config *choose_config(const qm_unit *unit, const char **problem)
{
    const qm_config *usual = NULL, *best = NULL;
    width_fit best_fit = TOO_NARROW;
    for (size_t i = 0; i < unit->offer->config_count; i++) {
        const qm_config *config = &unit->offer->configs[i];
        if (!qm_config_suits(config, unit))
            continue;
        usual = usual ? usual : config;
        const width_fit activations =
            fit_of(activations_of(config), activations_of(usual), unit->setting.activation_bits);
        const width_fit weights =
            fit_of(&config->weight, &usual->weight, unit->setting.weight_bits);
        if (QM_MIN(activations, weights) > best_fit) {
            best_fit = QM_MIN(activations, weights);
            best = config;
        }
    }
    *problem = usual ? "the target has no config with the widths that the recipe asks for"
                     : why_none_suits(unit);
    return best;
}

const char *qm_unit_check_tensors(const qm_unit *unit)
{
    float low, high;
    for (size_t i = 0; i < unit->node_count; i++) {
        const qm_node *node = unit->nodes[i];
        if (qm_node_is(node, "Clip") && !qm_clamp_bounds(node, &low, &high))
            return "its bounds are not constant";
        for (size_t k = 0; k < node->input_count; k++)
            if (qm_takes_input_format(unit, &node->operands[k]) &&
                !is_usable(node->operands[k].value))
                return "an input is not made of finite float32 numbers";
    }
    if (!unit->last->outputs[0] || unit->last->outputs[0]->tensor.dtype != QM_FLOAT32)
        return "its result is not float32";
    const char *problem;
    const qm_config *config = choose_config(unit, &problem);
    if (!config)
        return problem;
    if (unit->has_weights && !qm_dtype_is_float(config->input.dtype) && !qm_layer_input(unit))
        return "the input of its weights is computed inside the group";
    return check_weights(unit);
}

const char *qm_unit_check(const qm_unit *unit)
{
    const char *problem = qm_unmet_condition(unit);
    return problem ? problem : qm_unit_check_tensors(unit);
}

static void apply_setting(qm_unit *unit)
{
    const qm_setting *setting = &unit->setting;
    qm_config *config = &unit->config;
    const char *unused;
    *config = *choose_config(unit, &unused);
    config->input = qm_format_with_bits(config->input, setting->activation_bits);
    config->output = qm_format_with_bits(config->output, setting->activation_bits);
    config->weight = qm_format_with_bits(config->weight, setting->weight_bits);
    unit->placement = setting->target->placement;
    unit->observer = setting->observer;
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
    apply_setting(unit);
    for (size_t i = 0; i < unit->node_count; i++) {
        *qm_decision_of(dispatch, nodes[i]) =
            (qm_decision){QM_QUANTIZED, unit, unit->offer->name, unit->setting};
        for (size_t k = 0; k < nodes[i]->input_count; k++)
            if (qm_takes_input_format(unit, &nodes[i]->operands[k]))
                inputs[unit->input_count++] = &nodes[i]->operands[k];
    }
    return QM_OK;
}

/* Each node is a unit to itself, and the group lives on in the reports. */
static qm_status keep_apart(qm_dispatch *dispatch, const qm_unit *group, qm_error *err)
{
    for (size_t i = 0; i < group->node_count; i++) {
        qm_unit part = qm_unit_draft(group->offer, &group->nodes[i], 1, &group->setting);
        part.group = group->group;
        const char *problem = qm_unit_check_tensors(&part);
        if (problem)
            qm_dispatch_demote(dispatch, &part, problem);
        else
            QM_TRY(keep_unit(dispatch, &part, err));
    }
    return QM_OK;
}

qm_status qm_unit_keep(qm_dispatch *dispatch, const qm_unit *draft, qm_error *err)
{
    return draft->offer->quantized_inside ? keep_apart(dispatch, draft, err)
                                          : keep_unit(dispatch, draft, err);
}
