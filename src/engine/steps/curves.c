/* Gelu, Sigmoid and Tanh of floats, and the layer norms along the last axis. */
#include "engine/steps/curves.h"

#include "ops/floats.h"

typedef struct {
    const char *kernel;
    qm_curve_fn *curve; /* NULL for a norm */
    qm_norm norm;
    size_t row; /* 0 for a function of each element */
} state;

static void run_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const state *s = step->state;
    const float *x = qm_slot_data(step->in[0]);
    float *y = qm_slot_data(step->out[0]);
    if (s->row == 0)
        s->curve(end - first, x + first, y + first);
    for (size_t at = first * s->row; at < end * s->row; at += s->row)
        qm_curve_kernels_for(runtime->kernels.isa)->normalize(s->row, x + at, y + at, &s->norm);
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor) / QM_MAX(s->row, 1),
                 step->facts.bytes, run_span);
    return QM_OK;
}

static bool is_row_vector(const qm_tensor *tensor, size_t row)
{
    return !tensor || (tensor->dtype == QM_FLOAT32 && tensor->shape.rank == 1 &&
                       qm_tensor_count(tensor) == row);
}

static state describe_norm(const qm_call *call, size_t row)
{
    const qm_node *node = call->node;
    const bool centred = qm_node_is(node, "LayerNormalization");
    const qm_tensor *bias = centred ? call->in[2] : NULL;
    if (node->output_count > 1 || !qm_settings_are_constant(node, 0) ||
        !is_row_vector(call->in[1], row) || !is_row_vector(bias, row))
        return (state){0};
    const qm_norm norm = {call->in[1]->data, bias ? bias->data : NULL,
                          qm_attr_float(node, "epsilon", 1e-5F), centred};
    return (state){"normalize", NULL, norm, row};
}

/* It has no kernel's name if there is no kernel. */
static state describe(const qm_plan *plan, const qm_call *call)
{
    const qm_curve_kernels *kernels = qm_curve_kernels_for(plan->runtime.kernels.isa);
    const qm_node *node = call->node;
    const qm_tensor *x = call->in[0];
    if (!kernels || x->dtype != QM_FLOAT32)
        return (state){0};
    if (qm_node_is(node, "Sigmoid"))
        return (state){"sigmoid", .curve = kernels->sigmoid};
    if (qm_node_is(node, "Tanh"))
        return (state){"tanh", .curve = kernels->tanh};
    if (qm_node_is(node, "Gelu")) {
        const char *form = qm_attr_string(node, "approximate", "none");
        if (qm_same(form, "tanh"))
            return (state){"gelu", .curve = kernels->tanh_gelu};
        return (state){qm_same(form, "none") ? "gelu" : NULL, .curve = kernels->gelu};
    }
    const int64_t axis = qm_attr_int(node, "axis", -1);
    if (axis != -1 && axis != x->shape.rank - 1)
        return (state){0};
    return describe_norm(call, qm_dim(x, -1));
}

qm_curve_fn *qm_gelu_kernel(const qm_plan *plan, const qm_call *call)
{
    const state s = qm_node_is(call->node, "Gelu") ? describe(plan, call) : (state){0};
    return s.kernel ? s.curve : NULL;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    return describe(plan, group->call).kernel != NULL;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const state s = describe(plan, group->call);
    const bool last = s.row == 0 && qm_input_slot(plan, group->last, 0)->channels_last;
    return qm_add_step(plan, group, &(qm_step_spec){s.kernel, run, &s, sizeof s, last, last, 0, 0});
}

const qm_lowering qm_lower_curve = {accepts, build};
