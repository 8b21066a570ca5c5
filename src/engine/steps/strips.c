#include "engine/steps/strips.h"

#include "kernels/strips.h"

/* A taller band interleaves fewer lines twice, but its words must stay in the first cache. */
enum { GOOD_LINES = 32, LEAST_TASK_WORK = 80 * 1000 };

typedef struct {
    qm_band band; /* a whole one, at no place yet */
    qm_window_axis rows;
    qm_requant requant;
    void *packed;
    const uint8_t *padding; /* a line of it */
    size_t batch, bands, out_size, word_bytes;
} state;

static void run_task(void *context, size_t item, size_t worker)
{
    const qm_step_job *j = context;
    const state *s = j->step->state;
    qm_band band = s->band;
    const size_t image = item / s->bands, first = item % s->bands * band.rows;
    const size_t line_bytes = band.in_columns * band.channels;
    const uint8_t *x =
        (const uint8_t *)qm_slot_data(j->step->in[0]) + image * (size_t)s->rows.in * line_bytes;
    band.rows = QM_MIN(band.rows, (size_t)s->rows.out - first);
    band.words = qm_worker_scratch(j->runtime, worker);
    band.out = (uint8_t *)qm_slot_data(j->step->out[0]) + (image * (size_t)s->rows.out + first) *
                                                              band.out_columns * band.channels *
                                                              s->out_size;
    const uint8_t **lines = (void *)((uint8_t *)band.words + s->word_bytes);
    int64_t row = (int64_t)first * s->rows.stride - s->rows.pad_before;
    for (size_t i = 0, count = qm_band_lines(&band); i < count; i++, row++)
        lines[i] = row >= 0 && row < s->rows.in ? x + (size_t)row * line_bytes : s->padding;
    band.lines = lines;
    j->runtime->kernels.strips->convolve(&band, s->packed, &s->requant);
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_threads_run(runtime->threads, s->batch * s->bands, run_task, &(qm_step_job){step, runtime});
    return QM_OK;
}

/* A per-channel array of 32-bit entries, for a unit. It stays NULL if it is. */
static const void *repeat(const void *entries, const qm_band *band, qm_arena *arena, bool *failed)
{
    uint32_t *copies = entries ? QM_NEW(arena, uint32_t, band->unit + QM_CHANNEL_PADDING) : NULL;
    for (size_t at = 0; copies && at < band->unit; at += band->channels)
        memcpy(copies + at, entries, band->channels * sizeof *copies);
    *failed |= entries && !copies;
    return copies;
}

static qm_status make_tables(qm_plan *plan, state *s)
{
    qm_band *band = &s->band;
    qm_requant *r = &s->requant;
    bool failed = false;
    r->scale = repeat(r->scale, band, &plan->arena, &failed);
    r->multiplier = repeat(r->multiplier, band, &plan->arena, &failed);
    r->shift = repeat(r->shift, band, &plan->arena, &failed);
    r->second_shift = repeat(r->second_shift, band, &plan->arena, &failed);
    band->term_count = qm_term_count(band->shape);
    size_t *terms = QM_NEW(&plan->arena, size_t, band->term_count);
    uint8_t *padding = qm_arena_alloc(&plan->arena, band->in_columns, band->channels);
    if (failed || !terms || !padding)
        return QM_NOMEM(plan->runtime.err);
    for (size_t i = 0; i < band->term_count; i++)
        terms[i] = qm_term_offset(band, qm_term_at(band->shape, i));
    band->terms = terms;
    s->padding = memset(padding, band->padding, band->in_columns * band->channels);
    return QM_OK;
}

static void cut(state *s, size_t threads, size_t work)
{
    const size_t reach = (size_t)((s->rows.kernel - 1) * s->rows.dilation);
    const size_t fitting = qm_divide_up(QM_MAX(GOOD_LINES, reach), (size_t)s->rows.stride);
    const size_t bands = qm_round_up(qm_divide_up((size_t)s->rows.out, fitting),
                                     QM_MIN(threads, work / LEAST_TASK_WORK + 1));
    s->band.rows = qm_divide_up((size_t)s->rows.out, bands);
    s->bands = qm_divide_up((size_t)s->rows.out, s->band.rows);
}

qm_status qm_add_strips_step(qm_plan *plan, const qm_group *group, const qm_window *window,
                             const qm_weights *weights)
{
    const qm_strips *form = plan->runtime.kernels.strips;
    const qm_filters *filters = &weights->filters;
    const qm_window_axis height = window->axes[QM_HEIGHT], width = window->axes[QM_WIDTH];
    /* Rows share their words, so an image of one row runs as one column. */
    const bool turned = height.in == 1 && qm_window_reach(&height) == 1 && height.pad_before == 0;
    const qm_window_axis rows = turned ? width : height, columns = turned ? height : width;
    const qm_shape padded = {3,
                             {qm_window_reach(&rows), qm_window_reach(&columns),
                              (int64_t)qm_round_up(window->channels, form->width)}};
    QM_TRY(qm_shape_check(&padded, plan->runtime.err));
    state s = {{{(size_t)rows.kernel, (size_t)columns.kernel, filters->taps / window->taps},
                window->channels,
                qm_strip_unit(form, window->channels, (size_t)columns.stride),
                .row_stride = (size_t)rows.stride,
                .row_dilation = (size_t)rows.dilation,
                .in_columns = (size_t)columns.in,
                .out_columns = (size_t)columns.out,
                .column_stride = (size_t)columns.stride,
                .column_dilation = (size_t)columns.dilation,
                .left_padding = (size_t)columns.pad_before,
                .padding = (uint8_t)filters->input_zero_point},
               rows,
               weights->requant,
               .batch = window->batch,
               .out_size = weights->out_size};
    QM_TRY(make_tables(plan, &s));
    bool fresh;
    QM_TRY(qm_weights_cache(plan, &plan->packed[group->call->node->id].tiled[turned],
                            qm_strips_bytes(form, s.band.shape, s.band.unit), &s.packed, &fresh));
    if (fresh)
        qm_pack_strips(form, filters, s.band.shape, s.band.unit, s.packed);

    const size_t work = window->out_size * window->channels * window->taps;
    cut(&s, qm_threads_count(plan->runtime.threads), work);
    s.word_bytes = qm_band_word_bytes(form, &s.band);
    return qm_add_step(plan, group,
                       &(qm_step_spec){"depthwise_u8", run, &s, sizeof s, QM_INPUT(0), true,
                                       s.word_bytes + qm_band_lines(&s.band) * sizeof(void *),
                                       (uint64_t)work * window->batch});
}
