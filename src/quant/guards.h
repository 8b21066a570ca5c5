/* Whatever its target, a model must give the same results in ONNX Runtime, whose optimizer would
 * change some of them. */
#ifndef QM_QUANT_GUARDS_H
#define QM_QUANT_GUARDS_H

#include "ops/op.h"

/* For a finished QDQ graph. It is an edit in the sense of graph/edit.h. */
void qm_guard_floats(qm_graph *graph);

/* A Sum of one input, which does nothing but stop that optimizer. Accepts NULL. */
static inline bool qm_is_guard(const qm_node *node)
{
    return qm_node_is(node, "Sum") && node->input_count == 1;
}

#endif
