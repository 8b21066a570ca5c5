/* Convolution as a matrix product. A task gathers the patches of a block of output pixels into its
 * scratch, where they stay in cache; a pointwise convolution reads its input as it is. */
#include "engine/steps/multiplier.h"
#include "engine/steps/patches.h"

typedef struct {
    qm_multiplier multiplier;
    qm_cut cut;
    const uint8_t *packed;
    qm_patches patches;
    size_t groups, pixels; /* output pixels, of all images */
    bool pointwise;
} state;

typedef struct {
    const state *s;
    const qm_runtime *runtime;
    const uint8_t *x;
    uint8_t *y;
} job;

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const qm_multiplier *m = &s->multiplier;
    const size_t group = item / s->cut.parts % s->groups;
    const size_t first = item / s->cut.parts / s->groups * s->cut.block_rows;
    qm_share share = {.packed = s->packed + group * m->panels * m->panel_bytes,
                      .rows = QM_MIN(s->cut.block_rows, s->pixels - first),
                      .c_stride = s->groups * m->weights.filters.count,
                      .channel = group * m->weights.filters.count,
                      .part = item % s->cut.parts};
    share.c = j->y + (first * share.c_stride + share.channel) * m->weights.out_size;
    if (s->pointwise) {
        share.a = j->x + first * s->patches.pixel_bytes + group * s->patches.tap_bytes;
        share.a_stride = s->groups * m->weights.filters.channels;
    } else {
        uint8_t *patches = qm_worker_scratch(j->runtime, worker);
        qm_gather_patches(&s->patches, j->x, group, first, share.rows, patches,
                          m->depth * m->weights.in_size);
        share.a = patches;
        share.a_stride = m->depth;
    }
    qm_multiply(m, &s->cut, &share, j->runtime, worker);
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    job j = {s, runtime, qm_slot_data(step->in[0]), qm_slot_data(step->out[0])};
    qm_threads_run(runtime->threads, s->cut.blocks * s->groups * s->cut.parts, run_task, &j);
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    return call->in[0]->shape.rank <= 4 && qm_weights_are_constant(call) &&
           qm_weights_fit(call, (size_t)call->out[0].shape.dims[1]);
}

static bool is_one_to_one(const qm_window_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->in == axis->out && axis->pad_before == 0;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const size_t filter_count = (size_t)call->out[0].shape.dims[1];
    state s = {.groups = (size_t)qm_attr_int(call->node, "group", 1),
               .pixels = qm_tensor_count(call->out) / filter_count};
    const bool transposed = strstr(call->node->op, "Transpose") != NULL;
    qm_window window;
    QM_TRY((transposed ? qm_window_of_transposed : qm_window_of)(call, qm_product_of(call).weight,
                                                                 &window));

    qm_multiplier *m = &s.multiplier;
    QM_TRY(qm_weights_read(plan, group, filter_count, &m->weights));
    qm_filters *filters = &m->weights.filters;
    filters->count = filter_count / s.groups;
    filters->channels = window.channels / s.groups;
    filters->taps = window.taps;
    filters->filter_stride = window.taps * (transposed ? 1 : filters->channels);
    filters->channel_stride = window.taps * (transposed ? filters->count : 1);
    QM_TRY(qm_multiplier_pack(plan, call->node, m, s.groups, &s.packed));

    s.cut = qm_multiplier_cut(m, &plan->runtime, s.pixels, s.groups);
    s.patches =
        qm_patches_of(call->in[0], &window, s.groups, transposed, filters->input_zero_point);
    s.pointwise =
        is_one_to_one(&s.patches.rows) && is_one_to_one(&s.patches.columns) &&
        (m->depth == filters->channels || qm_slot_has_slack(qm_input_slot(plan, call->node, 0)));
    const uint64_t macs =
        (uint64_t)window.batch * window.out_size * filter_count * filters->channels * window.taps;
    return qm_add_step(plan, group,
                       &(qm_step_spec){filters->integer ? "conv_u8" : "conv_f32", run, &s, sizeof s,
                                       QM_INPUT(0), true, s.cut.scratch_bytes, macs});
}

const qm_lowering qm_lower_conv = {accepts, build};
