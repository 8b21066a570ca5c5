/* Static quantization, from a float model to QDQ. */
#ifndef QM_QUANT_QUANTIZE_H
#define QM_QUANT_QUANTIZE_H

#include "quant/calibrate.h"

/* A simplified clone of the module, with a decision for each node. The options have a target.
 * Whatever the outcome, release the dispatch with qm_dispatch_free(). */
qm_status qm_dispatch_model(qm_module *source, const qm_quantize_options *options,
                            qm_dispatch *dispatch, qm_error *err);
void qm_dispatch_free(qm_dispatch *dispatch);

typedef struct {
    qm_module *source;
    qm_data *data; /* may be NULL */
    const qm_signature *signature;
    const qm_quantize_options *options; /* with a target */
    const qm_threads *threads;
} qm_quantize_job;

/* Fills the parts of the report that say what was quantized, with memory from `arena`. */
qm_status qm_quantize_module(const qm_quantize_job *job, qm_module **out,
                             qm_quantize_report *report, qm_arena *arena, qm_error *err);

/* Writes the statistics of the job's data, which qm_quantize_module() can take in its place. */
qm_status qm_calibrate_shard(const qm_quantize_job *job, const char *path, qm_error *err);

#endif
