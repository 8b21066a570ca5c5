#include "engine/steps/softmax.h"

#include "kernels/curves.h"
#include "ops/floats.h"

/* ---- Running ---- */

/* In elements. */
static size_t mask_start(const qm_softmax_chain *chain, const qm_mask *mask, size_t matrix,
                         size_t row)
{
    const size_t first = qm_broadcast_index(&mask->own, &mask->batch, matrix) * mask->rows;
    return (first + (mask->rows > 1 ? row : 0)) * chain->columns;
}

static size_t mask_stride(const qm_softmax_chain *chain, const qm_mask *mask)
{
    return mask->rows > 1 ? chain->columns : 0;
}

static void hide(const qm_softmax_chain *chain, const uint8_t *condition, qm_scores *scores)
{
    const float factor = chain->factor, filler = chain->filler;
    const bool hides_if = chain->hides_if;
    for (size_t row = 0, count = chain->columns; row < scores->rows; row++) {
        const float *x = scores->x + row * count;
        float *y = scores->y + row * count;
        for (size_t i = 0; i < count; i++)
            y[i] = x[i] * factor;
        for (size_t i = 0; i < count; i++)
            y[i] = (condition[i] != 0) == hides_if ? filler : y[i];
        condition += mask_stride(chain, &chain->condition);
    }
    scores->x = scores->y;
    scores->factor = 1;
}

void qm_run_softmax(const qm_softmax_chain *chain, const qm_step *step, const qm_runtime *runtime,
                    const qm_softmax_rows *rows)
{
    const size_t matrix = rows->matrix, first = rows->first;
    qm_scores scores = {rows->count,
                        chain->columns,
                        rows->x,
                        rows->y,
                        chain->factor,
                        .clears_nan = chain->clears_nan,
                        .peaks = rows->peaks};
    if (chain->condition.present) {
        const uint8_t *condition = qm_slot_data(step->in[chain->condition.input]);
        hide(chain, condition + mask_start(chain, &chain->condition, matrix, first), &scores);
    }
    if (chain->added.present) {
        const float *mask = qm_slot_data(step->in[chain->added.input]);
        scores.mask = mask + mask_start(chain, &chain->added, matrix, first);
        scores.mask_stride = mask_stride(chain, &chain->added);
    }
    qm_curve_kernels_for(runtime->kernels.isa)->softmax(&scores);
}

/* ---- Gathering ---- */

static size_t rows_of(const qm_tensor *tensor)
{
    return tensor->shape.rank > 1 ? qm_dim(tensor, -2) : 1;
}

static qm_shape batch_of(const qm_tensor *tensor)
{
    qm_shape batch = tensor->shape;
    batch.rank = QM_MAX(batch.rank - 2, 0);
    return batch;
}

static bool has_rows_of(const qm_softmax_chain *chain, const qm_tensor *tensor)
{
    return tensor->shape.rank > 0 && qm_dim(tensor, -1) == chain->columns;
}

/* Whether the input has the elements of the node's result, in matrices of the same shape. */
static bool is_scores(const qm_cluster *cluster, const qm_softmax_chain *chain, const qm_node *node,
                      const qm_value *input)
{
    const qm_tensor *tensor = qm_cluster_tensor(cluster, input);
    return has_rows_of(chain, tensor) && rows_of(tensor) == chain->rows &&
           qm_tensor_count(tensor) == qm_tensor_count(qm_cluster_tensor(cluster, node->outputs[0]));
}

static bool read_mask(qm_cluster *cluster, const qm_softmax_chain *chain, const qm_node *node,
                      size_t input, qm_mask *mask)
{
    const qm_tensor *tensor = qm_cluster_tensor(cluster, qm_node_input(node, input));
    if (!has_rows_of(chain, tensor))
        return false;
    *mask = (qm_mask){true, qm_cluster_read(cluster, qm_node_input(node, input)), batch_of(tensor),
                      batch_of(qm_cluster_tensor(cluster, node->outputs[0])), rows_of(tensor)};
    return true;
}

/* Each of these returns the scores that the node reads, if it can join the chain. */

static const qm_value *join_add(qm_cluster *cluster, qm_softmax_chain *chain, const qm_node *node)
{
    qm_cluster trial = *cluster;
    const qm_value *first = qm_node_input(node, 0), *second = qm_node_input(node, 1);
    const bool swapped =
        is_scores(cluster, chain, node, second) &&
        !(is_scores(cluster, chain, node, first) && qm_cluster_take(&trial, first, 1));
    const bool is_first = !chain->added.present && !chain->condition.present && chain->factor == 1;
    return is_first && read_mask(cluster, chain, node, !swapped, &chain->added)
               ? qm_node_input(node, swapped)
               : NULL;
}

static const qm_value *join_where(qm_cluster *cluster, qm_softmax_chain *chain, const qm_node *node)
{
    if (chain->condition.present || chain->factor != 1)
        return NULL;
    chain->hides_if = qm_cluster_number(cluster, qm_node_input(node, 1), &chain->filler);
    return (chain->hides_if ||
            qm_cluster_number(cluster, qm_node_input(node, 2), &chain->filler)) &&
                   read_mask(cluster, chain, node, 0, &chain->condition)
               ? qm_node_input(node, chain->hides_if ? 2 : 1)
               : NULL;
}

static const qm_value *join(qm_cluster *cluster, qm_softmax_chain *chain, const qm_node *node)
{
    if (qm_node_is(node, "Add"))
        return join_add(cluster, chain, node);
    if (qm_node_is(node, "Where"))
        return join_where(cluster, chain, node);
    if (node->definition->flow == QM_FLOW_VIEW)
        return qm_node_input(node, 0);
    return qm_cluster_scaled(cluster, node, &chain->factor);
}

static const qm_value *gather_scores(qm_cluster *cluster, qm_softmax_chain *chain,
                                     const qm_value *scores)
{
    for (;;) {
        qm_cluster wider = *cluster;
        qm_softmax_chain longer = *chain;
        const qm_node *node = qm_cluster_take(&wider, scores, 1);
        const qm_value *earlier = node ? join(&wider, &longer, node) : NULL;
        if (!earlier || !is_scores(cluster, chain, node, earlier))
            return scores;
        *cluster = wider;
        *chain = longer;
        scores = earlier;
    }
}

/* The producer of p in Where(IsNaN(p), 0, p), which is how PyTorch exports its attention. */
static const qm_node *take_cleared(qm_cluster *cluster, const qm_node *where)
{
    const qm_node *test = qm_cluster_take(cluster, qm_node_input(where, 0), 1);
    const qm_value *weights = qm_node_input(where, 2);
    float filler;
    return qm_node_is(test, "IsNaN") && qm_node_input(test, 0) == weights &&
                   qm_cluster_number(cluster, qm_node_input(where, 1), &filler) && filler == 0
               ? qm_cluster_take(cluster, weights, 2)
               : NULL;
}

const qm_value *qm_gather_softmax(qm_cluster *cluster, const qm_node *end, qm_softmax_chain *chain)
{
    const bool clears_nan = qm_node_is(end, "Where");
    const qm_node *softmax = clears_nan ? take_cleared(cluster, end) : end;
    if (!qm_node_is(softmax, "Softmax") ||
        !qm_curve_kernels_for(cluster->plan->runtime.kernels.isa))
        return NULL;
    const qm_tensor *x = qm_cluster_tensor(cluster, qm_node_input(softmax, 0));
    const int64_t axis = qm_attr_int(softmax, "axis", -1);
    if (x->dtype != QM_FLOAT32 || (axis != -1 && axis != x->shape.rank - 1))
        return NULL;
    cluster->named = softmax;
    *chain = (qm_softmax_chain){rows_of(x), qm_dim(x, -1), 1, .clears_nan = clears_nan};
    return gather_scores(cluster, chain, qm_node_input(softmax, 0));
}

/* ---- As a step of its own, whose last input is the scores ---- */

static void run_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const qm_softmax_chain *chain = step->state;
    const float *x = qm_slot_data(step->in[step->in_count - 1]);
    float *y = qm_slot_data(step->out[0]);
    for (size_t row = first, rows; row < end; row += rows) {
        rows = QM_MIN(end - row, chain->rows - row % chain->rows);
        qm_run_softmax(chain, step, runtime,
                       &(qm_softmax_rows){row / chain->rows, row % chain->rows, rows,
                                          x + row * chain->columns, y + row * chain->columns,
                                          NULL});
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const qm_softmax_chain *chain = step->state;
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor) / chain->columns,
                 step->facts.bytes, run_span);
    return QM_OK;
}

static bool gather(qm_cluster *cluster)
{
    qm_softmax_chain chain;
    return qm_gather_softmax(cluster, cluster->last, &chain) != NULL;
}

static qm_status build(qm_plan *plan, qm_cluster *cluster)
{
    qm_softmax_chain chain;
    qm_cluster_read(cluster, qm_gather_softmax(cluster, cluster->last, &chain));
    return qm_add_cluster_step(plan, cluster,
                               &(qm_step_spec){"softmax", run, &chain, .state_size = sizeof chain});
}

const qm_fusion qm_fuse_softmax = {gather, build};
