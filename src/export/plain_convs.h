/* Rewrites of a float model's quantized layers, for runtimes that have integer kernels for plain
 * convolutions only. They keep every code. */
#ifndef QM_EXPORT_PLAIN_CONVS_H
#define QM_EXPORT_PLAIN_CONVS_H

#include "export/float_model.h"

/* Turns a Conv in groups into one for each group, unless each group is a single channel. */
qm_status qm_split_groups(qm_float_model *model, qm_error *err);

/* Turns each Gemm, and each Conv of one dimension, into a Conv of two between reshapes. */
qm_status qm_make_layers_planar(qm_float_model *model, qm_error *err);

/* Whether it is a Gemm or a MatMul of rows by a stored matrix, with no more than a bias for each
 * column beside it. */
bool qm_is_dense(qm_node *node, qm_layer *layer);
/* The weights of such a layer with a row for each output, in the module's memory. */
const float *qm_dense_rows(const qm_layer *layer);
/* One number for each output, in the module's memory, of a layer with a bias by channel. */
const float *qm_channel_bias(const qm_layer *layer);

#endif
