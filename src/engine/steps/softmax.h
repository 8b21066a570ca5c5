/* A Softmax along the last axis, with what attention puts around it. In the order of the graph:
 * factors, a Where that hides scores, the Add of a mask, the Softmax, and a Where that clears NaN.
 */
#ifndef QM_ENGINE_STEPS_SOFTMAX_H
#define QM_ENGINE_STEPS_SOFTMAX_H

#include "engine/steps/cluster.h"

/* A tensor of whole rows, which broadcasts to the scores. */
typedef struct {
    bool present;
    size_t input;        /* of the step */
    qm_shape own, batch; /* its shape and that of the scores, without their last two axes */
    size_t rows;         /* of each of its matrices: 1, or as many as the scores have */
} qm_mask;

typedef struct {
    size_t rows, columns; /* of each matrix */
    float factor;
    qm_mask condition, added;
    bool hides_if; /* the condition for which a score becomes `filler` */
    float filler;
    bool clears_nan;
} qm_softmax_chain;

/* Grows the cluster from a node of it, and returns the scores at which the chain starts. They are
 * not read yet. NULL if the node ends no such chain. */
const qm_value *qm_gather_softmax(qm_cluster *cluster, const qm_node *end, qm_softmax_chain *chain);

/* `count` rows of one matrix from `first` on, at which the rest point. `y` may be `x`. */
typedef struct {
    size_t matrix, first, count;
    const float *x;
    float *y;
    float *peaks; /* as in a qm_scores */
} qm_softmax_rows;

void qm_run_softmax(const qm_softmax_chain *chain, const qm_step *step, const qm_runtime *runtime,
                    const qm_softmax_rows *rows);

#endif
