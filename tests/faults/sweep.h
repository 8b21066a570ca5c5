/* Failing the allocations of a job one by one, as SQLite's tests do. */
#ifndef QM_TESTS_SWEEP_H
#define QM_TESTS_SWEEP_H

#include "support/check.h"

/* One run of a job. */
typedef struct {
    const void *subject;
    const char *folder; /* empty, and for the files that it writes */
    uint64_t digest;    /* of its other results */
    qm_error err;
} trial;

/* It frees all that it allocates. */
typedef qm_status job_fn(trial *t);

void note_bytes(trial *t, const void *bytes, size_t size);
void note_text(trial *t, const char *text);

typedef enum {
    EVERY_ALLOCATION,
    EVERY_PLACE /* only the first that each few innermost calls make, unless an earlier job had that
                 */
} thoroughness;

/* Runs the job with each allocation failing alone, and then with all after it too. Each run must
 * say that memory ran out and write nothing, or else give the same results as without a failure,
 * and must leave nothing allocated or open. Sanitized, it takes every place only; with
 * QMILL_EVERY_ALLOCATION in the environment, it always takes every allocation. */
void sweep(const char *title, job_fn *job, const void *subject, thoroughness wanted);

#endif
