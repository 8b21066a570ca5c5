/* A layer as a product of matrices: a row of weights for each output channel, times patches of its
 * input. The depth runs over taps and then channels, as in the engine. */
#ifndef QM_QUANT_FIT_PATCHES_H
#define QM_QUANT_FIT_PATCHES_H

#include "ops/layer.h"
#include "quant/fit/matrices.h"

typedef struct {
    const qm_node *node;
    const qm_tensor *weight;
    size_t rows, groups;
    size_t channels, taps, depth; /* of one group */
    size_t row_stride, channel_stride;
} qm_unfolding;

/* For a layer that qm_means_for() takes. */
qm_unfolding qm_unfold(const qm_layer *layer);

/* Copy between the layer's order of weights and that of the rows. */
void qm_weights_to_rows(const qm_unfolding *unfolding, const float *weights, qm_grid rows);
void qm_rows_to_weights(const qm_unfolding *unfolding, qm_grid rows, float *weights);

/* Patches as columns, with the depth of each group in turn. */
typedef struct {
    const qm_unfolding *unfolding;
    qm_grid block; /* its columns grow up to its stride */
    size_t per_sample;
    int64_t *places; /* scratch */
} qm_patches;

/* Makes room for about `wanted` patches from so many samples. */
bool qm_patches_init(qm_patches *patches, const qm_unfolding *unfolding, size_t wanted,
                     size_t samples, qm_arena *arena);
/* Takes patches from all over one sample's input, at places that its shape and number decide. It is
 * a qm_replay_fn. */
void qm_patches_add(void *patches, size_t sample, const qm_tensor *input);

#endif
