/* Measuring many variants of a float model against its outputs on a few samples. */
#ifndef QM_ANALYZE_BUDGET_PROBE_H
#define QM_ANALYZE_BUDGET_PROBE_H

#include "quant/calibrate.h"

typedef struct {
    qm_calibration calibration;
    size_t output_count, samples;
    QM_VEC(qm_tensor) expected; /* the outputs of each sample in turn */
    size_t bytes;
} qm_prober;

/* Keeps the outputs for as many samples as suit so many variants, each of which takes `time`
 * multiply-accumulates. Close the zeroed prober whatever the outcome. */
qm_status qm_prober_open(qm_prober *prober, qm_module *module, const qm_calibration *calibration,
                         size_t variants, double time, qm_error *err);
void qm_prober_close(qm_prober *prober);

/* Sets the noise of each output, relative to its signal. The watcher may be NULL. */
qm_status qm_probe(const qm_prober *prober, qm_module *variant, const qm_watcher *watcher,
                   double *noise, qm_error *err);

#endif
