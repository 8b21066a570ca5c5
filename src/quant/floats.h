/* Writing the nodes that stay in float. These are edits in the sense of graph/edit.h. */
#ifndef QM_QUANT_FLOATS_H
#define QM_QUANT_FLOATS_H

#include "ops/op.h"

/* Whether the node has a float16 form. */
bool qm_can_halve(const qm_node *node);
/* Makes the node run in float16, with a Cast wherever it meets float32. */
qm_status qm_halve(qm_node *node, qm_error *err);

/* Keeps ONNX Runtime's optimizer from changing what a finished QDQ graph computes. */
void qm_guard_floats(qm_graph *graph);

#endif
