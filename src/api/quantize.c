#include "quant/quantize.h"

#include "analyze/compare.h"
#include "analyze/inspect.h"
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

/* The caller's options, with a target. *owned is that target if it was loaded here. */
static qm_status read_settings(const qm_quantize_options *options, qm_quantize_options *settings,
                               qm_target **owned, qm_error *err)
{
    QM_TRY(qm_read_options(settings, sizeof *settings, options, err));
    if ((unsigned)settings->effort > QM_EFFORT_FAST ||
        (unsigned)settings->policy > QM_POLICY_CONNECTED)
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "the effort or the policy is not one that qmill " QM_VERSION " has");
    QM_TRY(qm_check_mode(settings, err));
    QM_TRY(check_io(settings, err));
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
} quantization;

/* A few samples are enough to tell a good result from a broken one. */
static qm_status check(quantization *q, qm_module *original, qm_data *data, qm_error *err)
{
    enum { FAST_SAMPLES = 4, DEFAULT_SAMPLES = 16 };
    qm_comparison *comparison = QM_NEW(q->arena, qm_comparison, 1);
    if (!comparison)
        return QM_NOMEM(err);
    q->report->calibration_samples = qm_data_row_count(data);
    q->report->check = comparison;
    const qm_compare_job job = {original,
                                q->result->module,
                                data,
                                q->settings.effort == QM_EFFORT_FAST ? FAST_SAMPLES
                                                                     : DEFAULT_SAMPLES,
                                .engine = {.isa = qm_isa_best(), .threads = &q->threads},
                                .progress = &q->settings.progress};
    return qm_compare_modules(&job, comparison, q->arena, err);
}

static qm_status quantize(quantization *q, qm_module *original, qm_data *data, bool checked,
                          qm_error *err)
{
    if (data)
        QM_TRY(qm_check_data(data, original, false, err));
    q->report = qm_report_create(sizeof *q->report, &q->arena);
    if (!q->report)
        return QM_NOMEM(err);
    QM_TRY(qm_threads_start(&q->threads, q->settings.threads, err));
    qm_module *quantized;
    QM_TRY(qm_quantize_module(original, data, &q->settings, &q->threads, &quantized, q->report,
                              q->arena, err));
    QM_TRY(qm_model_wrap(quantized, &q->result, err));
    q->report->bytes_before = original->file_bytes;
    q->report->bytes_after = quantized->file_bytes = qm_onnx_size(quantized);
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
    qm_status status = read_settings(options, &q.settings, &q.own_target, err);
    if (status == QM_OK)
        status = quantize(&q, model->module, calibration, report != NULL, err);
    qm_threads_stop(&q.threads);
    qm_target_free(q.own_target);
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
