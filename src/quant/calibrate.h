/* One pass of the float model over the samples. It holds one sample's tensors at a time. */
#ifndef QM_QUANT_CALIBRATE_H
#define QM_QUANT_CALIBRATE_H

#include "data/data.h"
#include "ops/interpret.h"
#include "quant/shards.h"

typedef struct {
    qm_data *data; /* may be NULL, if the model brings all its scales */
    const qm_threads *threads;
    const qm_progress *progress;
    bool refines;                  /* equalize, and correct biases */
    const qm_signature *signature; /* for its states */
    const qm_shards *shards;       /* may be NULL */
} qm_calibration;

/* Runs the module over the first samples, up to `most`. */
qm_status qm_watch_samples(qm_module *module, const qm_watcher *watcher,
                           const qm_calibration *calibration, const char *stage, size_t most,
                           qm_error *err);

/* Fills in the statistics of the sites: from the shards, and what those lack from the data. */
qm_status qm_calibrate_sites(qm_sites *sites, qm_dispatch *dispatch,
                             const qm_calibration *calibration, qm_error *err);

#endif
