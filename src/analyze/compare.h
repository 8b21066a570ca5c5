/* Running two models side by side, and measuring how far the second is from the first. */
#ifndef QM_ANALYZE_COMPARE_H
#define QM_ANALYZE_COMPARE_H

#include "analyze/layers.h"
#include "analyze/noise.h"
#include "engine/engine.h"

typedef struct {
    qm_module *original, *quantized; /* as they were read */
    qm_data *data;
    size_t most_samples;
    const int64_t *labels; /* one per item, or NULL */
    const char *labels_path;
    bool layers;
    qm_engine_config engine; /* without a watcher */
    const qm_progress *progress;
    /* If set, it gets the sums of each output for each sample. */
    void (*tally)(void *user, size_t index, const qm_noise *outputs);
    void *user;
    bool only_held_aside; /* the other samples do not count; there are no labels then */
} qm_compare_job;

/* An output with fewer decibels is plainly broken. */
enum { QM_BROKEN_DB = 10 };

double qm_lowest_sqnr(const qm_comparison *comparison);

/* What `out` points to comes from `arena`. */
qm_status qm_compare_modules(const qm_compare_job *job, qm_comparison *out, qm_arena *arena,
                             qm_error *err);

#endif
