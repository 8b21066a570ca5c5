/* The placements of nodes, as model properties. docs/format.md describes them. */
#ifndef QM_ONNX_METADATA_H
#define QM_ONNX_METADATA_H

#include "graph/module.h"

/* Moves qmill's own properties from the module's list onto its nodes. */
qm_status qm_metadata_read(qm_module *module, qm_error *err);

/* The module's properties, followed by those of its placements. NULL if there is no memory. */
const qm_property *qm_metadata_list(const qm_module *module, qm_arena *arena, size_t *count);

#endif
