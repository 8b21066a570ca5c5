/* Nodes as a caller's code sees them, and nodes that such code runs. */
#ifndef QM_OPS_CUSTOM_H
#define QM_OPS_CUSTOM_H

#include <qmill/custom_op.h>

#include "ops/op.h"

/* It borrows from the node's module. NULL if there is no memory. */
const qm_node_info *qm_node_info_of(const qm_node *node, qm_arena *arena);

/* Makes `op` the definition of the module's nodes of its name. Binding and cloning keep that. */
qm_status qm_define_custom_op(qm_module *module, const qm_custom_op *op, qm_error *err);

#endif
