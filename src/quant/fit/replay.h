/* Taking many samples through a graph side by side, a piece at a time. A layer can then be changed
 * after its input was seen on all of them, and before any of them goes through it. */
#ifndef QM_QUANT_FIT_REPLAY_H
#define QM_QUANT_FIT_REPLAY_H

#include "quant/calibrate.h"

typedef struct {
    qm_module *module;
    const qm_threads *threads;
    size_t original_nodes; /* the ids from here on are those of edits */
    size_t samples;        /* it gives up the last ones to keep within a cap on its memory */
    size_t bytes;
    QM_VEC(qm_tensor *) kept; /* by value id: NULL, or a tensor for each sample */
    QM_VEC(bool) done;        /* by node id */
} qm_replay;

/* Reads the first samples, up to `most`, and puts every fourth at the end. The module is borrowed.
 * Close the zeroed replay whatever the outcome. */
qm_status qm_replay_open(qm_replay *replay, qm_module *module, const qm_calibration *calibration,
                         size_t most, qm_error *err);
/* The same samples for a clone of the module. Neither has advanced. */
qm_status qm_replay_copy(qm_replay *replay, const qm_replay *other, qm_module *clone,
                         qm_error *err);
void qm_replay_close(qm_replay *replay);

typedef void qm_replay_fn(void *user, size_t sample, const qm_tensor *tensor);

/* Runs what the layer's input needs and has not run yet, and shows that input for each sample.
 * Between calls, the nodes that have not run may be edited. */
qm_status qm_replay_to(qm_replay *replay, const qm_node *layer, qm_replay_fn *see, void *user,
                       qm_error *err);

#endif
