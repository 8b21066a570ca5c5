/* Quantizing with a width for each part. The widths go through the text of a recipe, which is why
 * that text gives the same model again. */
#ifndef QM_ANALYZE_BUDGET_TRIAL_H
#define QM_ANALYZE_BUDGET_TRIAL_H

#include "analyze/budget/sources.h"

/* A set of these bits. The last overrules the others. */
typedef uint8_t qm_width;
enum {
    QM_WIDTH_USUAL = 0,
    QM_WIDTH_NARROW_WEIGHTS = 1,
    QM_WIDTH_BYTE_WEIGHTS = 2,
    QM_WIDTH_WIDE = 4, /* activations of 16 bits */
    QM_WIDTH_FLOAT = 8
};

typedef struct {
    qm_module *module;
    const char *recipe;
    qm_quantize_report report;
} qm_trial;

/* The recipe and the report come from `arena`. The module is NULL after a failure. */
qm_status qm_trial_run(qm_trial *trial, const qm_quantize_job *job, const qm_sources *sources,
                       const qm_width *widths, qm_arena *arena, qm_error *err);

#endif
