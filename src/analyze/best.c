#include "analyze/best.h"

#include <math.h>

#include "analyze/compare.h"

enum { FEWEST_SAMPLES = 8, MOST_SAMPLES = 64 };
/* A smaller gain on so few samples is as likely to be chance. */
static const double least_gain_db = 0.3, as_good_as_exact_db = 80;

/* The mean decibels of the outputs on the samples that are held aside. */
static qm_status score_of(const qm_quantize_job *job, double *score, unsigned *applied,
                          qm_error *err)
{
    qm_arena arena = {0};
    qm_module *module;
    qm_comparison result = {0};
    qm_quantize_job own = *job;
    own.applied = applied;
    qm_status status = qm_quantize_module(&own, &module, &(qm_quantize_report){0}, &arena, err);
    const qm_compare_job comparing = {job->source,
                                      module,
                                      job->data,
                                      job->method.most_samples,
                                      .only_held_aside = true,
                                      .engine = {.isa = qm_isa_best(), .threads = job->threads},
                                      .progress = &job->options->progress};
    if (status == QM_OK)
        status = qm_compare_modules(&comparing, &result, &arena, err);
    *score = 0;
    for (size_t i = 0; status == QM_OK && i < result.output_count; i++)
        *score +=
            fmin(result.outputs[i]->sqnr_db, as_good_as_exact_db) / (double)result.output_count;
    qm_module_release(module);
    qm_arena_free(&arena);
    return status;
}

static qm_status try_method(qm_quantize_job *best, qm_method method, double *best_score,
                            qm_error *err)
{
    qm_quantize_job other = *best;
    double score;
    other.method = method;
    QM_TRY(score_of(&other, &score, NULL, err));
    if (score > *best_score + least_gain_db) {
        *best = other;
        *best_score = score;
    }
    return QM_OK;
}

static qm_status choose_method(const qm_quantize_job *job, qm_method *chosen, qm_error *err)
{
    static const qm_observer observers[] = {QM_OBSERVER_MINMAX, QM_OBSERVER_PERCENTILE,
                                            QM_OBSERVER_KL};
    const bool streams = job->signature->state_count > 0;
    qm_quantize_job best = *job;
    /* Reconstruction is slow, and makes its own check in each layer. */
    best.method = (qm_method){.dropped = QM_RECONSTRUCTION,
                              .holds_aside = true,
                              .most_samples = streams ? SIZE_MAX : MOST_SAMPLES};
    double score;
    unsigned applied = 0;
    QM_TRY(score_of(&best, &score, &applied, err));
    for (unsigned refinement = 1; refinement < QM_RECONSTRUCTION; refinement *= 2) {
        qm_method without = best.method;
        without.dropped |= refinement;
        if (applied & refinement)
            QM_TRY(try_method(&best, without, &score, err));
    }
    for (size_t i = 0; i < QM_COUNT(observers); i++) {
        qm_method with = best.method;
        with.has_observer = true;
        with.observer = observers[i];
        QM_TRY(try_method(&best, with, &score, err));
    }
    chosen->dropped = best.method.dropped & ~(unsigned)QM_RECONSTRUCTION;
    chosen->has_observer = best.method.has_observer;
    chosen->observer = best.method.observer;
    return QM_OK;
}

qm_status qm_quantize_with_care(const qm_quantize_job *job, qm_module **out,
                                qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    qm_quantize_job chosen = *job;
    *out = NULL;
    if (job->options->effort == QM_EFFORT_BEST && job->options->mode == QM_MODE_STATIC &&
        job->data && qm_data_sample_count(job->data) >= FEWEST_SAMPLES)
        QM_TRY(choose_method(job, &chosen.method, err));
    return qm_quantize_module(&chosen, out, report, arena, err);
}
