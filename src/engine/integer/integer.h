/* From QDQ, which describes integer arithmetic in floats, to operators that do it in integers. */
#ifndef QM_ENGINE_INTEGER_INTEGER_H
#define QM_ENGINE_INTEGER_INTEGER_H

#include "graph/rewrite.h"
#include "ops/layer.h"

/* Turns int8 activations into uint8, which is what the kernels take. It is exact. */
qm_status qm_make_codes_unsigned(qm_module *module, qm_error *err);
/* Lets codes pass through the operators that only move elements. It is exact. */
qm_status qm_move_codes(qm_module *module, qm_error *err);
qm_status qm_group_integer_operators(qm_module *module, qm_error *err);

/* Replaces a QuantizeLinear, and the elementwise operators before it, by a table, if they depend on
 * one tensor of codes and on scalars only. */
qm_rewrite_fn qm_tabulate;

/* A new value of the same shape. */
static inline qm_value *qm_add_codes_like(const qm_value *like, qm_dtype dtype)
{
    qm_value *codes = qm_graph_add_value(like->graph, like->name, "_codes");
    if (codes)
        codes->tensor = (qm_tensor){dtype, like->tensor.shape, NULL};
    return codes;
}

/* Whether the node converts between float32 and 8-bit codes by one constant map. */
static inline bool qm_is_byte_conversion(const qm_node *node, const char *op, qm_affine *affine)
{
    if (!qm_node_is(node, op))
        return false;
    const qm_dtype from = qm_node_input(node, 0)->tensor.dtype, to = node->outputs[0]->tensor.dtype;
    const qm_dtype codes = from == QM_FLOAT32 ? to : from;
    const qm_value *zero_point = qm_node_input(node, 2);
    return (from == QM_FLOAT32 || to == QM_FLOAT32) && (codes == QM_UINT8 || codes == QM_INT8) &&
           (!zero_point || zero_point->tensor.dtype == codes) && qm_tensor_affine(node, affine);
}

static inline bool qm_is_decoder(const qm_node *node, qm_affine *affine)
{
    return qm_is_byte_conversion(node, "DequantizeLinear", affine);
}

static inline bool qm_is_encoder(const qm_node *node, qm_affine *affine)
{
    return qm_is_byte_conversion(node, "QuantizeLinear", affine);
}

#endif
