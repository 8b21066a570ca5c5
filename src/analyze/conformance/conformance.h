/* Whether a quantized model, ours or another tool's, keeps a target's rules. */
#ifndef QM_ANALYZE_CONFORMANCE_CONFORMANCE_H
#define QM_ANALYZE_CONFORMANCE_CONFORMANCE_H

#include "target/recipe.h"

/* Sets the report's broken rules. The patterns of `recipe`, which may be NULL, count as the
 * target's. */
qm_status qm_check_conformance(qm_module *source, const qm_target *target, const qm_recipe *recipe,
                               qm_inspection *out, qm_arena *arena, qm_error *err);

/* Whether some node has been placed on a target. */
bool qm_is_placed(const qm_module *module);

#endif
