/* What the functions of a session share. */
#ifndef QM_API_SESSION_H
#define QM_API_SESSION_H

#include "api/handles.h"
#include "engine/engine.h"

struct qm_session {
    qm_model *model;         /* prepared for the engine */
    const qm_module *source; /* which that keeps alive; it still shows the scales of its inputs */
    qm_threads threads;
    qm_isa isa;
    qm_engine *engine;
};

/* qm_session_run(), with errors that do not name the model yet. */
qm_status qm_session_step(qm_session *session, const qm_tensor *inputs, size_t count,
                          const qm_tensor **outputs, qm_error *err);

#endif
