/* The conversions that a model came with, from training with fake quantization or another tool. */
#ifndef QM_QUANT_LEARNED_H
#define QM_QUANT_LEARNED_H

#include "quant/sites.h"

/* Repeats them after the nodes that only move elements, so that no reader of the same codes is
 * calibrated anew. It is exact, and comes before the dispatch. */
qm_status qm_extend_learned(qm_module *module, qm_error *err);

/* Brings them into the forms that integer runtimes recognize, after qm_emit(). No scale changes. */
qm_status qm_adapt_learned(qm_module *module, const qm_sites *sites, const qm_target *target,
                           qm_error *err);

#endif
