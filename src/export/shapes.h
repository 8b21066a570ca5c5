/* Finding the shape of every tensor before there is any data. */
#ifndef QM_EXPORT_SHAPES_H
#define QM_EXPORT_SHAPES_H

#include "ops/op.h"

bool qm_shape_is_known(const qm_shape *shape);

/* A call of a bound node, on the tensors of its operands as the graph has them. */
qm_status qm_call_on_graph(qm_call *call, const qm_node *node, qm_arena *arena, qm_error *err);

/* Gives the results of a bound graph the shapes that follow from those of its inputs, and makes
 * constants of the ones that follow from shapes alone. Where data decides, the rank is unknown. */
qm_status qm_settle_shapes(qm_graph *graph, qm_error *err);

/* The shapes of a bound module's values by id, as far as they hold for every input. */
qm_status qm_common_shapes(qm_module *module, qm_shape *shapes, qm_error *err);

#endif
