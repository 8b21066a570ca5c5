/* Holding a quantized model against a budget. */
#ifndef QM_ANALYZE_BUDGET_JUDGE_H
#define QM_ANALYZE_BUDGET_JUDGE_H

#include "quant/quantize.h"

typedef struct {
    const qm_quantize_job *job; /* its options have the budget */
    qm_data *data;              /* on which it is measured */
    const int64_t *labels;      /* one for each item of that, or NULL */
    /* The user's metric, if there is one. */
    qm_status (*score)(const qm_metric *metric, qm_module *module, double *score, qm_error *err);
    double float_score;
} qm_judge;

typedef struct {
    double reached; /* in the unit of the budget */
    double slack;   /* by how much that is better than the budget */
    /* The same, less what new samples may lose by chance. A candidate passes if it is not negative.
     */
    double safe_slack;
} qm_verdict;

/* With `held_aside`, the model was calibrated without those samples of the judge's data. */
qm_status qm_judge_model(const qm_judge *judge, qm_module *module, bool held_aside, qm_verdict *out,
                         qm_error *err);

/* The fastest of a few runs on the first sample. */
qm_status qm_time_model(const qm_judge *judge, qm_module *module, double *ms, qm_error *err);

#endif
