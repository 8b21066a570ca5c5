/* Fast steps need shapes. So where layers follow a shape that depends on data, a plan stops short
 * of them, and hands its tensors to a sequel that is planned during the run. */
#include "engine/steps/steps.h"

/* Each costs a pass over the whole graph. The last one leaves its rest to the reference. */
enum { MOST_SEQUELS = 32 };

static bool awaits_shape(const qm_plan *plan, const qm_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i].value && qm_input_slot(plan, node, i)->kind == QM_SLOT_DYNAMIC)
            return true;
    return false;
}

static bool has_weights(const qm_node *node)
{
    for (size_t i = 1; node->definition->flow == QM_FLOW_COMPUTES && i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        if (input && qm_value_constant(input) && input->tensor.shape.rank >= 2)
            return true;
    }
    return node->definition->weight_axis != NULL;
}

/* A tail without layers, such as a detector's choice of boxes, runs faster than it is planned. */
bool qm_plan_needs_sequel(const qm_plan *plan)
{
    QM_EACH_NODE (node, plan->graph)
        if (awaits_shape(plan, node) && has_weights(node))
            return plan->depth < MOST_SEQUELS;
    return false;
}

bool qm_plan_defers(const qm_plan *plan, const qm_node *node)
{
    return plan->handed && node && awaits_shape(plan, node);
}

static qm_status hand_over(qm_plan *plan, const qm_value *value)
{
    if (!value || qm_plan_defers(plan, value->producer) ||
        plan->slots[value->id].kind == QM_SLOT_KNOWN)
        return QM_OK;
    return qm_slot_in_layout(plan, value, false, &plan->handed[value->id]);
}

qm_status qm_plan_hand_over(qm_plan *plan)
{
    QM_EACH_NODE (node, plan->graph) {
        if (!qm_plan_defers(plan, node))
            continue;
        if (!QM_PUSH(plan->deferred, (qm_step_facts){node, .kernel = "deferred"}))
            return QM_NOMEM(plan->runtime.err);
        for (size_t i = 0; i < node->operand_count; i++)
            QM_TRY(hand_over(plan, node->operands[i].value));
    }
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        QM_TRY(hand_over(plan, plan->graph->outputs.items[i]));
    return QM_OK;
}

bool qm_sequel_fits(const qm_plan *plan)
{
    const qm_plan *sequel = plan->sequel;
    for (size_t id = 0; sequel->graph && id < plan->graph->value_ids; id++)
        if (plan->handed[id] &&
            !qm_shape_equal(&plan->handed[id]->tensor.shape, &sequel->slots[id].tensor.shape))
            return false;
    return sequel->graph != NULL;
}

void qm_sequel_feed(const qm_plan *plan)
{
    for (size_t id = 0; id < plan->graph->value_ids; id++)
        if (plan->handed[id])
            plan->sequel->slots[id].tensor.data = qm_slot_data(plan->handed[id]);
}
