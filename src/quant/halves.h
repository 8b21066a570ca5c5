/* The nodes that a recipe places on fp16. These are edits in the sense of graph/edit.h. */
#ifndef QM_QUANT_HALVES_H
#define QM_QUANT_HALVES_H

#include "ops/op.h"

/* Whether the node has a float16 form. */
bool qm_can_halve(const qm_node *node);
/* Makes the node run in float16, with a Cast wherever it meets float32. */
qm_status qm_halve(qm_node *node, qm_error *err);

#endif
