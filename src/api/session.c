#include "api/session.h"

#include <stdlib.h>

static qm_status choose_isa(const char *name, qm_isa *out, qm_error *err)
{
    size_t index = qm_isa_best();
    if (name && qm_choose(name, qm_isa_names, QM_ISA_COUNT, &index, err) != QM_OK) {
        qm_error_locate(err, "instruction set");
        return QM_ERR_ARGUMENT;
    }
    *out = (qm_isa)index;
    if (!qm_isa_available(*out))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "this processor cannot run %s; its best is %s",
                       qm_isa_names[index], qm_isa_names[qm_isa_best()]);
    return QM_OK;
}

static qm_status start(qm_session *session, const qm_model *model,
                       const qm_session_options *options, qm_error *err)
{
    qm_module *prepared;
    if ((unsigned)options->engine > QM_ENGINE_REFERENCE)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "the engine is not one that qmill " QM_VERSION " has");
    QM_TRY(choose_isa(options->isa, &session->isa, err));
    QM_TRY(qm_engine_prepare(model->module, &prepared, err));
    QM_TRY(qm_model_wrap(prepared, &session->model, err));
    session->source = model->module;
    const bool reference = options->engine == QM_ENGINE_REFERENCE;
    if (reference)
        session->isa = QM_ISA_SCALAR;
    QM_TRY(qm_threads_start(&session->threads, reference ? 1 : options->threads, err));
    const qm_engine_config config = {reference, session->isa, &session->threads,
                                     .timed = options->profile};
    return qm_engine_create(prepared, &config, &session->engine, err);
}

qm_status qm_session_create(const qm_model *model, const qm_session_options *options,
                            qm_session **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(model, err);
    qm_session_options settings = {0};
    QM_TRY(qm_read_options(&settings, sizeof settings, options, err));
    qm_session *session = calloc(1, sizeof *session);
    const qm_status status = session ? start(session, model, &settings, err) : QM_NOMEM(err);
    if (status == QM_OK)
        *out = session;
    else
        qm_session_free(session);
    return status;
}

void qm_session_free(qm_session *session)
{
    if (!session)
        return;
    qm_engine_free(session->engine);
    qm_threads_stop(&session->threads);
    qm_model_free(session->model);
    free(session);
}

const char *qm_session_isa(const qm_session *session)
{
    return qm_isa_names[session->isa];
}

size_t qm_session_threads(const qm_session *session)
{
    return qm_threads_count(&session->threads);
}

qm_status qm_session_step(qm_session *session, const qm_tensor *inputs, size_t count,
                          const qm_tensor **outputs, qm_error *err)
{
    if (count != qm_model_input_count(session->model))
        return QM_FAIL(err, QM_ERR_ARGUMENT, "it takes %zu inputs, not %zu",
                       qm_model_input_count(session->model), count);
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_port_check(&session->model->inputs[i], &inputs[i], err));
    return qm_engine_run(session->engine, inputs, outputs, err);
}

qm_status qm_session_run(qm_session *session, const qm_tensor *inputs, size_t input_count,
                         const qm_tensor **outputs, qm_error *err)
{
    QM_NEED(outputs, err);
    *outputs = NULL;
    QM_NEED(session, err);
    if (input_count > 0)
        QM_NEED(inputs, err);
    const qm_tensor *results;
    QM_TRY_AT(qm_session_step(session, inputs, input_count, &results, err), err, "%s",
              session->model->module->path);
    *outputs = results;
    return QM_OK;
}

static bool list_steps(const qm_engine *engine, qm_profile *profile, qm_arena *arena)
{
    while (qm_engine_step(engine, profile->step_count))
        profile->step_count++;
    const qm_step_report **list = QM_NEW(arena, const qm_step_report *, profile->step_count);
    profile->steps = list;
    for (size_t i = 0; list && i < profile->step_count; i++) {
        const qm_step_facts *step = qm_engine_step(engine, i);
        const qm_step_report report = {
            qm_arena_string(arena, step->node ? qm_node_label(step->node) : ""), step->kernel,
            1e3 * step->seconds, step->macs, step->bytes};
        if (!report.node || !(list[i] = qm_arena_copy(arena, &report, 1, sizeof report)))
            return false;
    }
    return list != NULL;
}

qm_status qm_session_profile(const qm_session *session, const qm_profile **out, qm_error *err)
{
    QM_NEED(out, err);
    *out = NULL;
    QM_NEED(session, err);
    qm_arena *arena;
    qm_profile *profile = qm_report_create(sizeof *profile, &arena);
    if (!profile || !list_steps(session->engine, profile, arena)) {
        qm_report_free(profile);
        return QM_NOMEM(err);
    }
    *out = profile;
    return QM_OK;
}
