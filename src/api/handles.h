/* What the public functions share. */
#ifndef QM_API_HANDLES_H
#define QM_API_HANDLES_H

#include "data/data.h"
#include "graph/module.h"

struct qm_model {
    qm_module *module;
    qm_port *inputs, *outputs;
    qm_state *states; /* with room for every input */
    size_t state_count;
};

/* Takes the module over, also on failure. */
qm_status qm_model_wrap(qm_module *module, qm_model **out, qm_error *err);

/* Refuses data that was opened for inputs that this graph does not take. With `encoded`, the caller
 * encodes floats for the inputs that hold codes. */
qm_status qm_check_data(const qm_data *data, const qm_module *module, bool encoded, qm_error *err);

/* Copies a caller's options, which may be NULL, or older or newer than ours, into a zeroed struct.
 * Padding at the end of an older struct is copied too, so a release that adds fields must start
 * them beyond the former size. */
qm_status qm_read_options(void *ours, size_t size, const void *theirs, qm_error *err);

/* A zeroed report, and the arena that qm_report_free() releases with it. */
void *qm_report_create(size_t size, qm_arena **arena);

#define QM_NEED(argument, err)                                                                     \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return QM_FAIL(err, QM_ERR_ARGUMENT, "%s: '%s' is NULL", __func__, #argument);         \
    } while (0)

#endif
