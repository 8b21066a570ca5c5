#include "api/session.h"
#include "data/feedback.h"
#include "data/results.h"

/* Codes cannot carry a NaN, so such a model would turn one into an answer that looks fine. */
static bool computes_on_codes(const qm_graph *graph)
{
    QM_EACH_NODE (node, graph)
        if (strstr(node->op, "QuantizeLinear")
                ? !node->outputs[0]->is_output
                : strstr(node->op, "Dynamic") || strstr(node->op, "MatMulNBits"))
            return true;
    return false;
}

static qm_status run_samples(qm_session *session, qm_data *data, qm_feedback *feedback,
                             qm_results *results, const qm_progress *progress, qm_error *err)
{
    const qm_model *model = session->model;
    const char *path = model->module->path;
    const bool finite_only = computes_on_codes(model->module->graph);
    qm_data_rewind(data);
    for (size_t done = 0;; done++) {
        qm_sample sample;
        const qm_tensor *outputs;
        QM_TRY(qm_progress_report(progress, "running", done, qm_data_sample_count(data), err));
        qm_data_read_ahead(data, &session->threads);
        QM_TRY((finite_only ? qm_data_next : qm_data_next_any)(data, &sample, err));
        if (!sample.inputs)
            return qm_results_commit(results, err);
        const qm_tensor *inputs = qm_feedback_inputs(feedback, &sample);
        QM_TRY_AT(qm_session_step(session, inputs, qm_model_input_count(model), &outputs, err), err,
                  "%s on %s", path, sample.place);
        QM_TRY_AT(qm_feedback_keep(feedback, outputs, err), err, "%s on %s", path, sample.place);
        QM_TRY(qm_results_add(results, &sample, outputs, err));
    }
}

static qm_status run_data(qm_session *session, qm_data *data, const char *npz_path,
                          const qm_progress *progress, qm_error *err)
{
    const qm_model *model = session->model;
    qm_results *results;
    QM_TRY(qm_check_data(data, session->source, false, err));
    QM_TRY(qm_results_open(npz_path, model->outputs, qm_model_output_count(model),
                           qm_data_join(data), &results, err));
    qm_feedback feedback = {.data = data};
    const qm_status status = run_samples(session, data, &feedback, results, progress, err);
    qm_feedback_free(&feedback);
    qm_results_free(results);
    return status;
}

qm_status qm_session_run_data(qm_session *session, qm_data *data, const char *npz_path,
                              const qm_progress *progress, qm_error *err)
{
    QM_NEED(session, err);
    QM_NEED(npz_path, err);
    qm_data *empty = NULL;
    if (qm_model_input_count(session->model) > 0)
        QM_NEED(data, err);
    if (!data)
        QM_TRY(qm_data_open_empty(&empty, err));
    const qm_status status = run_data(session, data ? data : empty, npz_path, progress, err);
    qm_data_free(empty);
    return status;
}
