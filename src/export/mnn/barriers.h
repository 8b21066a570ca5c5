#ifndef QM_EXPORT_MNN_BARRIERS_H
#define QM_EXPORT_MNN_BARRIERS_H

#include "export/float_model.h"

/* The result of a clamp that MNN's converter may merge into the layer; else NULL. */
const qm_value *qm_mnn_clamped(const qm_node *layer);

/* Keeps MNN from rounding what the model does not. It is an edit in the sense of graph/edit.h. */
void qm_mnn_add_barriers(qm_float_model *model);

#endif
