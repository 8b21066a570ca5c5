/* Convolution as a matrix product. A task gathers the patches of a block of output pixels into its
 * scratch, where they stay in cache; a pointwise convolution reads its input as it is. */
#include "engine/steps/multiplier.h"
#include "ops/window.h"

typedef struct {
    qm_multiplier multiplier;
    qm_cut cut;
    const uint8_t *packed;
    qm_window_axis rows, columns;  /* `in` is the input's size even when transposed */
    size_t groups, pixels;         /* output pixels, of all images */
    size_t pixel_bytes, tap_bytes; /* of the input: all channels, and one group's */
    size_t input_bytes;
    bool transposed, pointwise;
    bool taps_adjoin; /* a row of the kernel is one run of bytes */
} state;

typedef struct {
    const state *s;
    const qm_runtime *runtime;
    const uint8_t *x;
    uint8_t *y;
} job;

/* Short runs are copied in one piece that may run over: what follows in the patch comes later. */
static void copy_run(uint8_t *to, const uint8_t *from, size_t bytes, const uint8_t *end)
{
    enum { PIECE = 32 };
    if (bytes <= PIECE && end - from >= PIECE)
        memcpy(to, from, PIECE);
    else
        memcpy(to, from, bytes);
}

/* The input position that `tap` of output position `at` reads, or a negative number. */
static int64_t source(const qm_window_axis *axis, bool transposed, int64_t at, int64_t tap)
{
    int64_t position = at * axis->stride + tap * axis->dilation - axis->pad_before;
    if (transposed) {
        position = at + axis->pad_before - tap * axis->dilation;
        position = position % axis->stride == 0 ? position / axis->stride : -1;
    }
    return position < axis->in ? position : -1;
}

static void gather_patch(const state *s, const uint8_t *image, const uint8_t *end, int64_t y,
                         int64_t x, uint8_t *patch)
{
    const qm_window_axis rows = s->rows, columns = s->columns;
    const size_t pixel_bytes = s->pixel_bytes, tap_bytes = s->tap_bytes;
    const size_t run_bytes = (size_t)columns.kernel * tap_bytes,
                 row_bytes = (size_t)columns.in * pixel_bytes;
    const int64_t left = x * columns.stride - columns.pad_before,
                  top = y * rows.stride - rows.pad_before;
    if (s->taps_adjoin && left >= 0 && left + columns.kernel <= columns.in && top >= 0 &&
        top + (rows.kernel - 1) * rows.dilation < rows.in) {
        const uint8_t *from = image + (size_t)top * row_bytes + (size_t)left * pixel_bytes;
        for (size_t ky = 0; ky < (size_t)rows.kernel; ky++)
            copy_run(patch + ky * run_bytes, from + ky * (size_t)rows.dilation * row_bytes,
                     run_bytes, end);
        return;
    }
    for (int64_t ky = 0; ky < rows.kernel; ky++) {
        const int64_t row = source(&rows, s->transposed, y, ky);
        for (int64_t kx = 0; kx < columns.kernel; kx++, patch += tap_bytes) {
            const int64_t column = source(&columns, s->transposed, x, kx);
            if (row < 0 || column < 0)
                memset(patch, s->multiplier.weights.filters.input_zero_point, tap_bytes);
            else
                copy_run(patch, image + (size_t)row * row_bytes + (size_t)column * pixel_bytes,
                         tap_bytes, end);
        }
    }
}

static void gather(const job *j, size_t group, size_t first, size_t count, uint8_t *patches)
{
    const state *s = j->s;
    const size_t image_bytes = (size_t)(s->rows.in * s->columns.in) * s->pixel_bytes;
    int64_t x = (int64_t)first % s->columns.out, y = (int64_t)first / s->columns.out % s->rows.out;
    const uint8_t *image =
        j->x + first / (size_t)(s->rows.out * s->columns.out) * image_bytes + group * s->tap_bytes;
    for (size_t i = 0; i < count; i++, x++) {
        if (x == s->columns.out) {
            x = 0;
            y = (y + 1) % s->rows.out;
            image += y == 0 ? image_bytes : 0;
        }
        gather_patch(s, image, j->x + s->input_bytes, y, x,
                     patches + i * s->multiplier.depth * s->multiplier.weights.in_size);
    }
}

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
        share.a = j->x + first * s->pixel_bytes + group * s->tap_bytes;
        share.a_stride = s->groups * m->depth;
    } else {
        uint8_t *patches = qm_worker_scratch(j->runtime, worker);
        gather(j, group, first, share.rows, patches);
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

static qm_window_axis swap_sides(qm_window_axis axis)
{
    const int64_t in = axis.in;
    axis.in = axis.out;
    axis.out = in;
    return axis;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const size_t filter_count = (size_t)call->out[0].shape.dims[1];
    state s = {.groups = (size_t)qm_attr_int(call->node, "group", 1),
               .pixels = qm_tensor_count(call->out) / filter_count,
               .input_bytes = qm_tensor_bytes(call->in[0]),
               .transposed = strstr(call->node->op, "Transpose") != NULL};
    qm_window window;
    QM_TRY((s.transposed ? qm_window_of_transposed : qm_window_of)(call, qm_product_of(call).weight,
                                                                   &window));
    s.rows = s.transposed ? swap_sides(window.axes[QM_HEIGHT]) : window.axes[QM_HEIGHT];
    s.columns = s.transposed ? swap_sides(window.axes[QM_WIDTH]) : window.axes[QM_WIDTH];

    qm_multiplier *m = &s.multiplier;
    QM_TRY(qm_weights_read(plan, group, filter_count, &m->weights));
    qm_filters *filters = &m->weights.filters;
    filters->count = filter_count / s.groups;
    filters->channels = window.channels / s.groups;
    filters->taps = window.taps;
    filters->filter_stride = window.taps * (s.transposed ? 1 : filters->channels);
    filters->channel_stride = window.taps * (s.transposed ? filters->count : 1);
    QM_TRY(qm_multiplier_pack(plan, call->node, m, s.groups, &s.packed));

    s.cut = qm_multiplier_cut(m, &plan->runtime, s.pixels, s.groups);
    s.tap_bytes = filters->channels * m->weights.in_size;
    s.pixel_bytes = s.groups * s.tap_bytes;
    s.pointwise =
        is_one_to_one(&s.rows) && is_one_to_one(&s.columns) && m->depth == filters->channels;
    s.taps_adjoin =
        !s.transposed && (s.columns.kernel == 1 || (s.groups == 1 && s.columns.dilation == 1));
    const uint64_t macs =
        (uint64_t)window.batch * window.out_size * filter_count * filters->channels * window.taps;
    return qm_add_step(plan, group,
                       &(qm_step_spec){filters->integer ? "conv_u8" : "conv_f32", run, &s, sizeof s,
                                       QM_INPUT(0), true, s.cut.scratch_bytes, macs});
}

const qm_lowering qm_lower_conv = {accepts, build};
