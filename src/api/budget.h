/* The options of qm_quantize() that make a budget. */
#ifndef QM_API_BUDGET_H
#define QM_API_BUDGET_H

#include "quant/quantize.h"

bool qm_has_budget(const qm_quantize_options *options);
/* Refuses options that contradict each other. */
qm_status qm_check_budget(const qm_quantize_options *options, qm_error *err);
/* As qm_quantize_module(), for options that have a budget. */
qm_status qm_quantize_to_budget(const qm_quantize_job *job, qm_module **out,
                                qm_quantize_report *report, qm_arena *arena, qm_error *err);

#endif
