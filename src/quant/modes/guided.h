/* What samples add to 4-bit groups: the true sizes of each product's inputs, which scale and clip
 * the weights, and error-compensated rounding on the outputs of the layers that are rounded
 * already. */
#ifndef QM_QUANT_MODES_GUIDED_H
#define QM_QUANT_MODES_GUIDED_H

#include "quant/fit/replay.h"
#include "quant/modes/layers.h"

/* Sets `input_sizes` of the 4-bit matrices of products. `layers` goes by node id, and none of them
 * is rewritten yet. */
qm_status qm_measure_input_sizes(qm_dispatch *dispatch, const qm_weighted *layers,
                                 const qm_calibration *calibration, qm_error *err);

/* Whether samples can guide the layer's rounding. */
bool qm_can_be_guided(const qm_node *node, const qm_weighted *layer);

/* Gives the product's standardized matrix a curvature from `arena`, unless that does worse than
 * plain rounding on inputs that are held aside. */
qm_status qm_guide_matrix(qm_matrix *matrix, const qm_node *product, qm_replay *replay,
                          const qm_storage_settings *settings, const qm_matrix_work *work,
                          qm_arena *arena);

#endif
