/* Static quantization, from a float model to QDQ. */
#ifndef QM_QUANT_QUANTIZE_H
#define QM_QUANT_QUANTIZE_H

#include "quant/calibrate.h"

/* A simplified clone of the module, with a decision for each node. The options have a target.
 * Whatever the outcome, release the dispatch with qm_dispatch_free(). */
qm_status qm_dispatch_model(qm_module *source, const qm_quantize_options *options,
                            qm_dispatch *dispatch, qm_error *err);
void qm_dispatch_free(qm_dispatch *dispatch);

/* The steps that an effort other than the fast one may take, as bits. */
enum {
    QM_EQUALIZATION = 1,
    QM_FLOAT_GATES = 2,
    QM_ROW_SCALES = 4,
    QM_SMOOTHING = 8,
    QM_RECONSTRUCTION = 16
};

/* Departures from what the options say, for those who search. A zeroed one makes none. */
typedef struct {
    unsigned dropped; /* steps */
    bool has_observer;
    qm_observer observer;
    bool holds_aside;    /* as in a qm_calibration, */
    size_t most_samples; /* and this too */
} qm_method;

typedef struct {
    qm_module *source;
    qm_data *data; /* may be NULL */
    const qm_signature *signature;
    const qm_quantize_options *options; /* with a target */
    const qm_threads *threads;
    qm_method method;
    unsigned *applied; /* if set, it gains the steps that rescaled something */
} qm_quantize_job;

qm_calibration qm_calibration_of(const qm_quantize_job *job);

/* The static mode up to where each site has its map, and the graph is still float. Whatever the
 * outcome, release the zeroed dispatch. */
qm_status qm_choose_scales(const qm_quantize_job *job, qm_dispatch *dispatch, qm_sites *sites,
                           qm_error *err);

/* Fills the parts of the report that say what was quantized, with memory from `arena`. */
qm_status qm_quantize_module(const qm_quantize_job *job, qm_module **out,
                             qm_quantize_report *report, qm_arena *arena, qm_error *err);

/* Writes the statistics of the job's data, which qm_quantize_module() can take in its place. */
qm_status qm_calibrate_shard(const qm_quantize_job *job, const char *path, qm_error *err);

#endif
