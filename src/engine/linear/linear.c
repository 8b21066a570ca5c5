#include "engine/linear/linear.h"

/* Less work than this is not worth waking a thread for. */
enum {
    LEAST_TASK_MACS = 200 * 1000,
    LEAST_SHARED_INPUTS = 16 * 1024,
    TASKS_PER_THREAD = 4,
    WHOLE_TILES = 6 /* rows that the usual kernels take at once */
};

static size_t panel_count(const qm_linear *l)
{
    return qm_divide_up(l->columns, l->width);
}

static size_t packed_bytes(const qm_linear *l)
{
    return qm_round_up(panel_count(l) * l->panel_bytes, QM_CACHE_LINE);
}

static void pack_panel(void *context, size_t item, size_t worker)
{
    (void)worker;
    const qm_linear *l = context;
    l->form->pack(l, item * l->width, l->packed + item * l->panel_bytes);
}

qm_status qm_linear_pack(qm_plan *plan, const qm_node *node, qm_linear *layers, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += packed_bytes(&layers[i]);
    void *memory;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, &plan->packed[node->id].data, bytes, &memory, &fresh));
    for (size_t i = 0, offset = 0; i < count; offset += packed_bytes(&layers[i++])) {
        layers[i].packed = (uint8_t *)memory + offset;
        if (fresh)
            qm_threads_run(plan->runtime.threads, panel_count(&layers[i]), pack_panel, &layers[i]);
    }
    return QM_OK;
}

enum { MOST_RANGES = 16 };

typedef struct {
    const qm_linear *l;
    const qm_runtime *runtime;
    const float *x;
    uint8_t *staged;
    float *y;
    size_t rows, band_rows, parts;
    qm_bounds range, ranges[MOST_RANGES];
} job;

static void measure_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    job *j = context;
    const size_t first = j->rows * part / MOST_RANGES, end = j->rows * (part + 1) / MOST_RANGES;
    j->runtime->kernels.range((end - first) * j->l->depth, j->x + first * j->l->depth,
                              &j->ranges[part]);
}

static void measure(job *j, const qm_threads *threads)
{
    if (qm_threads_count(threads) == 1) {
        j->runtime->kernels.range(j->rows * j->l->depth, j->x, &j->range);
        return;
    }
    qm_threads_run(threads, MOST_RANGES, measure_part, j);
    j->runtime->kernels.range(2 * (size_t)MOST_RANGES, (const float *)j->ranges, &j->range);
}

static void stage_row(void *context, size_t row, size_t worker)
{
    (void)worker;
    const job *j = context;
    const qm_linear *l = j->l;
    l->form->stage(l, &j->runtime->kernels, j->x + row * l->depth, j->range,
                   j->staged + row * l->row_bytes);
}

static void multiply_share(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const qm_linear *l = j->l;
    const size_t row = item / j->parts * j->band_rows, part = item % j->parts;
    const qm_linear_share share = {.x = l->form->stage ? j->staged + row * l->row_bytes
                                                       : (const uint8_t *)(j->x + row * l->depth),
                                   .y = j->y + row * l->columns,
                                   .rows = QM_MIN(j->rows - row, j->band_rows),
                                   .first = panel_count(l) * part / j->parts,
                                   .end = panel_count(l) * (part + 1) / j->parts,
                                   .scratch = qm_worker_scratch(j->runtime, worker)};
    l->form->multiply(l, &j->runtime->kernels, &share);
}

void qm_linear_run(const qm_linear *l, const qm_runtime *runtime, const float *x, size_t rows,
                   void *staged, float *y)
{
    const qm_threads alone = {0};
    const size_t threads = qm_threads_count(runtime->threads);
    const size_t worthwhile = QM_MIN(rows, QM_BAND_ROWS) * l->depth * l->columns / LEAST_TASK_MACS;
    const bool by_rows = qm_threads_take_rows(rows, threads);
    const size_t bands = qm_round_up(qm_divide_up(rows, QM_BAND_ROWS), by_rows ? threads : 1);
    job j = {l, runtime, x, staged, y, rows, .parts = 1};
    j.band_rows = qm_round_up(qm_divide_up(rows, bands), threads > 1 ? 1 : WHOLE_TILES);
    if (threads > 1 && worthwhile > 1)
        j.parts =
            QM_MIN(QM_MIN(worthwhile, (by_rows ? 1 : threads) * TASKS_PER_THREAD), panel_count(l));
    const qm_threads *stagers = rows * l->depth < LEAST_SHARED_INPUTS ? &alone : runtime->threads;
    if (l->needs_range)
        measure(&j, stagers);
    if (l->form->stage)
        qm_threads_run(stagers, rows, stage_row, &j);
    qm_threads_run(runtime->threads, qm_divide_up(rows, j.band_rows) * j.parts, multiply_share, &j);
}
