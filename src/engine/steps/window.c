/* A task copies the input rows for a band of output rows into its scratch, with the padding around
 * them, so that the kernels never see an edge. */
#include "engine/steps/window.h"

enum { LEAST_TASK_WORK = 40 * 1000 };

typedef struct {
    qm_window_spec spec;
    qm_window_axis rows, columns;
    qm_sweep sweep;
    size_t in_size, out_size; /* bytes per element */
    size_t batch, band_rows, bands;
    size_t line_pixels; /* in an input row as the kernel sees it */
    bool padded;
} state;

typedef struct {
    const state *s;
    const qm_runtime *runtime;
    const uint8_t *x;
    uint8_t *y;
} job;

static void fill(const state *s, void *to, size_t pixels)
{
    if (s->in_size == 1)
        memset(to, (uint8_t)s->spec.padding, pixels * s->sweep.channels);
    else
        for (size_t i = 0; i < pixels * s->sweep.channels; i++)
            ((float *)to)[i] = s->spec.padding;
}

static size_t input_rows(const qm_window_axis *rows, size_t output_rows)
{
    return (output_rows - 1) * (size_t)rows->stride +
           (size_t)((rows->kernel - 1) * rows->dilation) + 1;
}

static void pad_band(const state *s, const uint8_t *image, int64_t top, size_t count, uint8_t *band)
{
    const size_t pixel_bytes = s->sweep.channels * s->in_size;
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
    const size_t pixel_bytes = s->sweep.channels * s->in_size,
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
                               sweep.channels * s->out_size;
        s->spec.apply(s->spec.state, &j->runtime->kernels, &sweep, first + row);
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

static qm_status lay_out_sweep(qm_plan *plan, const qm_window *window, state *s)
{
    const qm_window_axis *rows = &s->rows, *columns = &s->columns;
    const size_t channels = window->channels;
    s->line_pixels = (size_t)QM_MAX(columns->pad_before + columns->in, qm_window_reach(columns));
    const qm_shape padded = {3,
                             {qm_window_reach(rows), (int64_t)s->line_pixels, (int64_t)channels}};
    QM_TRY(qm_shape_check(&padded, plan->runtime.err));
    const size_t taps = window->taps * (s->spec.twice ? 2 : 1);
    size_t *offsets = QM_NEW(&plan->arena, size_t, taps);
    if (!offsets)
        return QM_NOMEM(plan->runtime.err);
    for (int64_t tap = 0; tap < (int64_t)window->taps; tap++)
        offsets[tap] = ((size_t)(tap / columns->kernel * rows->dilation) * s->line_pixels +
                        (size_t)(tap % columns->kernel * columns->dilation)) *
                       channels;
    memcpy(offsets + window->taps, offsets, (taps - window->taps) * sizeof *offsets);
    s->sweep = (qm_sweep){(size_t)columns->out, channels, taps, (size_t)columns->stride * channels,
                          .offsets = offsets};
    return QM_OK;
}

qm_status qm_add_window_step(qm_plan *plan, const qm_group *group, const qm_window *window,
                             const qm_window_spec *spec)
{
    state s = {.spec = *spec,
               .rows = window->axes[QM_HEIGHT],
               .columns = window->axes[QM_WIDTH],
               .in_size = qm_dtype_size(group->call->in[0]->dtype),
               .out_size = qm_dtype_size(group->call->out[0].dtype),
               .batch = window->batch};
    s.padded = leaves_input(&s.rows) || leaves_input(&s.columns) ||
               (spec->multiplies && !qm_slot_has_slack(qm_input_slot(plan, group->call->node, 0)));
    s.spec.state = qm_arena_copy(&plan->arena, spec->state, spec->state_size, 1);
    if (!s.spec.state)
        return QM_NOMEM(plan->runtime.err);
    QM_TRY(lay_out_sweep(plan, window, &s));

    const size_t line_bytes = s.line_pixels * window->channels * s.in_size;
    const size_t work = window->out_size * window->channels * window->taps;
    const size_t threads = qm_threads_count(plan->runtime.threads);
    const size_t fitting = plan->runtime.block_bytes / 2 / line_bytes / (size_t)s.rows.stride + 1;
    const size_t bands = qm_round_up(qm_divide_up((size_t)s.rows.out, fitting),
                                     QM_MIN(threads, work / LEAST_TASK_WORK + 1));
    s.band_rows = qm_divide_up((size_t)s.rows.out, bands);
    s.bands = qm_divide_up((size_t)s.rows.out, s.band_rows);
    return qm_add_step(
        plan, group,
        &(qm_step_spec){spec->kernel, run, &s, sizeof s, QM_INPUT(0), true,
                        s.padded ? input_rows(&s.rows, s.band_rows) * line_bytes + QM_READ_AHEAD
                                 : 0,
                        spec->multiplies ? (uint64_t)work * window->batch : 0});
}
