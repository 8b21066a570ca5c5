/* Recognizing the nodes that the quantizer puts between a model's own. docs/format.md names them.
 */
#ifndef QM_EXPORT_GLUE_H
#define QM_EXPORT_GLUE_H

#include "graph/graph.h"

/* Whether two conversions have the same scale and zero point. */
bool qm_same_map(const qm_node *a, const qm_node *b);
/* The QuantizeLinear whose codes `decoder` turns back by the same map; else NULL. */
qm_node *qm_encoder_before(const qm_node *decoder);

void qm_drop_guards(qm_graph *graph);

/* A Clip that keeps a tensor to fewer codes than its type has. */
bool qm_is_narrowing(const qm_node *node);

/* Whether the node only prepares a tensor for its readers, and is no part of what made it. */
bool qm_serves_readers(const qm_node *node);

/* Refuses the operators of the dynamic and weight-only modes, which only ONNX Runtime has or runs.
 */
qm_status qm_require_standard(const qm_node *node, qm_error *err);

#endif
