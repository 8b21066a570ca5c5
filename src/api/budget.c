#include "api/budget.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/budget/budget.h"
#include "api/handles.h"
#include "data/labels.h"

static int count_budgets(const qm_quantize_options *options)
{
    return (options->min_sqnr != 0) + (options->max_bytes != 0) + (options->labels != NULL) +
           (options->metric.measure != NULL);
}

bool qm_has_budget(const qm_quantize_options *options)
{
    return count_budgets(options) > 0;
}

qm_status qm_check_budget(const qm_quantize_options *options, qm_error *err)
{
    const char *fault = NULL;
    if (!(options->min_sqnr >= 0 && options->max_drop >= 0) ||
        isinf(options->min_sqnr + options->max_drop))
        fault = "a budget is a finite number that is not negative";
    else if (count_budgets(options) > 1)
        fault = "there can be only one budget";
    else if (options->max_drop > 0 && !options->labels && !options->metric.measure)
        fault = "a greatest drop needs labels or a metric";
    else if (options->validation && !options->min_sqnr && !options->labels)
        fault = "validation data is for a budget in decibels or with labels";
    else if (qm_has_budget(options) && options->stats_count > 0)
        fault = "a budget needs the samples themselves, and takes no statistics";
    else if (options->max_bytes &&
             (options->mode == QM_MODE_DYNAMIC || options->weights != QM_WEIGHTS_INT8))
        fault = "a size budget starts from int8 weights, in the static or the weight-only mode";
    return fault ? QM_FAIL(err, QM_ERR_ARGUMENT, "%s", fault) : QM_OK;
}

static qm_status call_metric(const qm_metric *metric, qm_module *module, double *score,
                             qm_error *err)
{
    qm_model *model;
    qm_module *clone; /* since wrapping allocates in it, and others may be reading the module */
    QM_TRY(qm_module_clone(module, &clone, err));
    clone->file_bytes = module->file_bytes;
    QM_TRY(qm_model_wrap(clone, &model, err));
    qm_error own = {"the metric failed"};
    *score = NAN;
    const qm_status status = metric->measure(metric->user, model, score, &own);
    qm_model_free(model);
    return status == QM_OK ? QM_OK : QM_FAIL(err, status, "%s", own.message);
}

qm_status qm_quantize_to_budget(const qm_quantize_job *job, qm_module **out,
                                qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    const qm_quantize_options *options = job->options;
    qm_judge judge = {job, options->validation ? options->validation : job->data,
                      .score = call_metric};
    if (!job->data)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "a budget needs samples to rank the layers on");
    QM_TRY(qm_check_data(judge.data, job->source, false, err));
    if (options->metric.measure)
        QM_TRY(call_metric(&options->metric, job->source, &judge.float_score, err));
    if (!isfinite(judge.float_score))
        return QM_FAIL(err, QM_ERR_DATA, "%s: the metric gives the float model no finite score",
                       job->source->path);
    int64_t *labels = NULL;
    if (options->labels)
        QM_TRY(qm_labels_read(options->labels, judge.data, &labels, err));
    judge.labels = labels;
    const qm_status status = qm_meet_budget(&judge, out, report, arena, err);
    free(labels);
    return status;
}
