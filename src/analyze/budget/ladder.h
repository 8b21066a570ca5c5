/* The order in which parts change their width: the most error for the least cost first. */
#ifndef QM_ANALYZE_BUDGET_LADDER_H
#define QM_ANALYZE_BUDGET_LADDER_H

#include "analyze/budget/trial.h"

typedef struct {
    const qm_noise_source *source; /* its parts change, or for bits of weights just the first */
    qm_width width;                /* or float, for one that cannot be widened */
    double cost;                   /* the time that it adds; or, on the way down, the noise */
} qm_rung;

typedef struct {
    qm_rung *rungs;
    size_t count;
} qm_ladder;

/* Toward less error. One layer at least stays quantized. */
qm_status qm_ladder_up(qm_sources *sources, qm_ladder *out, qm_error *err);
/* Toward 4-bit weights. */
qm_status qm_ladder_down(qm_sources *sources, qm_ladder *out, qm_error *err);

/* Adds the rung's change to the widths of the parts. */
void qm_climb(const qm_sources *sources, const qm_rung *rung, qm_width *widths);

#endif
