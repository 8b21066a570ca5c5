#include "engine/steps/cluster.h"

#include <math.h>

/* A node that reads only the shape has run when planning, unless its result is watched. */
static bool has_more_readers(const qm_plan *plan, const qm_value *value, size_t most)
{
    size_t count = 0;
    QM_EACH_USE (use, value)
        if (qm_result_kind(plan, use->node) != QM_SLOT_KNOWN && ++count > most)
            return true;
    return value->is_output || qm_plan_watches(plan, value);
}

const qm_node *qm_cluster_take(qm_cluster *cluster, const qm_value *value, size_t readers)
{
    const qm_node *node = value->producer;
    if (!node || node->output_count != 1 || cluster->inner_count == QM_MOST_CLUSTER_NODES ||
        !qm_is_plain(cluster->plan, node) || has_more_readers(cluster->plan, value, readers))
        return NULL;
    return cluster->inner[cluster->inner_count++] = node;
}

size_t qm_cluster_read(qm_cluster *cluster, const qm_value *value)
{
    cluster->inputs[cluster->input_count] = value;
    return cluster->input_count++;
}

bool qm_cluster_number(const qm_cluster *cluster, const qm_value *value, float *number)
{
    const qm_slot *slot = &cluster->plan->slots[value->id];
    if (slot->kind != QM_SLOT_KNOWN || slot->tensor.dtype != QM_FLOAT32 ||
        qm_tensor_count(&slot->tensor) != 1)
        return false;
    *number = *(const float *)slot->tensor.data;
    return true;
}

const qm_value *qm_cluster_scaled(const qm_cluster *cluster, const qm_node *node, float *factor)
{
    const bool divides = qm_node_is(node, "Div");
    for (size_t input = divides; (divides || qm_node_is(node, "Mul")) && input < 2; input++) {
        float number;
        if (!qm_cluster_number(cluster, qm_node_input(node, input), &number))
            continue;
        const float product = divides ? *factor / number : *factor * number;
        if (!isnormal(product))
            return NULL;
        *factor = product;
        return qm_node_input(node, !input);
    }
    return NULL;
}
