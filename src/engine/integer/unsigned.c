/* Adding 128 to every code of a tensor and to its zero point changes no value. Each int8 tensor of
 * codes gets such a twin, which conversions and moves make and read in its place. A table joins the
 * two, and is swept away unless something else, such as the caller, has the int8 codes. */
#include <stdlib.h>

#include "engine/integer/integer.h"

enum { SHIFT = 128 };

static bool is_signed(const qm_value *value)
{
    return value && value->tensor.dtype == QM_INT8;
}

static void add_shift(qm_graph *graph, qm_node *before, qm_value *from, qm_value *to)
{
    if (!from || !to)
        return;
    uint8_t shifted[QM_BYTE_CODES];
    for (size_t i = 0; i < QM_BYTE_CODES; i++)
        shifted[i] = (uint8_t)(i ^ SHIFT);
    qm_make_lookup(qm_graph_add_node(graph, before, "qmill.Lookup", NULL, 0, to), from,
                   to->tensor.dtype, shifted);
}

static void read_twin(qm_node *node, size_t input, qm_value **twins)
{
    qm_value *codes = qm_node_input(node, input);
    if (!twins[codes->id]) {
        twins[codes->id] = qm_add_value_like(codes, QM_UNSIGNED_SUFFIX, QM_UINT8);
        add_shift(node->graph, node, codes, twins[codes->id]);
    }
    qm_node_set_input(node, input, twins[codes->id]);
}

static void write_twins(qm_node *node, qm_value **twins)
{
    for (size_t i = 0; i < node->output_count; i++) {
        qm_value *codes = node->outputs[i];
        if (!is_signed(codes))
            continue;
        twins[codes->id] = qm_add_value_like(codes, QM_UNSIGNED_SUFFIX, QM_UINT8);
        qm_node_set_output(node, i, twins[codes->id]);
        add_shift(node->graph, node->next, twins[codes->id], codes);
    }
}

/* Input 2 is a conversion's zero point, and a Pad's fill. */
static void set_code(qm_node *node, int32_t code)
{
    qm_node_set_input(
        node, 2, qm_graph_add_scalar(node->graph, qm_node_label(node), "_code", QM_UINT8, code));
}

/* Weights stay as they are. Of the constants, only the operands of Add and Mul must follow. */
static bool decodes_activation(const qm_node *decoder)
{
    QM_EACH_USE (use, decoder->outputs[0])
        if (qm_node_is(use->node, "Add") || qm_node_is(use->node, "Mul"))
            return true;
    return !qm_value_constant(qm_node_input(decoder, 0));
}

static bool has_twin(const qm_value *value, qm_value *const *twins)
{
    return is_signed(value) && twins[value->id];
}

static bool moves_a_twin(const qm_node *node, qm_value *const *twins)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (qm_op_is_data_input(node->definition, i) && has_twin(qm_node_input(node, i), twins))
            return qm_moves_elements(node);
    return false;
}

static void move_twins(qm_node *node, qm_value **twins)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (is_signed(qm_node_input(node, i)))
            read_twin(node, i, twins);
    if (qm_node_is(node, "Pad") && !qm_node_input(node, 2))
        set_code(node, SHIFT);
    write_twins(node, twins);
}

static void shift(qm_node *node, qm_value **twins)
{
    const qm_value *input = qm_node_input(node, 0);
    qm_affine affine;
    if (qm_is_encoder(node, &affine) && is_signed(node->outputs[0])) {
        set_code(node, affine.zero_point + SHIFT);
        qm_attr_remove(node, "output_dtype");
        write_twins(node, twins);
    } else if (qm_is_decoder(node, &affine) && is_signed(input) && decodes_activation(node)) {
        set_code(node, affine.zero_point + SHIFT);
        read_twin(node, 0, twins);
    } else if (moves_a_twin(node, twins)) {
        move_twins(node, twins);
    } else if (node->definition->flow == QM_FLOW_MEASURES && has_twin(input, twins)) {
        read_twin(node, 0, twins);
    }
}

qm_status qm_make_codes_unsigned(qm_module *module, qm_error *err)
{
    qm_graph *graph = module->graph;
    qm_value **twins = calloc(graph->value_ids + 1, sizeof *twins); /* by value id */
    if (!twins)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph)
        shift(node, twins);
    free(twins);
    qm_graph_sweep(graph);
    return qm_module_status(module, err);
}
