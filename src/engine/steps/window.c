/* Depthwise convolution and pooling. A task copies the input rows for a band of output rows into
 * its scratch, with the padding around them, so that the kernels never see an edge. */
#include <math.h>

#include "engine/steps/weights.h"
#include "ops/window.h"

enum { BAND_BYTES = 128 * 1024, TASKS_PER_THREAD = 2, LEAST_TASK_WORK = 100 * 1000 };

typedef struct state state;
typedef void sweep_fn(const state *s, const qm_kernels *kernels, const qm_sweep *sweep);

struct state {
    sweep_fn *apply;
    qm_weights weights; /* a pool uses its sizes and its output stage */
    const void *packed;
    int32_t bias;
    uint8_t fill_code;
    float fill_value;

    qm_window_axis rows, columns;
    qm_sweep sweep;
    size_t batch, band_rows, bands;
    size_t line_pixels; /* in an input row as the kernel sees it */
    bool padded;
};

typedef struct {
    const state *s;
    const qm_runtime *runtime;
    const uint8_t *x;
    uint8_t *y;
} job;

static void fill(const state *s, void *to, size_t pixels)
{
    if (s->weights.in_size == 1)
        memset(to, s->fill_code, pixels * s->sweep.channels);
    else
        for (size_t i = 0; i < pixels * s->sweep.channels; i++)
            ((float *)to)[i] = s->fill_value;
}

static size_t input_rows(const qm_window_axis *rows, size_t output_rows)
{
    return (output_rows - 1) * (size_t)rows->stride +
           (size_t)((rows->kernel - 1) * rows->dilation) + 1;
}

static void pad_band(const state *s, const uint8_t *image, int64_t top, size_t count, uint8_t *band)
{
    const size_t pixel_bytes = s->sweep.channels * s->weights.in_size;
    const size_t width = (size_t)s->columns.in, left = (size_t)s->columns.pad_before;
    for (int64_t row = top; row < top + (int64_t)count;
         row++, band += s->line_pixels * pixel_bytes) {
        if (row < 0 || row >= s->rows.in) {
            fill(s, band, s->line_pixels);
            continue;
        }
        fill(s, band, left);
        memcpy(band + left * pixel_bytes, image + (size_t)row * width * pixel_bytes,
               width * pixel_bytes);
        fill(s, band + (left + width) * pixel_bytes, s->line_pixels - left - width);
    }
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const size_t image = item / s->bands, first = item % s->bands * s->band_rows;
    const size_t count = QM_MIN(s->band_rows, (size_t)s->rows.out - first);
    const size_t pixel_bytes = s->sweep.channels * s->weights.in_size,
                 line_bytes = s->line_pixels * pixel_bytes;
    const int64_t top = (int64_t)first * s->rows.stride - s->rows.pad_before;
    const uint8_t *band = j->x + image * (size_t)(s->rows.in * s->columns.in) * pixel_bytes;
    if (s->padded) {
        uint8_t *scratch = qm_worker_scratch(j->runtime, worker);
        pad_band(s, band, top, input_rows(&s->rows, count), scratch);
        band = scratch;
    } else {
        band += (size_t)top * line_bytes;
    }
    qm_sweep sweep = s->sweep;
    for (size_t row = 0; row < count; row++) {
        sweep.in = band + row * (size_t)s->rows.stride * line_bytes;
        sweep.out = j->y + (image * (size_t)s->rows.out + first + row) * sweep.pixels *
                               sweep.channels * s->weights.out_size;
        s->apply(s, &j->runtime->kernels, &sweep);
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    job j = {s, runtime, qm_slot_data(step->in[0]), qm_slot_data(step->out[0])};
    qm_threads_run(runtime->threads, s->batch * s->bands, run_task, &j);
    return QM_OK;
}

static bool leaves_input(const qm_window_axis *axis)
{
    return axis->pad_before > 0 || qm_window_reach(axis) > axis->in;
}

static qm_status add_window_step(qm_plan *plan, const qm_group *group, const qm_window *window,
                                 state *s, const char *kernel)
{
    const qm_window_axis *rows = &window->axes[QM_HEIGHT], *columns = &window->axes[QM_WIDTH];
    const size_t channels = window->channels;
    size_t *offsets = QM_NEW(&plan->arena, size_t, window->taps);
    if (!offsets)
        return QM_NOMEM(plan->runtime.err);
    s->rows = *rows;
    s->columns = *columns;
    s->batch = window->batch;
    s->padded = leaves_input(rows) || leaves_input(columns);
    s->line_pixels = (size_t)QM_MAX(columns->pad_before + columns->in, qm_window_reach(columns));
    const qm_shape padded = {3,
                             {qm_window_reach(rows), (int64_t)s->line_pixels, (int64_t)channels}};
    QM_TRY(qm_shape_check(&padded, plan->runtime.err));
    for (int64_t tap = 0; tap < (int64_t)window->taps; tap++)
        offsets[tap] = ((size_t)(tap / columns->kernel * rows->dilation) * s->line_pixels +
                        (size_t)(tap % columns->kernel * columns->dilation)) *
                       channels;
    s->sweep = (qm_sweep){(size_t)columns->out, channels, window->taps,
                          (size_t)columns->stride * channels, .offsets = offsets};

    const size_t line_bytes = s->line_pixels * channels * s->weights.in_size;
    const size_t work = window->out_size * channels * window->taps;
    const size_t threads = qm_threads_count(plan->runtime.threads);
    const size_t wanted =
        threads == 1 ? 1 : QM_MIN(TASKS_PER_THREAD * threads, work / LEAST_TASK_WORK + 1);
    s->band_rows = QM_MIN(BAND_BYTES / line_bytes / (size_t)rows->stride + 1,
                          qm_divide_up((size_t)rows->out, wanted));
    s->bands = qm_divide_up((size_t)rows->out, s->band_rows);
    return qm_add_step(plan, group,
                       &(qm_step_spec){kernel, run, s, sizeof *s, QM_INPUT(0), true,
                                       s->padded ? input_rows(rows, s->band_rows) * line_bytes : 0,
                                       s->packed ? (uint64_t)work * window->batch : 0});
}

static void depthwise(const state *s, const qm_kernels *kernels, const qm_sweep *sweep)
{
    if (s->weights.filters.integer)
        kernels->depthwise_u8(sweep, s->packed, &s->weights.requant);
    else
        kernels->depthwise_f32(sweep, s->packed, s->weights.bounds);
}

/* This must not depend on the input's size, since the packed weights outlast the plan. */
static bool accepts_depthwise(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const int64_t channels = call->in[0]->shape.dims[1];
    return call->in[0]->shape.rank <= 4 && qm_attr_int(call->node, "group", 1) == channels &&
           call->out[0].shape.dims[1] == channels && qm_weights_are_constant(call) &&
           qm_weights_fit(call, (size_t)channels) && !qm_weights_have_zero_points(call);
}

static qm_status build_depthwise(qm_plan *plan, const qm_group *group)
{
    qm_window window;
    QM_TRY(qm_window_of(group->call, qm_product_of(group->call).weight, &window));
    state s = {.apply = depthwise};
    QM_TRY(qm_weights_read(plan, group, window.channels, &s.weights));
    qm_filters *filters = &s.weights.filters;
    filters->count = window.channels;
    filters->channels = 1;
    filters->taps = filters->filter_stride = window.taps;
    s.fill_code = (uint8_t)filters->input_zero_point;

    const qm_kernels *kernels = &plan->runtime.kernels;
    const qm_block block =
        filters->integer ? kernels->depthwise_u8_block : kernels->depthwise_f32_block;
    void *packed;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, group->call->node, qm_depthwise_bytes(filters, block), &packed,
                            &fresh));
    if (fresh)
        qm_pack_depthwise(filters, block, packed);
    s.packed = packed;
    return add_window_step(plan, group, &window, &s,
                           filters->integer ? "depthwise_u8" : "depthwise_f32");
}

const qm_lowering qm_lower_depthwise = {accepts_depthwise, build_depthwise};

static void max_pool(const state *s, const qm_kernels *kernels, const qm_sweep *sweep)
{
    (s->weights.in_size == 1 ? kernels->max_pool_u8 : kernels->max_pool_f32)(sweep);
}

static void average(const state *s, const qm_kernels *kernels, const qm_sweep *sweep)
{
    if (s->weights.in_size == 1)
        kernels->average_u8(sweep, s->bias, &s->weights.requant);
    else
        kernels->average_f32(sweep);
}

static bool is_max_pool(const qm_node *node)
{
    return node->definition->flow == QM_FLOW_SELECTS;
}

static bool accepts_pool(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const qm_node *node = call->node;
    qm_window window;
    if (call->in[0]->shape.rank > 4 || !qm_is_fast_type(call->in[0]->dtype) ||
        qm_window_of(call, NULL, &window) != QM_OK || !qm_inputs_are_constant(node, 1) ||
        (node->output_count > 1 && node->outputs[1]))
        return false;
    /* An average must have the same divisor everywhere. */
    for (int a = QM_HEIGHT; a <= QM_WIDTH && !is_max_pool(node); a++) {
        const qm_window_axis *axis = &window.axes[a];
        if (qm_attr_int(node, "count_include_pad", 0)
                ? qm_window_reach(axis) > axis->pad_before + axis->in + axis->pad_after
                : leaves_input(axis))
            return false;
    }
    return true;
}

static qm_status build_pool(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const bool integer = call->in[0]->dtype == QM_UINT8;
    qm_window window;
    QM_TRY(qm_window_of(call, NULL, &window));
    state s = {.apply = average};
    s.weights.in_size = s.weights.out_size = qm_dtype_size(call->in[0]->dtype);
    if (is_max_pool(call->node)) {
        s.apply = max_pool;
        s.fill_value = -INFINITY;
        return add_window_step(plan, group, &window, &s, integer ? "max_pool_u8" : "max_pool_f32");
    }
    if (integer) {
        s.fill_code = (uint8_t)qm_call_affine(call, 1, 0).zero_point;
        s.bias = (int32_t)(0U - s.fill_code * (uint32_t)window.taps);
        QM_TRY(qm_average_requant(call, window.taps, &plan->arena, &s.weights.requant));
    }
    return add_window_step(plan, group, &window, &s, integer ? "average_u8" : "average_f32");
}

const qm_lowering qm_lower_pool = {accepts_pool, build_pool};
