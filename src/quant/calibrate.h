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
    qm_effort effort;
    const qm_signature *signature; /* for its states */
    const qm_shards *shards;       /* may be NULL */
    bool holds_aside;              /* the samples of qm_is_held_aside() are left out */
    size_t most_samples;           /* 0 for all */
} qm_calibration;

/* Every fourth sample, or the last quarter of a stream. */
bool qm_is_held_aside(const qm_data *data, size_t index);

/* Takes one tensor for each input, or each output, of the model. It may say that it has had enough.
 */
typedef qm_status qm_tensors_fn(void *user, const qm_tensor *tensors, bool *enough, qm_error *err);

/* One way through the first samples, up to `most`. Any of the three that look on may be NULL. */
typedef struct {
    const qm_calibration *calibration;
    const char *stage;
    size_t most;
    const qm_watcher *watcher;
    qm_tensors_fn *see_inputs, *see_outputs;
    void *user;
} qm_pass;

/* To show its inputs, the module runs only if it has states to feed back. */
qm_status qm_run_pass(const qm_pass *pass, qm_module *module, qm_error *err);

/* A pass with just a watcher. */
qm_status qm_watch_samples(qm_module *module, const qm_watcher *watcher,
                           const qm_calibration *calibration, const char *stage, size_t most,
                           qm_error *err);

/* Fills in the statistics of the sites: from the shards, and what those lack from the data. */
qm_status qm_calibrate_sites(qm_sites *sites, qm_dispatch *dispatch,
                             const qm_calibration *calibration, qm_error *err);

#endif
