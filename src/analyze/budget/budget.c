#include "analyze/budget/budget.h"

#include <math.h>

#include "analyze/budget/ladder.h"
#include "quant/work.h"

enum { FEWEST_TO_HOLD_ASIDE = 8, MOST_UNDONE = 3, MOST_RETRIES = 6 };
/* Of the cost of the chosen rungs, the share that makes one worth trying without. */
static const double least_undone_share = 0.1;

typedef struct {
    const qm_judge *judge;
    /* For the search: quicker than the user's job, and blind to the samples that will judge it. */
    qm_quantize_options draft_options;
    qm_quantize_job draft;
    qm_sources sources;
    qm_ladder ladder;
    size_t height; /* the rungs below it are taken, */
    bool *undone;  /* but for these */
    qm_width *widths;
    qm_trial result;
    qm_verdict verdict; /* of the result */
    size_t changed;     /* likewise */
    qm_arena *arena;    /* of the report */
    qm_error *err;
} search;

static void prepare_drafts(search *s)
{
    const qm_quantize_job *job = s->judge->job;
    const qm_quantize_options *options = job->options;
    s->draft = *job;
    s->draft_options = *options;
    s->draft.options = &s->draft_options;
    if (options->effort == QM_EFFORT_BEST)
        s->draft_options.effort = QM_EFFORT_DEFAULT;
    if (options->max_bytes)
        s->draft.method = (qm_method){.dropped = QM_RECONSTRUCTION, .most_samples = 1};
    s->draft.method.holds_aside = options->min_sqnr != 0 && s->judge->data == job->data &&
                                  qm_data_sample_count(job->data) >= FEWEST_TO_HOLD_ASIDE;
}

static qm_status try_rungs(search *s, const qm_quantize_job *job, qm_arena *arena, qm_trial *trial,
                           qm_verdict *verdict)
{
    if (s->widths)
        memset(s->widths, 0, s->sources.parts.count * sizeof *s->widths);
    for (size_t i = 0; i < s->height; i++)
        if (!s->undone[i])
            qm_climb(&s->sources, &s->ladder.rungs[i], s->widths);
    QM_TRY(qm_trial_run(trial, job, &s->sources, s->widths, arena, s->err));
    return qm_judge_model(s->judge, trial->module, job->method.holds_aside, verdict, s->err);
}

static qm_status try_draft(search *s, bool *passes)
{
    qm_trial trial = {0};
    qm_arena arena = {0};
    qm_verdict verdict = {0};
    const qm_status status = try_rungs(s, &s->draft, &arena, &trial, &verdict);
    qm_module_release(trial.module);
    qm_arena_free(&arena);
    *passes = verdict.safe_slack >= 0;
    return status;
}

/* Makes the model as the user asked, and keeps it if it is the closest so far. */
static qm_status try_in_earnest(search *s)
{
    qm_trial trial = {0};
    qm_verdict verdict;
    const qm_status status = try_rungs(s, s->judge->job, s->arena, &trial, &verdict);
    if (status == QM_OK && (!s->result.module || verdict.slack > s->verdict.slack)) {
        const qm_trial former = s->result;
        s->result = trial;
        s->verdict = verdict;
        trial = former;
        s->changed = 0;
        for (size_t i = 0; i < s->sources.parts.count; i++)
            s->changed += s->widths[i] != QM_WIDTH_USUAL;
    }
    qm_module_release(trial.module);
    return status;
}

static qm_status rank(search *s)
{
    const qm_quantize_job *job = s->judge->job;
    const bool narrows = job->options->max_bytes > 0;
    QM_TRY(qm_find_sources(job, narrows, &s->sources, s->err));
    QM_TRY((narrows ? qm_ladder_down : qm_ladder_up)(&s->sources, &s->ladder, s->err));
    s->widths = QM_NEW(&s->sources.arena, qm_width, s->sources.parts.count);
    s->undone = QM_NEW(&s->sources.arena, bool, s->ladder.count);
    return s->widths && s->undone ? QM_OK : QM_NOMEM(s->err);
}

/* By bisection, since the foot of the ladder is known to fail. If none passes, it is the top. */
static qm_status find_height(search *s, bool *found)
{
    size_t failing = 0, passing = s->ladder.count + 1;
    while (passing - failing > 1) {
        bool passes;
        s->height = (failing + passing) / 2;
        QM_TRY(try_draft(s, &passes));
        *(passes ? &passing : &failing) = s->height;
    }
    *found = passing <= s->ladder.count;
    s->height = QM_MIN(passing, s->ladder.count);
    return QM_OK;
}

/* Later rungs may have made an earlier, costly one needless. */
static qm_status undo_costly_rungs(search *s)
{
    qm_rung *rungs = s->ladder.rungs;
    double total = 0;
    for (size_t i = 0; i < s->height; i++)
        total += rungs[i].cost;
    for (int tries = 0; tries < MOST_UNDONE; tries++) {
        size_t costliest = s->height;
        double most = least_undone_share * total;
        for (size_t i = 0; i + 1 < s->height; i++)
            if (rungs[i].cost > most)
                most = rungs[costliest = i].cost;
        if (costliest == s->height)
            break;
        rungs[costliest].cost = 0; /* so that it is tried only once */
        s->undone[costliest] = true;
        QM_TRY(try_draft(s, &s->undone[costliest]));
    }
    return QM_OK;
}

/* The model in earnest is not the draft, and may need a little more. */
static qm_status climb_until_met(search *s)
{
    const size_t top = s->ladder.count;
    for (size_t retry = 0, step = 1; s->height > 0; retry++, step *= 2) {
        QM_TRY(try_in_earnest(s));
        if (s->verdict.slack >= 0 || (s->height == top && !memchr(s->undone, true, top)))
            break;
        memset(s->undone, 0, top);
        s->height = retry < MOST_RETRIES ? QM_MIN(s->height + step, top) : top;
    }
    return QM_OK;
}

static qm_status run_search(search *s, double *plain_ms)
{
    prepare_drafts(s);
    QM_TRY(try_in_earnest(s));
    QM_TRY(qm_time_model(s->judge, s->result.module, plain_ms, s->err));
    bool passes = s->verdict.safe_slack >= 0;
    if (passes && s->draft.method.holds_aside)
        QM_TRY(try_draft(s, &passes));
    if (passes)
        return QM_OK;
    QM_TRY(rank(s));
    QM_TRY(find_height(s, &passes));
    if (passes)
        QM_TRY(undo_costly_rungs(s));
    /* The plain model may have met the budget, but only on the samples that it had seen. */
    if (passes && s->verdict.slack >= 0)
        s->verdict.slack = -INFINITY;
    return climb_until_met(s);
}

static qm_status count_int8(const search *s, double *share)
{
    const qm_quantize_job *job = s->judge->job;
    if (job->options->mode == QM_MODE_WEIGHT_ONLY &&
        (job->options->weights == QM_WEIGHTS_FP16 || job->options->standard_ops))
        return QM_OK; /* these multiply floats */
    const qm_calibration calibration = qm_calibration_of(job);
    qm_dispatch dispatch;
    qm_work *work;
    qm_status status = qm_dispatch_model(job->source, job->options, &dispatch, s->err);
    if (status == QM_OK)
        status =
            qm_measure_work(dispatch.graph->module, &calibration, &dispatch.arena, &work, s->err);
    if (status == QM_OK)
        *share = qm_int8_share(s->result.module, work, dispatch.graph->node_ids);
    qm_dispatch_free(&dispatch);
    return status;
}

static qm_status meet(search *s, qm_quantize_report *report)
{
    qm_budget_report *budget = QM_NEW(s->arena, qm_budget_report, 1);
    if (!budget)
        return QM_NOMEM(s->err);
    QM_TRY(run_search(s, &budget->plain_ms));
    budget->ms = budget->plain_ms;
    if (s->changed > 0)
        QM_TRY(qm_time_model(s->judge, s->result.module, &budget->ms, s->err));
    QM_TRY(count_int8(s, &budget->int8_percent));
    budget->met = s->verdict.slack >= 0;
    budget->reached = s->verdict.reached;
    budget->changed = s->changed;
    budget->recipe = s->result.recipe;
    *report = s->result.report;
    report->budget = budget;
    return QM_OK;
}

qm_status qm_meet_budget(const qm_judge *judge, qm_module **out, qm_quantize_report *report,
                         qm_arena *arena, qm_error *err)
{
    search s = {judge, .arena = arena, .err = err};
    const qm_status status = meet(&s, report);
    *out = NULL;
    if (status == QM_OK) {
        *out = s.result.module;
        s.result.module = NULL;
    }
    qm_module_release(s.result.module);
    qm_sources_free(&s.sources);
    return status;
}
