#include "quant/conditions.h"

#include "quant/guards.h"
#include "quant/units.h"

static bool is_all_ones(const qm_node *node, const char *attribute)
{
    const qm_ints values = qm_attr_ints(node, attribute);
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i] != 1)
            return false;
    return true;
}

static bool has_groups(const qm_unit *unit, size_t count)
{
    return unit->has_weights && qm_node_is(unit->root, "Conv") &&
           qm_attr_int(unit->root, "group", 1) == (int64_t)count;
}

static bool is_depthwise(const qm_unit *unit)
{
    return has_groups(unit, unit->layer.channels) && unit->layer.shape.dims[1] == 1;
}

static bool is_plain_3x3(const qm_unit *unit)
{
    const qm_shape *shape = &unit->layer.shape;
    return has_groups(unit, 1) && shape->rank == 4 && shape->dims[2] == 3 && shape->dims[3] == 3 &&
           is_all_ones(unit->root, "strides") && is_all_ones(unit->root, "dilations");
}

/* The one tensor that the unit reads from outside, if there is no other. */
static const qm_value *only_input(const qm_unit *unit, bool counts_constants)
{
    const qm_value *only = NULL;
    for (size_t i = 0; i < unit->node_count; i++) {
        for (size_t k = 0; k < unit->nodes[i]->input_count; k++) {
            const qm_value *input = qm_node_input(unit->nodes[i], k);
            if (!input || qm_unit_contains(unit, input->producer) ||
                !qm_op_is_data_input(unit->nodes[i]->definition, k) ||
                (!counts_constants && qm_stored_tensor(input)))
                continue;
            if (only && only != input)
                return NULL;
            only = input;
        }
    }
    return only;
}

static bool converts(const qm_node *node)
{
    return qm_node_is(node, "Cast") || qm_node_is(node, "QuantizeLinear") ||
           qm_node_is(node, "DequantizeLinear") || qm_is_guard(node) ||
           (qm_node_is(node, "Clip") &&
            qm_node_is(qm_value_sole_reader(node->outputs[0]), "QuantizeLinear"));
}

static bool is_at_input(const qm_unit *unit)
{
    const qm_value *input = only_input(unit, false);
    while (input && converts(input->producer))
        input = qm_node_input(input->producer, 0);
    return input && input->kind == QM_VALUE_INPUT;
}

const char *qm_unmet_condition(const qm_unit *unit)
{
    switch (unit->offer->when) {
    case QM_WHEN_DEPTHWISE:
        return is_depthwise(unit) ? NULL : "it is not depthwise";
    case QM_WHEN_UNARY:
        return only_input(unit, true) ? NULL : "it has more than one input";
    case QM_WHEN_PLAIN_POOL:
        return qm_is_odd_pool(unit->root) ? "its window is dilated, or counts padding in ceil mode"
                                          : NULL;
    case QM_WHEN_PLAIN_3X3:
        return is_plain_3x3(unit) ? NULL : "it is not a plain 3x3 convolution";
    case QM_WHEN_AT_INPUT:
        return is_at_input(unit) ? NULL : "it does not work on an input of the model alone";
    case QM_WHEN_BINARY:
        return qm_stored_tensor(qm_node_input(unit->root, 0)) ||
                       qm_stored_tensor(qm_node_input(unit->root, 1))
                   ? "an input is constant"
                   : NULL;
    default:
        return NULL;
    }
}
