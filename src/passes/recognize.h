/* The rules of qm_recognize(). */
#ifndef QM_PASSES_RECOGNIZE_H
#define QM_PASSES_RECOGNIZE_H

#include "graph/rewrite.h"

/* Each takes the match's one node as the last of a formula. */
qm_rewrite_fn qm_recognize_activation, qm_recognize_layer_norm, qm_recognize_rms_norm;
/* For "Add(LayerNormalization(*, const), const)". */
qm_rewrite_fn qm_recognize_norm_bias;

#endif
