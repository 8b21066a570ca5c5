#include "analyze/budget/judge.h"

#include "analyze/compare.h"
#include "analyze/numbers.h"
#include "base/os.h"
#include "onnx/onnx.h"

/* Sums over samples, for the ratio of noise to signal and its standard error. */
typedef struct {
    double count, signal, noise, signal_squares, products, noise_squares;
} moments;

/* What some samples show of one output. */
typedef struct {
    qm_noise strongest; /* the sample with the most signal */
    moments others;
} evidence;

typedef struct {
    const qm_data *data;
    bool held_aside;
    size_t output_count;
    evidence *all, *fresh; /* by output; the latter of the samples that calibration never saw */
} tally;

static moments with_sample(moments m, qm_noise own)
{
    return (moments){m.count + 1,
                     m.signal + own.signal,
                     m.noise + own.noise,
                     m.signal_squares + own.signal * own.signal,
                     m.products + own.signal * own.noise,
                     m.noise_squares + own.noise * own.noise};
}

static void add_evidence(evidence *e, qm_noise own)
{
    const bool is_first = e->strongest.signal == 0, is_stronger = own.signal > e->strongest.signal;
    if (!is_stronger || !is_first)
        e->others = with_sample(e->others, is_stronger ? e->strongest : own);
    if (is_stronger)
        e->strongest = own;
}

static void add_sample(void *user, size_t index, const qm_noise *outputs)
{
    const tally *t = user;
    for (size_t o = 0; o < t->output_count; o++) {
        add_evidence(&t->all[o], outputs[o]);
        if (t->held_aside && qm_is_held_aside(t->data, index))
            add_evidence(&t->fresh[o], outputs[o]);
    }
}

/* The decibels, were the noise greater by its standard error. */
static double cautious_decibels(moments m)
{
    const double ratio = m.signal > 0 ? m.noise / m.signal : 0,
                 scatter =
                     m.noise_squares - 2 * ratio * m.products + ratio * ratio * m.signal_squares,
                 error = m.count > 1 ? sqrt(fmax(scatter, 0) * m.count / (m.count - 1)) : 0;
    return qm_decibels((qm_noise){m.signal, m.noise + error});
}

/* Where one sample has most of the signal, as when a detector fires once, the standard error says
 * nothing about the next such sample. So the others must pass without it. */
static double safe_decibels(const evidence *e)
{
    const double whole = cautious_decibels(with_sample(e->others, e->strongest));
    const bool dominates = e->others.signal > 0 && e->strongest.signal > e->others.signal;
    return dominates ? fmin(whole, cautious_decibels(e->others)) : whole;
}

static qm_status compare(const qm_judge *judge, qm_module *module, bool held_aside, qm_verdict *out,
                         qm_arena *arena, qm_error *err)
{
    const qm_quantize_job *job = judge->job;
    const size_t outputs = job->source->graph->outputs.count;
    tally t = {judge->data, held_aside, outputs, QM_NEW(arena, evidence, outputs),
               QM_NEW(arena, evidence, outputs)};
    if (!t.all || !t.fresh)
        return QM_NOMEM(err);
    const qm_compare_job comparing = {job->source,
                                      module,
                                      judge->data,
                                      SIZE_MAX,
                                      judge->labels,
                                      job->options->labels,
                                      .engine = {.isa = qm_isa_best(), .threads = job->threads},
                                      .progress = &job->options->progress,
                                      .tally = add_sample,
                                      &t};
    qm_comparison result;
    QM_TRY(qm_compare_modules(&comparing, &result, arena, err));
    if (judge->labels) {
        /* Percentages of the same count need not subtract exactly. */
        const double dust = 1e-9, drop = result.top1_float - result.top1_quant;
        *out = (qm_verdict){drop, .slack = job->options->max_drop - drop + dust};
        out->safe_slack = out->slack;
        return QM_OK;
    }
    double safe = INFINITY;
    for (size_t o = 0; o < outputs; o++)
        safe = fmin(safe, fmin(safe_decibels(&t.all[o]), safe_decibels(&t.fresh[o])));
    const double lowest = qm_lowest_sqnr(&result), wanted = job->options->min_sqnr;
    *out = (qm_verdict){lowest, lowest - wanted, fmin(safe, lowest) - wanted};
    return QM_OK;
}

qm_status qm_judge_model(const qm_judge *judge, qm_module *module, bool held_aside, qm_verdict *out,
                         qm_error *err)
{
    const qm_quantize_options *options = judge->job->options;
    double reached, limit = options->max_drop;
    if (options->max_bytes) {
        size_t size;
        QM_TRY(qm_onnx_size(module, &size, err));
        reached = (double)size;
        limit = (double)options->max_bytes;
    } else if (options->metric.measure) {
        QM_TRY(judge->score(&options->metric, module, &reached, err));
        reached = isnan(reached) ? INFINITY : judge->float_score - reached;
    } else {
        qm_arena arena = {0};
        const qm_status status = compare(judge, module, held_aside, out, &arena, err);
        qm_arena_free(&arena);
        return status;
    }
    *out = (qm_verdict){reached, limit - reached, limit - reached};
    return QM_OK;
}

static qm_status time_runs(qm_data *data, qm_numbers *numbers, qm_engine *engine, double *ms,
                           qm_error *err)
{
    enum { FEWEST_RUNS = 3, MOST_RUNS = 50 };
    const double enough_seconds = 0.25, begin = qm_os_seconds();
    qm_sample sample;
    qm_data_rewind(data);
    QM_TRY(qm_data_next(data, &sample, err));
    *ms = INFINITY;
    for (int run = 0;
         run < MOST_RUNS && (run < FEWEST_RUNS || qm_os_seconds() < begin + enough_seconds);
         run++) {
        const qm_tensor *outputs;
        const double start = qm_os_seconds();
        QM_TRY(qm_numbers_run(numbers, engine, sample.inputs, &outputs, err));
        *ms = fmin(*ms, 1000 * (qm_os_seconds() - start));
    }
    return QM_OK;
}

qm_status qm_time_model(const qm_judge *judge, qm_module *module, double *ms, qm_error *err)
{
    qm_module *prepared;
    qm_engine *engine = NULL;
    qm_numbers numbers = {0};
    QM_TRY(qm_engine_prepare(module, &prepared, err));
    qm_status status = qm_engine_create(
        prepared, &(qm_engine_config){.isa = qm_isa_best(), .threads = judge->job->threads},
        &engine, err);
    if (status == QM_OK)
        status = qm_numbers_init(&numbers, module->graph, err);
    if (status == QM_OK)
        status = time_runs(judge->data, &numbers, engine, ms, err);
    qm_numbers_free(&numbers);
    qm_engine_free(engine);
    qm_module_release(prepared);
    return status;
}
