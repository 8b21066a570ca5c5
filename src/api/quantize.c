#include "quant/quantize.h"

#include "analyze/best.h"
#include "analyze/compare.h"
#include "analyze/inspect.h"
#include "api/budget.h"
#include "api/handles.h"
#include "onnx/onnx.h"
#include "quant/modes/modes.h"

static const char default_target[] = "host_int8";

static qm_status check_io(const qm_quantize_options *options, qm_error *err)
{
    if (options->io == QM_UNDEFINED)
        return QM_OK;
    if (options->io != QM_INT8 && options->io != QM_UINT8)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "inputs and outputs can become int8 or uint8 only");
    if (options->mode != QM_MODE_STATIC)
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "integer inputs and outputs need the fixed scales of the static mode");
    return QM_OK;
}

static qm_status check_stats(const qm_quantize_options *options, qm_error *err)
{
    for (size_t i = 0; i < options->stats_count; i++)
        if (!options->stats || !options->stats[i])
            return QM_FAIL(err, QM_ERR_ARGUMENT, "statistics file %zu has no path", i);
    if (options->stats_count > 0 && options->mode != QM_MODE_STATIC)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "statistics are for the static mode");
    return QM_OK;
}

/* The caller's options, with a target. *owned is that target if it was loaded here. */
static qm_status read_settings(const qm_quantize_options *options, qm_quantize_options *settings,
                               qm_target **owned, qm_error *err)
{
    QM_TRY(qm_read_options(settings, sizeof *settings, options, err));
    if ((unsigned)settings->effort > QM_EFFORT_BEST ||
        (unsigned)settings->policy > QM_POLICY_CONNECTED)
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "the effort or the policy is not one that qmill " QM_VERSION " has");
    QM_TRY(qm_check_mode(settings, err));
    QM_TRY(check_io(settings, err));
    QM_TRY(check_stats(settings, err));
    QM_TRY(qm_check_budget(settings, err));
    if (!settings->target) {
        QM_TRY(qm_target_open(default_target, owned, err));
        settings->target = *owned;
    }
    return QM_OK;
}

typedef struct {
    qm_quantize_options settings;
    qm_target *own_target;
    qm_threads threads;
    qm_quantize_report *report;
    qm_arena *arena;
    qm_model *result;
    qm_signature signature;
    qm_quantize_job job;
} quantization;

static qm_status start(quantization *q, const qm_model *model, qm_data *data,
                       const qm_quantize_options *options, qm_error *err)
{
    QM_TRY(read_settings(options, &q->settings, &q->own_target, err));
    if (data)
        QM_TRY(qm_check_data(data, model->module, false, err));
    q->signature = data
                       ? *qm_data_signature(data)
                       : (qm_signature){.states = model->states, .state_count = model->state_count};
    q->job =
        (qm_quantize_job){model->module, data, &q->signature, &q->settings, .threads = &q->threads};
    return qm_threads_start(&q->threads, q->settings.threads, err);
}

static void finish(quantization *q)
{
    qm_threads_stop(&q->threads);
    qm_target_free(q->own_target);
}

/* A few samples are enough to tell a good result from a broken one. */
static qm_status check(quantization *q, qm_module *original, qm_data *data, qm_error *err)
{
    enum { FAST_SAMPLES = 4, DEFAULT_SAMPLES = 16 };
    qm_comparison *comparison = QM_NEW(q->arena, qm_comparison, 1);
    if (!comparison)
        return QM_NOMEM(err);
    if (q->report->calibration_samples == 0)
        q->report->calibration_samples = qm_data_row_count(data);
    q->report->check = comparison;
    qm_compare_job job = {original,
                          q->result->module,
                          data,
                          q->settings.effort == QM_EFFORT_FAST ? FAST_SAMPLES : DEFAULT_SAMPLES,
                          .engine = {.isa = qm_isa_best(), .threads = &q->threads},
                          .progress = &q->settings.progress};
    QM_TRY(qm_compare_modules(&job, comparison, q->arena, err));
    job.layers = qm_lowest_sqnr(comparison) < QM_BROKEN_DB;
    return job.layers ? qm_compare_modules(&job, comparison, q->arena, err) : QM_OK;
}

static qm_status quantize(quantization *q, qm_module *original, qm_data *data, bool checked,
                          qm_error *err)
{
    q->report = qm_report_create(sizeof *q->report, &q->arena);
    if (!q->report)
        return QM_NOMEM(err);
    qm_module *quantized;
    if (qm_has_budget(&q->settings) && !checked)
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "a budget needs the report, which says whether it was met");
    QM_TRY((qm_has_budget(&q->settings) ? qm_quantize_to_budget : qm_quantize_with_care)(
        &q->job, &quantized, q->report, q->arena, err));
    QM_TRY(qm_model_wrap(quantized, &q->result, err));
    q->report->bytes_before = original->file_bytes;
    QM_TRY(qm_onnx_size(quantized, &quantized->file_bytes, err));
    q->report->bytes_after = quantized->file_bytes;
    return checked && data ? check(q, original, data, err) : QM_OK;
}

qm_status qm_quantize(const qm_model *model, qm_data *calibration,
                      const qm_quantize_options *options, qm_model **out,
                      const qm_quantize_report **report, qm_error *err)
{
    if (report)
        *report = NULL;
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(model, err);
    quantization q = {0};
    qm_status status = start(&q, model, calibration, options, err);
    if (status == QM_OK)
        status = quantize(&q, model->module, calibration, report != NULL, err);
    finish(&q);
    if (status == QM_OK)
        *out = q.result;
    else
        qm_model_free(q.result);
    if (status == QM_OK && report)
        *report = q.report;
    else
        qm_report_free(q.report);
    return status;
}

qm_status qm_calibrate(const qm_model *model, qm_data *shard, const qm_quantize_options *options,
                       const char *path, size_t *samples, qm_error *err)
{
    QM_NEED(model, err);
    QM_NEED(shard, err);
    QM_NEED(path, err);
    quantization q = {0};
    qm_status status = start(&q, model, shard, options, err);
    if (status == QM_OK && q.settings.mode != QM_MODE_STATIC)
        status = QM_FAIL(err, QM_ERR_ARGUMENT, "statistics are for the static mode");
    if (status == QM_OK)
        status = qm_calibrate_shard(&q.job, path, err);
    finish(&q);
    if (samples)
        *samples = status == QM_OK ? qm_data_row_count(shard) : 0;
    return status;
}

qm_status qm_inspect(const qm_model *model, const qm_quantize_options *options,
                     const qm_inspection **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(model, err);
    qm_quantize_options settings = {0};
    qm_target *own_target = NULL;
    if (options)
        QM_TRY(read_settings(options, &settings, &own_target, err));
    if (settings.mode != QM_MODE_STATIC) {
        qm_target_free(own_target);
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "only the static mode is inspected in advance; inspect the quantized model");
    }
    qm_arena *arena;
    qm_inspection *report = qm_report_create(sizeof *report, &arena);
    const qm_status status =
        report ? qm_inspect_module(model->module, options ? &settings : NULL, report, arena, err)
               : QM_NOMEM(err);
    qm_target_free(own_target);
    if (status == QM_OK)
        *out = report;
    else
        qm_report_free(report);
    return status;
}
