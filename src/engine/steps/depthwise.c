/* Convolution with one filter for each channel.
 *
 * The kernels know no zero point of the weights. So a filter that has one gets a second set of taps
 * on the same pixels, whose weights take it off again. */
#include "engine/steps/strips.h"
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

/* The lowest code has no opposite, so it cannot be taken off. */
static bool has_lowest_zero_point(const qm_call *call, size_t channels)
{
    for (size_t c = 0; qm_product_of(call).integer && c < channels; c++)
        if (qm_call_affine(call, QM_SECOND_AT + 1, c).zero_point ==
            qm_dtype_min(call->in[QM_SECOND_AT]->dtype))
            return true;
    return false;
}

/* This must not depend on the input's size, since the packed weights outlast the plan. */
static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const int64_t channels = call->in[0]->shape.dims[1];
    return call->in[0]->shape.rank <= 4 && qm_attr_int(call->node, "group", 1) == channels &&
           call->out[0].shape.dims[1] == channels && qm_weights_are_constant(call) &&
           qm_weights_fit(call, (size_t)channels) && !has_lowest_zero_point(call, (size_t)channels);
}

static qm_status add_second_taps(qm_plan *plan, qm_weights *weights)
{
    qm_filters *f = &weights->filters;
    const size_t own = f->taps;
    uint8_t *both = qm_arena_alloc(&plan->arena, f->count, 2 * own);
    if (!both)
        return QM_NOMEM(plan->runtime.err);
    for (size_t c = 0; c < f->count; c++) {
        memcpy(both + 2 * c * own, (const uint8_t *)f->weights + c * own, own);
        memset(both + (2 * c + 1) * own, (f->is_unsigned ? -INT8_MIN : 0) - weights->zero_points[c],
               own);
    }
    f->weights = both;
    f->filter_stride = f->taps = 2 * own;
    return QM_OK;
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
    filters->filter_stride = filters->taps = window.taps;
    const bool twice = s.weights.zero_points != NULL;
    if (twice)
        QM_TRY(add_second_taps(plan, &s.weights));

    const qm_kernels *kernels = &plan->runtime.kernels;
    if (filters->integer && kernels->strips)
        return qm_add_strips_step(plan, group, &window, &s.weights);
    const qm_block block =
        filters->integer ? kernels->depthwise_u8_block : kernels->depthwise_f32_block;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, &plan->packed[group->call->node->id].data,
                            qm_depthwise_bytes(filters, block), &s.packed, &fresh));
    if (fresh)
        qm_pack_depthwise(filters, block, s.packed);
    return qm_add_window_step(plan, group, &window,
                              &(qm_window_spec){filters->integer ? "depthwise_u8" : "depthwise_f32",
                                                convolve, &s, sizeof s,
                                                (float)filters->input_zero_point,
                                                .multiplies = true, .twice = twice});
}

const qm_lowering qm_lower_depthwise = {accepts, build};
