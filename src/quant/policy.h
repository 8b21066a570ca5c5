/* What the parts of qm_apply_policy() share. Each leaves some units in float. */
#ifndef QM_QUANT_POLICY_H
#define QM_QUANT_POLICY_H

#include "quant/dispatch.h"

/* The unit that ends in this node, if a policy may leave it in float. What the user placed or
 * matched is meant as it stands. */
const qm_unit *qm_optional_unit(const qm_dispatch *dispatch, const qm_node *node);

qm_status qm_keep_masks_in_float(qm_dispatch *dispatch, qm_error *err);
qm_status qm_stop_at_gaps(qm_dispatch *dispatch, qm_error *err);

#endif
