/* Running two models side by side, and measuring how far the second is from the first. */
#ifndef QM_ANALYZE_COMPARE_H
#define QM_ANALYZE_COMPARE_H

#include "data/data.h"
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
} qm_compare_job;

/* What `out` points to comes from `arena`. */
qm_status qm_compare_modules(const qm_compare_job *job, qm_comparison *out, qm_arena *arena,
                             qm_error *err);

#endif
