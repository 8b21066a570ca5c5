#include "graph/graph.h"

const qm_tensor *qm_stored_tensor(const qm_value *value)
{
    if (value && qm_node_is(value->producer, "DequantizeLinear"))
        value = qm_node_input(value->producer, 0);
    return qm_value_constant(value);
}

const char *qm_node_label(const qm_node *node)
{
    for (size_t i = 0; !node->name[0] && i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i]->name;
    return node->name;
}

qm_status qm_node_locate(const qm_node *node, qm_status status, qm_error *err)
{
    if (status != QM_OK)
        qm_error_locate(err, "node '%s' (%s)", qm_node_label(node), node->op);
    return status;
}
