/* Saying what each node of a model runs as. */
#ifndef QM_ANALYZE_INSPECT_H
#define QM_ANALYZE_INSPECT_H

#include "base/memory.h"
#include "graph/module.h"

/* `options` is NULL for the model as it is, or else has a target. */
qm_status qm_inspect_module(qm_module *source, const qm_quantize_options *options,
                            qm_inspection *out, qm_arena *arena, qm_error *err);

#endif
