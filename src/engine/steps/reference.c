/* A node that has no fast step runs on its reference implementation. */
#include <stdlib.h>

#include "engine/steps/steps.h"

typedef struct {
    qm_call call;
    qm_tensor *inputs; /* what call.in points to */
    bool dynamic;
} state;

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_call call = s->call;
    call.err = runtime->err;
    for (size_t i = 0; i < step->in_count; i++) {
        if (step->in[i] && s->dynamic)
            s->inputs[i] = step->in[i]->tensor;
        if (step->in[i])
            s->inputs[i].data = qm_slot_data(step->in[i]);
    }
    for (size_t i = 0; i < step->out_count; i++)
        call.out[i].data = step->out[i] && !s->dynamic ? qm_slot_data(step->out[i]) : NULL;
    if (!s->dynamic)
        return qm_call_run(&call);

    const qm_status status = qm_call_evaluate(&call);
    for (size_t i = 0; i < step->out_count; i++) {
        free(step->out[i] ? step->out[i]->tensor.data : call.out[i].data);
        if (step->out[i])
            step->out[i]->tensor = call.out[i];
    }
    return status;
}

/* An elementwise operator does not care in which order the axes stand, so it need not undo a
 * channels-last input, provided that every input can be seen in that order. */
static bool can_stay_channels_last(const qm_plan *plan, const qm_call *call)
{
    const qm_node *node = call->node;
    const int rank = call->out[0].shape.rank;
    const size_t size = qm_dtype_size(call->out[0].dtype);
    if (node->definition->flow != QM_FLOW_ELEMENTWISE || (size != 1 && size != 4))
        return false;
    bool any = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!call->in[i] || qm_tensor_count(call->in[i]) == 1)
            continue;
        const qm_slot *slot = qm_input_slot(plan, node, i);
        const qm_shape wide = qm_shape_with_rank(&slot->tensor.shape, rank);
        const bool last = slot->channels_last && qm_layout_matters(&slot->tensor.shape);
        if (last ? slot->tensor.shape.rank != rank : qm_layout_matters(&wide))
            return false;
        any |= last;
    }
    return any;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *planned = group->call;
    const qm_node *node = planned->node;
    state s = {.inputs = QM_NEW(&plan->arena, qm_tensor, node->operand_count)};
    if (!s.inputs)
        return QM_NOMEM(plan->runtime.err);
    QM_TRY(qm_call_init(&s.call, node, &plan->arena, plan->runtime.err));
    for (size_t i = 0; i < node->output_count; i++)
        s.dynamic |= node->outputs[i] && plan->slots[node->outputs[i]->id].kind == QM_SLOT_DYNAMIC;
    const bool permuted = !s.dynamic && can_stay_channels_last(plan, planned);

    uint32_t layouts = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!planned->in[i])
            continue;
        s.inputs[i] = *planned->in[i];
        s.call.in[i] = &s.inputs[i];
        const bool stays = permuted || node->definition->flow == QM_FLOW_MEASURES;
        if (stays && qm_input_slot(plan, node, i)->channels_last)
            layouts |= QM_INPUT(QM_MIN(i, 31));
        if (permuted && qm_tensor_count(&s.inputs[i]) != 1) {
            const qm_shape wide =
                qm_shape_with_rank(&s.inputs[i].shape, planned->out[0].shape.rank);
            s.inputs[i].shape = qm_stored_shape(&wide, true);
        }
    }
    for (size_t i = 0; i < node->output_count; i++)
        s.call.out[i].shape = qm_stored_shape(&planned->out[i].shape, permuted);
    return qm_add_step(plan, group,
                       &(qm_step_spec){"reference", run, &s, sizeof s, layouts, permuted, 0, 0});
}

const qm_lowering qm_lower_reference = {NULL, build};

static bool accepts_view(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    return group->last->definition->flow == QM_FLOW_VIEW;
}

static qm_status build_view(qm_plan *plan, const qm_group *group)
{
    return qm_add_step(plan, group, &(qm_step_spec){.kernel = "view"});
}

const qm_lowering qm_lower_view = {accepts_view, build_view};
