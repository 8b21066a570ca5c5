/* Adding 128 to every code of a tensor and to its zero point changes no value. That is done where
 * all that makes and all that reads the codes can follow: conversions, and moves between them. */
#include <stdlib.h>

#include "engine/integer/integer.h"

enum { SHIFT = 128 };

/* Tensors that moves connect form a set, which changes as one or not at all. */
typedef struct {
    size_t parent;
    bool pinned;
} member;

static member *find(member *members, size_t id)
{
    while (members[id].parent != id)
        id = members[id].parent = members[members[id].parent].parent;
    return &members[id];
}

static bool is_signed(const qm_value *value)
{
    return value && value->tensor.dtype == QM_INT8;
}

/* Of a Pad, the fill moves too. */
static bool passes_codes(const qm_node *node, size_t input)
{
    const bool is_pad = qm_node_is(node, "Pad");
    return qm_moves_elements(node) && is_signed(node->outputs[0]) &&
           (!is_pad || qm_node_input(node, 2)) && input < node->input_count &&
           (qm_op_is_data_input(node->definition, input) || (is_pad && input == 2));
}

static void connect(const qm_node *node, member *members)
{
    qm_affine affine;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *input = node->operands[i].value;
        if (!is_signed(input) || qm_value_constant(input) ||
            (i == 0 && qm_is_decoder(node, &affine)) || node->definition->flow == QM_FLOW_MEASURES)
            continue;
        member *set = find(members, input->id);
        set->pinned |= !passes_codes(node, i);
        for (size_t k = 0; passes_codes(node, i) && k < node->output_count; k++) {
            if (!is_signed(node->outputs[k]))
                continue;
            member *other = find(members, node->outputs[k]->id);
            set->pinned |= other->pinned;
            other->parent = set->parent;
        }
    }
    const bool follows = qm_is_encoder(node, &affine) || passes_codes(node, 0);
    for (size_t k = 0; k < node->output_count; k++)
        if (is_signed(node->outputs[k]))
            find(members, node->outputs[k]->id)->pinned |= !follows || node->outputs[k]->is_output;
}

static void shift_constant(qm_node *node, size_t input)
{
    const qm_value *old = qm_node_input(node, input);
    qm_tensor codes = old->tensor;
    codes.dtype = QM_UINT8;
    qm_value *shifted = qm_graph_add_constant(node->graph, old->name, "_unsigned", &codes);
    for (size_t i = 0; shifted && i < qm_tensor_count(&codes); i++)
        ((uint8_t *)shifted->tensor.data)[i] ^= SHIFT;
    qm_node_set_input(node, input, shifted);
}

static bool changes(member *members, const qm_value *value)
{
    return is_signed(value) && value->producer && !find(members, value->id)->pinned;
}

/* The types of the results are still the old ones here. */
static void shift(qm_node *node, member *members)
{
    qm_affine affine;
    if ((qm_is_encoder(node, &affine) && changes(members, node->outputs[0])) ||
        (qm_is_decoder(node, &affine) && changes(members, qm_node_input(node, 0)))) {
        qm_node_set_input(node, 2,
                          qm_graph_add_scalar(node->graph, node->outputs[0]->name, "_zero_point",
                                              QM_UINT8, affine.zero_point + SHIFT));
        qm_attr_remove(node, "output_dtype");
    } else if (changes(members, node->outputs[0])) {
        for (size_t i = 0; i < node->input_count; i++)
            if (passes_codes(node, i) && qm_value_constant(qm_node_input(node, i)))
                shift_constant(node, i);
    }
}

qm_status qm_make_codes_unsigned(qm_module *module, qm_error *err)
{
    qm_graph *graph = module->graph;
    member *members = calloc(graph->value_ids + 1, sizeof *members);
    if (!members)
        return QM_NOMEM(err);
    for (const qm_value *value = graph->values; value; value = value->next)
        members[value->id] = (member){value->id, .pinned = value->kind == QM_VALUE_INPUT};
    QM_EACH_NODE (node, graph)
        connect(node, members);
    QM_EACH_NODE (node, graph)
        shift(node, members);
    free(members);
    return qm_module_status(module, err);
}
