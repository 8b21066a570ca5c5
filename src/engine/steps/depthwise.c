/* Convolution with one filter for each channel. */
#include "engine/steps/weights.h"
#include "engine/steps/window.h"

typedef struct {
    qm_weights weights;
    void *packed;
} state;

static void convolve(const void *context, const qm_kernels *kernels, const qm_sweep *sweep,
                     size_t row)
{
    (void)row;
    const state *s = context;
    if (s->weights.filters.integer)
        kernels->depthwise_u8(sweep, s->packed, &s->weights.requant);
    else
        kernels->depthwise_f32(sweep, s->packed, s->weights.bounds);
}

/* This must not depend on the input's size, since the packed weights outlast the plan. */
static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const int64_t channels = call->in[0]->shape.dims[1];
    return call->in[0]->shape.rank <= 4 && qm_attr_int(call->node, "group", 1) == channels &&
           call->out[0].shape.dims[1] == channels && qm_weights_are_constant(call) &&
           qm_weights_fit(call, (size_t)channels) && !qm_weights_have_zero_points(call);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    qm_window window;
    QM_TRY(qm_window_of(group->call, qm_product_of(group->call).weight, &window));
    state s;
    QM_TRY(qm_weights_read(plan, group, window.channels, &s.weights));
    qm_filters *filters = &s.weights.filters;
    filters->count = window.channels;
    filters->channels = 1;
    filters->taps = filters->filter_stride = window.taps;

    const qm_kernels *kernels = &plan->runtime.kernels;
    const qm_block block =
        filters->integer ? kernels->depthwise_u8_block : kernels->depthwise_f32_block;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, group->call->node, qm_depthwise_bytes(filters, block), &s.packed,
                            &fresh));
    if (fresh)
        qm_pack_depthwise(filters, block, s.packed);
    return qm_add_window_step(
        plan, group, &window,
        &(qm_window_spec){filters->integer ? "depthwise_u8" : "depthwise_f32", convolve, &s,
                          sizeof s, (float)filters->input_zero_point, .multiplies = true});
}

const qm_lowering qm_lower_depthwise = {accepts, build};
