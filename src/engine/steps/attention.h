/* Attention as one step: softmax(queries * keys) * values. It reads the heads where they lie, and
 * its scores exist for a few queries at a time, in the cache. attention.c finds it in the graph,
 * and the two files beside it run it. */
#ifndef QM_ENGINE_STEPS_ATTENTION_H
#define QM_ENGINE_STEPS_ATTENTION_H

#include "engine/steps/softmax.h"
#include "engine/steps/strided.h"
#include "kernels/pack.h"

enum { QM_ATTENTION_ROWS = 24 }; /* the queries of a band */

typedef struct {
    qm_strided queries, keys, values, result; /* the keys have a column each */
    qm_shape scores_batch;
    qm_softmax_chain softmax;
    size_t parts; /* into which the queries of a matrix are cut */

    const qm_node *scoring, *mixing; /* the two products */
    const qm_node *encoder;          /* between them, if they multiply codes; else NULL */
    /* Whether each row of weights is divided by its largest plus `least_peak` before it is encoded,
     * and that row of the result multiplied again. */
    bool scales_rows;
    float least_peak;
} qm_attention;

/* One task: the bands of one matrix from `first_row` on, each `row_step` after the last. */
typedef struct {
    const void *queries, *keys, *values;
    void *result;
    size_t matrix, first_row, row_step;
} qm_head;

qm_head qm_head_of(const qm_attention *a, const qm_step *step, size_t item);

static inline size_t qm_attention_tasks(const qm_attention *a)
{
    return qm_shape_count(&a->result.batch) * a->parts;
}

/* A matrix as the second operand of a product. The filters' other fields stay. */
static inline void qm_describe_operand(const qm_strided *matrices, qm_filters *filters)
{
    filters->count = matrices->columns;
    filters->channels = matrices->rows;
    filters->taps = 1;
    filters->filter_stride = matrices->column_stride;
    filters->channel_stride = matrices->row_stride;
}

qm_status qm_add_attention_f32(qm_plan *plan, const qm_cluster *cluster, const qm_attention *a,
                               uint64_t macs);
qm_status qm_add_attention_u8(qm_plan *plan, const qm_cluster *cluster, const qm_attention *a,
                              uint64_t macs);

#endif
