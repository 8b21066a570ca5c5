/* A MatMul of single rows with matrices that each run brings, as a decoder's attention has with its
 * cache. Each element is read once, so packing would cost more than the product. */
#include "engine/steps/steps.h"
#include "kernels/curves.h"
#include "ops/floats.h"

typedef struct {
    qm_shape a_batch, b_batch, batch;
    size_t depth, columns;
    qm_vector_product_fn *multiply;
} state;

static void run_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    (void)runtime;
    const state *s = step->state;
    const float *a = qm_slot_data(step->in[0]), *b = qm_slot_data(step->in[1]);
    float *y = qm_slot_data(step->out[0]);
    for (size_t i = first; i < end; i++)
        s->multiply(s->depth, s->columns,
                    a + qm_broadcast_index(&s->a_batch, &s->batch, i) * s->depth,
                    b + qm_broadcast_index(&s->b_batch, &s->batch, i) * s->depth * s->columns,
                    y + i * s->columns);
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_run_spans(step, runtime, qm_shape_count(&s->batch), step->facts.bytes, run_span);
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const qm_tensor *a = call->in[0];
    return qm_curve_kernels_for(plan->runtime.kernels.isa) && a->dtype == QM_FLOAT32 &&
           a->shape.rank > 2 && call->in[1]->shape.rank > 2 && qm_dim(a, -2) == 1 &&
           !qm_value_constant(qm_node_input(call->node, 1));
}

static qm_shape batch_of(const qm_tensor *matrices)
{
    qm_shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const qm_curve_kernels *kernels = qm_curve_kernels_for(plan->runtime.kernels.isa);
    const state s = {batch_of(call->in[0]),
                     batch_of(call->in[1]),
                     batch_of(call->out),
                     qm_dim(call->in[0], -1),
                     qm_dim(call->out, -1),
                     qm_attr_int(call->node, "transB", 0) ? kernels->dot_rows
                                                          : kernels->weigh_rows};
    return qm_add_step(plan, group,
                       &(qm_step_spec){"vector_f32", run, &s, sizeof s,
                                       .macs = (uint64_t)qm_tensor_count(call->out) * s.depth});
}

const qm_lowering qm_lower_vector = {accepts, build};
