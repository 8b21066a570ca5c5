/* Meeting a budget: rank the changes of width, then find how few of them it takes. */
#ifndef QM_ANALYZE_BUDGET_BUDGET_H
#define QM_ANALYZE_BUDGET_BUDGET_H

#include "analyze/budget/judge.h"

/* As qm_quantize_module(), with the report's `budget`. The job has data. A budget that cannot be
 * met is no failure. */
qm_status qm_meet_budget(const qm_judge *judge, qm_module **out, qm_quantize_report *report,
                         qm_arena *arena, qm_error *err);

#endif
