#include "engine/integer/conversion.h"

bool qm_converts_bytes(const qm_node *conversion)
{
    const qm_dtype from = qm_node_input(conversion, 0)->tensor.dtype,
                   to = conversion->outputs[0]->tensor.dtype;
    const qm_dtype codes = from == QM_FLOAT32 ? to : from;
    const qm_value *zero_point = qm_node_input(conversion, 2);
    return (from == QM_FLOAT32 || to == QM_FLOAT32) && qm_is_byte_code(codes) &&
           (!zero_point || zero_point->tensor.dtype == codes);
}

bool qm_is_decoder(const qm_node *node, qm_affine *affine)
{
    return qm_node_is(node, "DequantizeLinear") && qm_converts_bytes(node) &&
           qm_tensor_affine(node, affine);
}

bool qm_is_encoder(const qm_node *node, qm_affine *affine)
{
    return qm_node_is(node, "QuantizeLinear") && qm_converts_bytes(node) &&
           qm_tensor_affine(node, affine);
}

qm_value *qm_add_value_like(const qm_value *like, const char *suffix, qm_dtype dtype)
{
    qm_value *value = qm_graph_add_value(like->graph, like->name, suffix);
    if (value)
        value->tensor = (qm_tensor){dtype, like->tensor.shape, NULL};
    return value;
}

void qm_convert_like(const qm_node *model, qm_node *before, qm_value *from, qm_value *to)
{
    qm_node *node =
        qm_graph_add_node(model->graph, before, model->op,
                          QM_INPUTS(from, qm_node_input(model, 1), qm_node_input(model, 2)), to);
    for (const qm_attr *attr = model->attrs; attr; attr = attr->next)
        qm_attr_set(node, attr);
    if (node)
        node->placement = model->placement;
}

void qm_make_lookup(qm_node *node, qm_value *source, qm_dtype dtype, const void *table)
{
    if (!node)
        return;
    const qm_tensor entries = {dtype, {1, {QM_BYTE_CODES}}, (void *)table};
    qm_value *constant =
        qm_graph_add_constant(node->graph, qm_node_label(node), "_table", &entries);
    node->op = "qmill.Lookup";
    node->definition = qm_op_find(node->op);
    qm_node_set_inputs(node, QM_INPUTS(source, constant));
}

bool qm_only_flips(const qm_node *lookup, unsigned bits)
{
    const qm_tensor *table = qm_value_constant(qm_node_input(lookup, 1));
    for (size_t i = 0; table && i <= UINT8_MAX; i++)
        if (((const uint8_t *)table->data)[i] != (i ^ bits))
            return false;
    return table != NULL;
}
