/* The custom patterns of a C caller. */
#ifndef QM_TARGET_SCOPE_H
#define QM_TARGET_SCOPE_H

#include "target/target.h"

struct qm_pattern_scope {
    qm_offers offers; /* its own, then copies of the outer scope's, so that either may go first */
    qm_arena arena;
};

/* Release it with qm_pattern_scope_free(). */
qm_status qm_scope_open(const qm_pattern_scope *outer, const qm_custom_pattern *patterns,
                        size_t count, qm_pattern_scope **out, qm_error *err);

#endif
