/* Whatever its target, a model must give the same results in ONNX Runtime, whose optimizer would
 * change some of them. */
#ifndef QM_QUANT_GUARDS_H
#define QM_QUANT_GUARDS_H

#include "ops/op.h"

/* For a finished QDQ graph. It is an edit in the sense of graph/edit.h. */
void qm_guard_floats(qm_graph *graph);

#endif
