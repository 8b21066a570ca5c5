#include "analyze/compare.h"

#include <stdlib.h>

#include "analyze/page.h"
#include "api/handles.h"
#include "data/labels.h"

static qm_status compare(qm_compare_job job, const qm_compare_options *options, qm_comparison *out,
                         qm_arena *arena, qm_error *err)
{
    QM_TRY(qm_check_data(job.data, job.original, false, err));
    QM_TRY(qm_check_data(job.data, job.quantized, true, err));
    int64_t *labels = NULL;
    if (options->labels)
        QM_TRY(qm_labels_read(options->labels, job.data, &labels, err));
    qm_threads threads;
    qm_status status = qm_threads_start(&threads, options->threads, err);
    job.labels = labels;
    job.labels_path = options->labels;
    job.progress = &options->progress;
    job.engine = (qm_engine_config){options->engine == QM_ENGINE_REFERENCE, qm_isa_best(),
                                    .threads = &threads};
    if (status == QM_OK)
        status = qm_compare_modules(&job, out, arena, err);
    if (status == QM_OK && options->html)
        status = qm_write_page(out, job.original->path, job.quantized->path, arena, err);
    qm_threads_stop(&threads);
    free(labels);
    return status;
}

qm_status qm_compare(const qm_model *original, const qm_model *quantized, qm_data *data,
                     const qm_compare_options *options, const qm_comparison **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(original, err);
    QM_NEED(quantized, err);
    QM_NEED(data, err);
    qm_compare_options settings = {0};
    QM_TRY(qm_read_options(&settings, sizeof settings, options, err));
    qm_arena *arena;
    qm_comparison *report = qm_report_create(sizeof *report, &arena);
    const qm_compare_job job = {original->module, quantized->module, data, SIZE_MAX,
                                .layers = true};
    const qm_status status = report ? compare(job, &settings, report, arena, err) : QM_NOMEM(err);
    if (status == QM_OK)
        *out = report;
    else
        qm_report_free(report);
    return status;
}
