/* Gives every value a slot with its shape, and computes at once what follows from shapes alone. */
#include <stdlib.h>

#include "engine/plan.h"

/* The kind of slot that the node's results get. */
static qm_slot_kind classify(const qm_plan *plan, const qm_node *node)
{
    const qm_op *op = node->definition;
    bool known = true, shaped = op->shape != NULL;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        const qm_slot_kind kind = operand ? plan->slots[operand->id].kind : QM_SLOT_KNOWN;
        if (kind == QM_SLOT_DYNAMIC)
            return QM_SLOT_DYNAMIC;
        if (kind != QM_SLOT_KNOWN && op->flow != QM_FLOW_MEASURES) {
            known = false;
            shaped &= i >= 32 || !(op->shape_inputs & QM_INPUT(i));
        }
    }
    /* A watcher wants to see its values on every run. */
    for (size_t i = 0; i < node->output_count; i++)
        known &= !qm_plan_watches(plan, node->outputs[i]);
    return known ? QM_SLOT_KNOWN : shaped ? QM_SLOT_ARENA : QM_SLOT_DYNAMIC;
}

/* What would cost too much now is left to the runs. */
static qm_status foresee(const qm_call *call, qm_allowance *allowance, qm_slot_kind *kind)
{
    bool done = true;
    if (*kind == QM_SLOT_KNOWN)
        QM_TRY(qm_call_ahead(call, allowance, &done));
    if (!done)
        *kind = call->node->definition->shape ? QM_SLOT_ARENA : QM_SLOT_DYNAMIC;
    return *kind == QM_SLOT_ARENA ? qm_call_shape(call) : QM_OK;
}

static qm_status shape_node(qm_plan *plan, const qm_node *node, qm_allowance *allowance)
{
    qm_call *call = &plan->calls[node->id];
    QM_TRY(qm_call_init(call, node, &plan->arena, plan->runtime.err));
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i].value)
            call->in[i] = &plan->slots[node->operands[i].value->id].tensor;

    qm_slot_kind kind = classify(plan, node);
    const qm_status status = foresee(call, allowance, &kind);
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i]) {
            free(call->out[i].data); /* an If gives all that its branch does */
            continue;
        }
        qm_slot *slot = &plan->slots[node->outputs[i]->id];
        slot->tensor = call->out[i];
        slot->kind = kind;
        slot->owns_data = kind != QM_SLOT_ARENA;
    }
    return status;
}

qm_status qm_declared_inputs(const qm_graph *graph, qm_arena *arena, qm_tensor **out, qm_error *err)
{
    qm_tensor *inputs = *out = QM_NEW(arena, qm_tensor, graph->inputs.count);
    if (!inputs)
        return QM_NOMEM(err);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const qm_value *input = graph->inputs.items[i];
        inputs[i] = input->tensor;
        if (inputs[i].shape.dims[0] == QM_UNKNOWN)
            inputs[i].shape.dims[0] = 1;
        if (qm_shape_check(&inputs[i].shape, NULL) != QM_OK)
            return QM_FAIL(err, QM_ERR_DATA, "input '%s' has the open shape %s", input->name,
                           qm_shape_text(&input->tensor.shape).text);
    }
    return QM_OK;
}

static qm_status make_slots(qm_plan *plan)
{
    const qm_graph *graph = plan->graph;
    plan->slots = QM_NEW(&plan->arena, qm_slot, graph->value_ids);
    plan->calls = QM_NEW(&plan->arena, qm_call, graph->node_ids);
    if (!plan->slots || !plan->calls)
        return QM_NOMEM(plan->runtime.err);
    for (const qm_value *value = graph->values; value; value = value->next) {
        qm_slot *slot = &plan->slots[value->id];
        *slot = (qm_slot){.tensor = value->tensor, .value = value, .base = slot};
    }
    return QM_OK;
}

qm_status qm_plan_shapes(qm_plan *plan, const qm_tensor *inputs)
{
    const qm_graph *graph = plan->graph;
    QM_TRY(make_slots(plan));
    for (size_t i = 0; i < graph->inputs.count; i++) {
        qm_slot *slot = &plan->slots[graph->inputs.items[i]->id];
        slot->tensor = (qm_tensor){inputs[i].dtype, inputs[i].shape, NULL};
        slot->kind = QM_SLOT_INPUT;
    }
    qm_allowance allowance = qm_allowance_ahead(graph->module);
    QM_EACH_NODE (node, graph)
        QM_TRY(shape_node(plan, node, &allowance));
    return QM_OK;
}

qm_status qm_plan_sequel_shapes(qm_plan *plan, const qm_plan *before)
{
    QM_TRY(make_slots(plan));
    for (const qm_value *value = plan->graph->values; value; value = value->next) {
        const qm_slot *earlier = &before->slots[value->id];
        qm_slot *slot = &plan->slots[value->id];
        slot->tensor = earlier->tensor;
        slot->kind = earlier->kind == QM_SLOT_KNOWN ? QM_SLOT_KNOWN : QM_SLOT_INPUT;
        if (slot->kind == QM_SLOT_INPUT)
            slot->tensor.data = NULL;
    }
    qm_allowance allowance = qm_allowance_ahead(plan->graph->module);
    for (size_t i = 0; i < before->deferred.count; i++)
        QM_TRY(shape_node(plan, before->deferred.items[i].node, &allowance));
    return QM_OK;
}
