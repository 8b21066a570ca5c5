#include "graph/graph.h"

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
