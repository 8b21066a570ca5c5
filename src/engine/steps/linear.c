/* The products of the dynamic and weight-only modes. */
#include "engine/linear/linear.h"

#include "ops/floats.h"
#include "ops/packed.h"

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const qm_linear *l = step->state;
    qm_linear_run(l, runtime, qm_slot_data(step->in[0]),
                  qm_tensor_count(&step->in[0]->tensor) / l->depth, runtime->shared_scratch,
                  qm_slot_data(step->out[0]));
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    if (call->in[0]->dtype != QM_FLOAT32 || !qm_settings_are_constant(call->node, 0))
        return false;
    if (qm_node_is(call->node, "com.microsoft.DynamicQuantizeMatMul")) {
        const qm_coded_matrix w = qm_dynamic_weights(call);
        return qm_dynamic_fits(&w);
    }
    const qm_value *zero_points = qm_node_input(call->node, QM_NBITS_ZERO_POINTS);
    return !zero_points || zero_points->tensor.dtype == QM_UINT8;
}

static qm_linear describe(qm_plan *plan, const qm_call *call)
{
    const qm_node *node = call->node;
    const qm_kernels *kernels = &plan->runtime.kernels;
    const size_t depth = qm_dim(call->in[0], -1);
    if (qm_node_is(node, "qmill.HalfMatMul"))
        return qm_float_linear(call->in[1]->data, QM_FLOAT16, depth, qm_dim(call->out, -1),
                               qm_attr_int(node, "transB", 0) != 0, kernels);
    if (qm_node_is(node, "com.microsoft.MatMulNBits")) {
        const qm_block_matrix w = qm_nbits_weights(call);
        return qm_block_linear(&w, depth, qm_nbits_quantizes_inputs(node));
    }
    const qm_coded_matrix w = qm_dynamic_weights(call);
    qm_packed *entry = &plan->packed[node->id];
    if (!entry->data)
        entry->paired = qm_dynamic_can_pair(&w, kernels);
    return qm_dynamic_linear(&w, qm_attr_int(node, "per_token", 0) != 0, entry->paired, kernels);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    qm_linear l = describe(plan, call);
    const size_t rows = qm_tensor_count(call->out) / l.columns;
    l.bias = qm_floats_in(call, qm_linear_bias_input(call->node));
    QM_TRY(qm_linear_pack(plan, call->node, &l, 1));
    plan->shared_bytes = QM_MAX(plan->shared_bytes, qm_round_up(rows * l.row_bytes, QM_CACHE_LINE));
    return qm_add_step(plan, group,
                       &(qm_step_spec){l.form->kernel, run, &l, sizeof l, 0, false, l.scratch_bytes,
                                       (uint64_t)rows * l.depth * l.columns});
}

const qm_lowering qm_lower_linear = {accepts, build};
