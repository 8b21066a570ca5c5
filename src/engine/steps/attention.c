#include "engine/steps/attention.h"

#include "engine/steps/weights.h"
#include "ops/floats.h"

enum { TASKS_PER_THREAD = 2 };

static uint8_t *matrix_in(const qm_slot *slot, const qm_strided *matrices, const qm_shape *batch,
                          size_t matrix)
{
    return (uint8_t *)qm_slot_data(slot) +
           qm_matrix_start(matrices, batch, matrix) * qm_dtype_size(slot->tensor.dtype);
}

qm_head qm_head_of(const qm_attention *a, const qm_step *step, size_t item)
{
    const size_t matrix = item / a->parts;
    return (qm_head){matrix_in(step->in[a->queries.input], &a->queries, &a->scores_batch, matrix),
                     matrix_in(step->in[a->keys.input], &a->keys, &a->scores_batch, matrix),
                     matrix_in(step->in[a->values.input], &a->values, &a->result.batch, matrix),
                     matrix_in(step->out[0], &a->result, &a->result.batch, matrix),
                     matrix,
                     item % a->parts * QM_ATTENTION_ROWS,
                     a->parts * QM_ATTENTION_ROWS};
}

/* ---- The products ---- */

static bool multiplies_codes(const qm_node *node)
{
    return qm_node_is(node, "com.microsoft.QGemm");
}

static const qm_value *second_of(const qm_node *product)
{
    return qm_node_input(product, multiplies_codes(product) ? QM_SECOND_AT : 1);
}

/* Products with a constant have it packed once, and those of one row need no packing. */
static bool is_product(const qm_cluster *cluster, const qm_node *node)
{
    if ((!qm_node_is(node, "MatMul") && !multiplies_codes(node)) ||
        qm_value_constant(second_of(node)))
        return false;
    const qm_call *call = &cluster->plan->calls[node->id];
    const qm_product product = qm_product_of(call);
    return call->in[0]->shape.rank >= 2 && qm_dim(call->in[0], -2) > 1 &&
           product.weight->shape.rank >= 2 && !product.bias && !qm_attr_int(node, "transA", 0) &&
           qm_weights_fit(call, qm_dim(call->out, -1));
}

static qm_strided read_second(qm_cluster *cluster, const qm_node *product, float *factor)
{
    const qm_strided b = qm_read_strided(cluster, second_of(product), false, factor);
    if (!qm_attr_int(product, "transB", 0))
        return b;
    return (qm_strided){b.input, b.batch,         b.starts,    b.columns,
                        b.rows,  b.column_stride, b.row_stride};
}

/* ---- From the softmax to the second product ---- */

/* Takes the node that makes the value, and any views after it. */
static const qm_node *take_past_views(qm_cluster *cluster, const qm_value *value)
{
    const qm_node *node = qm_cluster_take(cluster, value, 1);
    return node && node->definition->flow == QM_FLOW_VIEW
               ? take_past_views(cluster, qm_node_input(node, 0))
               : node;
}

static bool has_one_for_each_row(const qm_tensor *column, const qm_tensor *matrices)
{
    qm_shape shape = matrices->shape;
    if (shape.rank < 2)
        return false;
    shape.dims[shape.rank - 1] = 1;
    return qm_shape_equal(&shape, &column->shape);
}

/* Takes Div(w, scales), where the scales are Add(ReduceMax(w), least) and also the second input of
 * `restoring`. Returns the node that makes w. */
static const qm_node *take_row_scaling(qm_cluster *cluster, const qm_node *dividing,
                                       const qm_node *restoring, qm_attention *a)
{
    const qm_value *scales = qm_node_input(restoring, 1);
    if (!qm_node_is(dividing, "Div") || qm_node_input(dividing, 1) != scales)
        return NULL;
    const qm_value *weights = qm_node_input(dividing, 0);
    const qm_node *sum = qm_cluster_take(cluster, scales, 2);
    if (!qm_node_is(sum, "Add") ||
        !qm_cluster_number(cluster, qm_node_input(sum, 1), &a->least_peak) || !(a->least_peak > 0))
        return NULL;
    const qm_node *peaks = qm_cluster_take(cluster, qm_node_input(sum, 0), 1);
    const qm_call *calls = cluster->plan->calls;
    const qm_tensor *w = calls[dividing->id].in[0], *column = calls[sum->id].out;
    a->scales_rows = qm_node_is(peaks, "ReduceMax") && qm_node_input(peaks, 0) == weights &&
                     has_one_for_each_row(calls[peaks->id].out, w) &&
                     has_one_for_each_row(column, w) &&
                     has_one_for_each_row(column, calls[a->mixing->id].out);
    return a->scales_rows ? qm_cluster_take(cluster, weights, 2) : NULL;
}

/* Returns the node that makes the float weights. `restoring` may be NULL. */
static const qm_node *take_weights(qm_cluster *cluster, const qm_node *restoring, qm_attention *a)
{
    const qm_node *node = take_past_views(cluster, qm_node_input(a->mixing, 0));
    if (!multiplies_codes(a->mixing))
        return restoring ? NULL : node;
    if (!node || !qm_is_plain_encoder(&cluster->plan->calls[node->id]))
        return NULL;
    a->encoder = node;
    node = take_past_views(cluster, qm_node_input(node, 0));
    return restoring ? take_row_scaling(cluster, node, restoring, a) : node;
}

/* ---- The whole ---- */

static const qm_node *skip(qm_cluster *cluster, const qm_node *node, const char *op)
{
    return qm_node_is(node, op) ? qm_cluster_take(cluster, qm_node_input(node, 0), 1) : node;
}

static bool sizes_agree(const qm_cluster *cluster, const qm_attention *a)
{
    return a->result.rows == a->queries.rows && a->values.rows == a->keys.columns &&
           qm_shape_count(&a->result.batch) == qm_shape_count(&a->scores_batch) &&
           qm_tensor_count(qm_cluster_tensor(cluster, a->scoring->outputs[0])) ==
               qm_tensor_count(qm_cluster_tensor(cluster, qm_node_input(a->mixing, 0)));
}

static bool describe(qm_cluster *cluster, qm_attention *a)
{
    const qm_node *last = skip(cluster, cluster->last, "Transpose");
    *a = (qm_attention){.mixing = skip(cluster, last, "Mul")};
    if (!is_product(cluster, a->mixing))
        return false;
    const qm_node *end = take_weights(cluster, last == a->mixing ? NULL : last, a);
    const qm_value *scores = qm_gather_softmax(cluster, end, &a->softmax);
    a->scoring = scores ? qm_cluster_take(cluster, scores, 1) : NULL;
    if (!is_product(cluster, a->scoring) ||
        multiplies_codes(a->scoring) != multiplies_codes(a->mixing) ||
        !qm_write_strided(cluster, last->outputs[0], &a->result))
        return false;
    a->scores_batch = qm_cluster_tensor(cluster, scores)->shape;
    a->scores_batch.rank -= 2;
    float *factor = a->encoder ? NULL : &a->softmax.factor;
    a->queries = qm_read_strided(cluster, qm_node_input(a->scoring, 0), true, factor);
    a->keys = read_second(cluster, a->scoring, factor);
    a->values = read_second(cluster, a->mixing, NULL);
    return sizes_agree(cluster, a);
}

static bool gather(qm_cluster *cluster)
{
    qm_attention a;
    return describe(cluster, &a);
}

static qm_status build(qm_plan *plan, qm_cluster *cluster)
{
    const size_t threads = qm_threads_count(plan->runtime.threads);
    qm_attention a;
    describe(cluster, &a);
    const size_t matrices = qm_shape_count(&a.result.batch);
    a.parts = QM_MIN(qm_divide_up(threads > 1 ? threads * TASKS_PER_THREAD : 1, matrices),
                     qm_divide_up(a.queries.rows, QM_ATTENTION_ROWS));
    const uint64_t macs =
        (uint64_t)matrices * a.queries.rows * a.keys.columns * (a.keys.rows + a.values.columns);
    return (a.encoder ? qm_add_attention_u8 : qm_add_attention_f32)(plan, cluster, &a, macs);
}

const qm_fusion qm_fuse_attention = {gather, build};
