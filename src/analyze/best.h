/* The best effort: trying whether a refinement, or another observer, serves this model. */
#ifndef QM_ANALYZE_BEST_H
#define QM_ANALYZE_BEST_H

#include "quant/quantize.h"

/* As qm_quantize_module(). At the best effort it first quantizes some of the samples in several
 * ways, and keeps the way that does best on samples that were held aside. */
qm_status qm_quantize_with_care(const qm_quantize_job *job, qm_module **out,
                                qm_quantize_report *report, qm_arena *arena, qm_error *err);

#endif
