/* The conversions that a model came with, from training with fake quantization or another tool. */
#ifndef QM_QUANT_LEARNED_H
#define QM_QUANT_LEARNED_H

#include "quant/sites.h"

/* Brings them into the forms that integer runtimes recognize, after qm_emit(). No scale changes. */
qm_status qm_adapt_learned(qm_module *module, const qm_sites *sites, qm_error *err);

#endif
