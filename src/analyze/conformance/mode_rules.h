/* The layers of the dynamic and weight-only modes. Their forms are many, so only the operator, the
 * mode, the width of the weights and the size of their blocks are checked. */
#ifndef QM_ANALYZE_CONFORMANCE_MODE_RULES_H
#define QM_ANALYZE_CONFORMANCE_MODE_RULES_H

#include "analyze/conformance/findings.h"
#include "target/target.h"

/* False if the node is no part of such a layer. */
bool qm_check_mode_layer(const qm_node *node, const qm_target *target, qm_findings *findings);

#endif
