/* Bilinear Resize of codes. It has the reference's taps and order of operations, and so its result:
 * first along each input row, of which a task keeps the last two, and then between those rows. */
#include "engine/steps/steps.h"
#include "ops/resize.h"

enum { HEIGHT = 2, WIDTH = 3, RANK = 4, TAPS = 2, BAND_ROWS = 32 };

typedef struct {
    const qm_tap *row_taps, *column_taps;
    size_t channels, in_rows, in_columns, out_rows, out_columns;
    size_t bands; /* of one image */
} state;

typedef struct {
    const state *s;
    const qm_runtime *runtime;
    const uint8_t *x;
    uint8_t *y;
} job;

static void stretch_row(const state *s, const uint8_t *restrict x, float *restrict y)
{
    const size_t channels = s->channels;
    for (size_t column = 0; column < s->out_columns; column++, y += channels) {
        const qm_tap left = s->column_taps[TAPS * column],
                     right = s->column_taps[TAPS * column + 1];
        const uint8_t *a = x + left.index * channels, *b = x + right.index * channels;
        for (size_t c = 0; c < channels; c++)
            y[c] = left.weight * (float)a[c] + right.weight * (float)b[c];
    }
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const size_t image = item / s->bands, first = item % s->bands * BAND_ROWS;
    const size_t length = s->out_columns * s->channels, in_length = s->in_columns * s->channels;
    /* The two taps of a row are the same or neighbours, so each has the line of its parity. */
    float *lines = qm_worker_scratch(j->runtime, worker), *blend = lines + TAPS * length;
    size_t held[TAPS] = {SIZE_MAX, SIZE_MAX};
    for (size_t row = first; row < QM_MIN(first + BAND_ROWS, s->out_rows); row++) {
        const qm_tap top = s->row_taps[TAPS * row], bottom = s->row_taps[TAPS * row + 1];
        for (size_t source = top.index; source <= bottom.index; source++) {
            if (held[source % TAPS] != source)
                stretch_row(s, j->x + (image * s->in_rows + source) * in_length,
                            lines + source % TAPS * length);
            held[source % TAPS] = source;
        }
        const float *a = lines + top.index % TAPS * length,
                    *b = lines + bottom.index % TAPS * length;
        for (size_t i = 0; i < length; i++)
            blend[i] = top.weight * a[i] + bottom.weight * b[i];
        qm_resize_narrow(QM_UINT8, j->y + (image * s->out_rows + row) * length, blend, length);
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    job j = {s, runtime, qm_slot_data(step->in[0]), qm_slot_data(step->out[0])};
    qm_threads_run(runtime->threads, qm_dim(&step->in[0]->tensor, 0) * s->bands, run_task, &j);
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    qm_resize resize;
    return call->in[0]->dtype == QM_UINT8 && call->in[0]->shape.rank == RANK &&
           qm_resize_is_plain_linear(call->node) && qm_resize_read(call, &resize) == QM_OK &&
           qm_resize_keeps(&resize.axes[0]) && qm_resize_keeps(&resize.axes[1]);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    qm_call call = *group->call;
    call.scratch = &plan->arena;
    qm_resize resize;
    QM_TRY(qm_resize_read(&call, &resize));
    const qm_resize_axis *rows = &resize.axes[HEIGHT], *columns = &resize.axes[WIDTH];
    state s = {.channels = resize.axes[1].in,
               .in_rows = rows->in,
               .in_columns = columns->in,
               .out_rows = rows->out,
               .out_columns = columns->out,
               .bands = qm_divide_up(rows->out, BAND_ROWS)};
    QM_TRY(qm_resize_linear_taps(&call, &resize, rows, &s.row_taps));
    QM_TRY(qm_resize_linear_taps(&call, &resize, columns, &s.column_taps));
    const size_t scratch_bytes = (TAPS + 1) * s.out_columns * s.channels * sizeof(float);
    return qm_add_step(
        plan, group,
        &(qm_step_spec){"interpolate_u8", run, &s, sizeof s, QM_INPUT(0), true, scratch_bytes, 0});
}

const qm_lowering qm_lower_interpolate = {accepts, build};
