/* A device without floats subtracts by adding the opposite. Mirroring the codes and the zero point
 * gives that exactly. */
#include "engine/integer/integer.h"

static bool add_opposite(qm_graph *graph, const qm_match *match)
{
    qm_node *sub = match->nodes[0];
    const qm_node *decoder = qm_node_input(sub, 1)->producer;
    qm_value *codes = qm_node_input(decoder, 0);
    qm_affine affine;
    if (!qm_adds_in_integers(&sub->placement.arithmetic) || !qm_is_decoder(decoder, &affine) ||
        codes->tensor.dtype != QM_UINT8 || qm_stored_tensor(qm_node_input(sub, 0)) ||
        qm_value_constant(codes))
        return false;
    uint8_t mirror[QM_BYTE_CODES];
    for (size_t i = 0; i < QM_BYTE_CODES; i++)
        mirror[i] = (uint8_t)(UINT8_MAX - i);
    qm_value *mirrored = qm_add_value_like(codes, "_mirrored", QM_UINT8);
    qm_value *opposite = qm_add_value_like(codes, "_opposite", QM_FLOAT32);
    qm_value *zero_point = qm_graph_add_scalar(graph, codes->name, "_mirrored_zero", QM_UINT8,
                                               UINT8_MAX - affine.zero_point);
    qm_make_lookup(qm_graph_add_node(graph, sub, "qmill.Lookup", NULL, 0, mirrored), codes,
                   QM_UINT8, mirror);
    qm_graph_add_node(graph, sub, "DequantizeLinear",
                      QM_INPUTS(mirrored, qm_node_input(decoder, 1), zero_point), opposite);
    sub->op = "Add";
    qm_node_set_input(sub, 1, opposite);
    return true;
}

qm_status qm_add_opposites(qm_module *module, qm_error *err)
{
    static const qm_rule rule = {"Sub(&DequantizeLinear, &DequantizeLinear)", add_opposite};
    return qm_rewrite(module, &rule, 1, err);
}
