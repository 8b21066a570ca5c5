/* From the standard operators in which files spell the dynamic and weight-only modes, to one
 * operator for each product. */
#ifndef QM_ENGINE_LINEAR_GROUP_H
#define QM_ENGINE_LINEAR_GROUP_H

#include "graph/rewrite.h"

/* Each takes a bound module. The first is for float16 weights, and for weights in blocks. */
qm_status qm_group_weights(qm_module *module, qm_error *err);
qm_status qm_group_dynamic(qm_module *module, qm_error *err);
/* Moves an Add after any of those operators into it. */
qm_status qm_group_biases(qm_module *module, qm_error *err);
/* Gives a float MatMul the attribute `transB`, which is the engine's own, for a Transpose. */
qm_status qm_group_transposed(qm_module *module, qm_error *err);

/* Makes one node of a group stand for all of it, up to `last`, as `op` without attributes. */
void qm_replace_group(qm_node *heir, qm_node *last, const char *op, qm_value *const *inputs,
                      size_t count);

#endif
