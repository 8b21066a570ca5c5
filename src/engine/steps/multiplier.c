#include "engine/steps/multiplier.h"

enum {
    BLOCK_ROWS = 192,
    TASKS_PER_THREAD = 4,
    LEAST_TASK_MACS = 100 * 1000,
    GOOD_ROWS = 48,
    LEAST_MEASURED_DEPTH = 2 * QM_SPAN,
    LEAST_MEASURED_PANELS = 2
};

static void choose_form(qm_multiplier *m, const qm_kernels *kernels, bool paired)
{
    const qm_filters *filters = &m->weights.filters;
    m->form = paired ? kernels->gemm_u8_paired : kernels->gemm_u8;
    m->tile = filters->integer ? m->form.tile : kernels->gemm_f32_tile;
    m->depth = qm_packed_depth(filters, m->tile);
    m->panels = qm_divide_up(filters->count, m->tile.columns);
    m->panel_bytes = qm_round_up(qm_panel_bytes(filters, m->tile), QM_CACHE_LINE);
}

void qm_multiplier_init(qm_multiplier *m, const qm_kernels *kernels)
{
    choose_form(m, kernels, false);
}

static qm_filters filters_of_group(const qm_multiplier *m, size_t group)
{
    qm_filters filters = m->weights.filters;
    const size_t first = group * filters.count;
    filters.weights = (const uint8_t *)filters.weights +
                      first * filters.channels * filters.taps * m->weights.in_size;
    if (filters.bias)
        filters.bias = (const uint32_t *)filters.bias + first;
    return filters;
}

static bool can_pair(const qm_multiplier *m, const qm_kernels *kernels, size_t groups)
{
    bool safe = m->weights.filters.integer && kernels->gemm_u8_paired.run;
    for (size_t group = 0; safe && group < groups; group++) {
        const qm_filters filters = filters_of_group(m, group);
        safe = qm_pairs_are_safe(&filters);
    }
    return safe;
}

typedef struct {
    const qm_multiplier *m;
    uint8_t *packed;
} pack_job;

static void pack_panel(void *context, size_t item, size_t worker)
{
    (void)worker;
    const pack_job *job = context;
    const qm_multiplier *m = job->m;
    const qm_filters filters = filters_of_group(m, item / m->panels);
    qm_pack_panel(&filters, item % m->panels * m->tile.columns, m->tile,
                  job->packed + item * m->panel_bytes);
}

qm_status qm_multiplier_pack(qm_plan *plan, const qm_node *node, qm_multiplier *m, size_t groups,
                             const uint8_t **out)
{
    qm_packed *entry = &plan->packed[node->id];
    if (!entry->data)
        entry->paired = can_pair(m, &plan->runtime.kernels, groups);
    choose_form(m, &plan->runtime.kernels, entry->paired);
    void *packed;
    bool fresh;
    QM_TRY(
        qm_weights_cache(plan, &entry->data, groups * m->panels * m->panel_bytes, &packed, &fresh));
    if (fresh)
        qm_threads_run(plan->runtime.threads, groups * m->panels, pack_panel,
                       &(pack_job){m, packed});
    *out = packed;
    return QM_OK;
}

size_t qm_multiplier_scratch(const qm_multiplier *m, size_t rows)
{
    return m->weights.filters.integer ? rows * (sizeof(int32_t) + m->depth * sizeof(int16_t)) : 0;
}

qm_cut qm_multiplier_cut(const qm_multiplier *m, const qm_runtime *runtime, size_t rows,
                         size_t repeats)
{
    const size_t row_bytes = m->depth * m->weights.in_size;
    const size_t worthwhile = rows * m->weights.filters.count * m->depth / LEAST_TASK_MACS;
    const size_t threads =
        QM_MIN(qm_divide_up(qm_threads_count(runtime->threads), repeats), worthwhile);
    size_t blocks = qm_divide_up(rows, QM_MIN(runtime->block_bytes / row_bytes + 1, BLOCK_ROWS)),
           parts = 1;
    if (threads > 1 && !qm_threads_take_rows(rows, threads))
        parts = QM_MIN(threads, m->panels);
    else if (threads > 1)
        blocks = qm_round_up(QM_MAX(blocks, QM_MIN(rows / GOOD_ROWS, TASKS_PER_THREAD * threads)),
                             threads);

    qm_cut cut = {.block_rows = qm_divide_up(rows, blocks),
                  .part_panels = qm_divide_up(m->panels, parts)};
    /* Whole tiles run best, unless that leaves one thread much less to do. */
    if (threads < 2 || cut.block_rows >= 2 * GOOD_ROWS)
        cut.block_rows = qm_round_up(cut.block_rows, m->tile.rows);
    cut.blocks = qm_divide_up(rows, cut.block_rows);
    cut.parts = qm_divide_up(m->panels, cut.part_panels);
    cut.patch_bytes = qm_round_up(cut.block_rows * row_bytes, QM_CACHE_LINE);
    cut.scratch_bytes = cut.patch_bytes + qm_multiplier_scratch(m, cut.block_rows);
    return cut;
}

/* In 16 bits for as long as they last, which fills a vector better. */
static uint32_t sum_codes(const uint8_t *codes, size_t count)
{
    enum { MOST_CODES = 256 };
    uint32_t sum = 0;
    for (size_t first = 0; first < count; first += MOST_CODES) {
        uint16_t part = 0;
        for (size_t k = first; k < QM_MIN(first + MOST_CODES, count); k++)
            part = (uint16_t)(part + codes[k]);
        sum += part;
    }
    return sum;
}

static void sum_rows(const qm_multiplier *m, const qm_share *share, int32_t *sums)
{
    const qm_filters *filters = &m->weights.filters;
    const size_t depth = filters->channels * filters->taps;
    const uint32_t zeros = (uint32_t)depth * (uint32_t)filters->input_zero_point;
    for (size_t row = 0; row < share->rows; row++)
        sums[row] =
            (int32_t)(sum_codes((const uint8_t *)share->a + row * share->a_stride, depth) - zeros);
}

static void widen_rows(const qm_multiplier *m, qm_gemm *gemm, int16_t *wide)
{
    for (size_t row = 0; row < gemm->rows; row++)
        m->form.widen(m->depth, (const uint8_t *)gemm->a + row * gemm->a_stride,
                      wide + row * m->depth);
    gemm->a = wide;
    gemm->a_stride = m->depth;
}

static void measure_rows(const qm_multiplier *m, const qm_gemm *gemm, size_t first, size_t count,
                         int32_t *energies)
{
    for (size_t row = 0; row < count; row++)
        m->form.measure(m->depth, (const uint8_t *)gemm->a + (first + row) * gemm->a_stride,
                        gemm->centre, energies + row * gemm->energy_stride);
}

/* Tries a tile from the middle first. A row's energies take less room than its widened codes. */
static void measure_if_it_pays(const qm_multiplier *m, const void *panel, qm_gemm *gemm,
                               int32_t *energies)
{
    const size_t rows = QM_MIN(gemm->rows, m->tile.rows);
    gemm->energy_stride = qm_span_room(m->depth);
    gemm->centre = m->weights.filters.input_zero_point;
    measure_rows(m, gemm, (gemm->rows - rows) / 2, rows, energies);
    if (!qm_spans_pay(m->depth, m->tile.columns, panel, rows, energies, gemm->energy_stride))
        return;
    measure_rows(m, gemm, 0, gemm->rows, energies);
    gemm->energies = energies;
}

void qm_multiply(const qm_multiplier *m, const qm_cut *cut, const qm_share *share,
                 const qm_runtime *runtime, size_t worker)
{
    const qm_weights *weights = &m->weights;
    const qm_kernels *kernels = &runtime->kernels;
    qm_gemm gemm = {.rows = share->rows,
                    .depth = m->depth,
                    .a = share->a,
                    .a_stride = share->a_stride,
                    .c_stride = share->c_stride,
                    .zero_points = weights->zero_points,
                    .row_scales = share->row_scales};
    int32_t *spare = (void *)((uint8_t *)qm_worker_scratch(runtime, worker) + cut->patch_bytes);
    if (weights->zero_points) {
        sum_rows(m, share, spare);
        gemm.row_sums = spare;
    }
    if (weights->filters.integer && m->form.widen)
        widen_rows(m, &gemm, (int16_t *)(spare + cut->block_rows));
    if (weights->filters.integer && m->form.measure && share->rows > 1 &&
        m->depth >= LEAST_MEASURED_DEPTH && cut->part_panels >= LEAST_MEASURED_PANELS)
        measure_if_it_pays(m, share->packed, &gemm, spare + cut->block_rows);
    const size_t first = share->part * cut->part_panels;
    for (size_t panel = first; panel < QM_MIN(first + cut->part_panels, m->panels); panel++) {
        const size_t column = panel * m->tile.columns;
        gemm.columns = QM_MIN(weights->filters.count - column, m->tile.columns);
        gemm.panel = share->packed + panel * m->panel_bytes;
        gemm.c = (uint8_t *)share->c + column * weights->out_size;
        if (weights->filters.integer)
            m->form.run(&gemm, &weights->requant, share->channel + column);
        else
            kernels->gemm_f32(&gemm, weights->bounds);
    }
}
