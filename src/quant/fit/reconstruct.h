/* Fitting each layer in turn to give the float model's output from the quantized model's input, so
 * that it makes up for its own rounding and for some of the error before it. */
#ifndef QM_QUANT_FIT_RECONSTRUCT_H
#define QM_QUANT_FIT_RECONSTRUCT_H

#include "quant/fit/replay.h"
#include "quant/round_weights.h"

typedef struct {
    qm_module *twin;            /* the float model, as it was before any of it was emitted */
    const qm_node **twin_nodes; /* by id */
    qm_replay exact, quantized;
    qm_algebra algebra;
    const qm_progress *progress;
    size_t layers, layers_done;
    bool thorough;
} qm_reconstruction;

/* Comes before the first edit of emission. Close the zeroed one whatever the outcome, and before
 * the graph is swept. */
qm_status qm_reconstruction_open(qm_reconstruction *reconstruction, const qm_dispatch *dispatch,
                                 const qm_calibration *calibration, qm_error *err);
void qm_reconstruction_close(qm_reconstruction *reconstruction);

/* Does what qm_round_weights() does, for a layer whose input is emitted. A quarter of the samples
 * is held aside, and a fit that does not beat plain rounding on those is dropped. */
qm_status qm_reconstruct(qm_reconstruction *reconstruction, const qm_rounding_job *job,
                         bool has_bias, qm_error *err);

#endif
