/* Float attention as one step: softmax(queries * keys) * values. It reads the heads where they lie,
 * and its scores exist for a few queries at a time, in the cache. */
#include <math.h>

#include "engine/steps/softmax.h"
#include "engine/steps/strided.h"
#include "kernels/pack.h"
#include "ops/floats.h"

enum { BAND_ROWS = 24, TASKS_PER_THREAD = 2 };

typedef struct {
    qm_strided queries, keys, values, result; /* the keys have a column each */
    qm_shape scores_batch;
    qm_softmax_chain softmax;
    size_t parts; /* into which the queries of a matrix are cut */
} state;

/* ---- Running ---- */

static qm_filters filters_of(const qm_strided *matrices, const float *data)
{
    return (qm_filters){.weights = data,
                        .count = matrices->columns,
                        .channels = matrices->rows,
                        .taps = 1,
                        .filter_stride = matrices->column_stride,
                        .channel_stride = matrices->row_stride};
}

static size_t panel_floats(const qm_strided *matrices, qm_tile tile)
{
    const qm_filters filters = filters_of(matrices, NULL);
    return qm_panel_bytes(&filters, tile) / sizeof(float);
}

static size_t packed_floats(const qm_strided *matrices, qm_tile tile)
{
    return qm_divide_up(matrices->columns, tile.columns) * panel_floats(matrices, tile);
}

static void pack(const qm_strided *matrices, const float *data, qm_tile tile, float *packed)
{
    const qm_filters filters = filters_of(matrices, data);
    for (size_t first = 0; first < filters.count; first += tile.columns) {
        qm_pack_panel(&filters, first, tile, packed);
        packed += panel_floats(matrices, tile);
    }
}

/* `gemm` has the rows, the first panel, and column 0 of the result. */
static void multiply(const qm_kernels *kernels, const qm_strided *matrices, qm_gemm gemm)
{
    const qm_tile tile = kernels->gemm_f32_tile;
    const size_t step = panel_floats(matrices, tile);
    gemm.depth = matrices->rows;
    for (size_t first = 0; first < matrices->columns; first += tile.columns) {
        gemm.columns = QM_MIN(matrices->columns - first, tile.columns);
        kernels->gemm_f32(&gemm, (qm_bounds){-INFINITY, INFINITY});
        gemm.panel = (const float *)gemm.panel + step;
        gemm.c = (float *)gemm.c + gemm.columns;
    }
}

typedef struct {
    const qm_step *step;
    const qm_runtime *runtime;
} job;

static const float *matrix_of(const job *j, const qm_strided *matrices, const qm_shape *batch,
                              size_t matrix)
{
    return (const float *)qm_slot_data(j->step->in[matrices->input]) +
           qm_matrix_start(matrices, batch, matrix);
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->step->state;
    const qm_kernels *kernels = &j->runtime->kernels;
    const qm_tile tile = kernels->gemm_f32_tile;
    const size_t matrix = item / s->parts, part = item % s->parts, width = s->keys.columns;
    const float *queries = matrix_of(j, &s->queries, &s->scores_batch, matrix);
    float *keys = qm_worker_scratch(j->runtime, worker),
          *values = keys + packed_floats(&s->keys, tile),
          *scores = values + packed_floats(&s->values, tile);
    float *y = (float *)qm_slot_data(j->step->out[0]) +
               qm_matrix_start(&s->result, &s->result.batch, matrix);
    pack(&s->keys, matrix_of(j, &s->keys, &s->scores_batch, matrix), tile, keys);
    pack(&s->values, matrix_of(j, &s->values, &s->result.batch, matrix), tile, values);
    for (size_t row = part * BAND_ROWS; row < s->queries.rows; row += s->parts * BAND_ROWS) {
        const size_t rows = QM_MIN(s->queries.rows - row, BAND_ROWS);
        multiply(kernels, &s->keys,
                 (qm_gemm){rows, .a = queries + row * s->queries.row_stride, keys, scores,
                           s->queries.row_stride, width});
        qm_run_softmax(&s->softmax, j->step, j->runtime, matrix, row, rows, scores, scores);
        multiply(kernels, &s->values,
                 (qm_gemm){rows, .a = scores, values, y + row * s->result.row_stride, width,
                           s->result.row_stride});
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_threads_run(runtime->threads, qm_shape_count(&s->result.batch) * s->parts, run_task,
                   &(job){step, runtime});
    return QM_OK;
}

/* ---- Gathering ---- */

/* Products with a constant have it packed once, and those of one row need no packing. */
static bool is_product(const qm_cluster *cluster, const qm_node *node)
{
    if (!qm_node_is(node, "MatMul") || qm_value_constant(qm_node_input(node, 1)))
        return false;
    const qm_tensor *a = qm_cluster_tensor(cluster, qm_node_input(node, 0));
    return a->dtype == QM_FLOAT32 && a->shape.rank >= 2 && qm_dim(a, -2) > 1 &&
           qm_cluster_tensor(cluster, qm_node_input(node, 1))->shape.rank >= 2;
}

static qm_strided read_second(qm_cluster *cluster, const qm_node *product, float *factor)
{
    const qm_strided b = qm_read_strided(cluster, qm_node_input(product, 1), false, factor);
    if (!qm_attr_int(product, "transB", 0))
        return b;
    return (qm_strided){b.input, b.batch,         b.starts,    b.columns,
                        b.rows,  b.column_stride, b.row_stride};
}

/* Takes the node that makes the weights, and any views after it. */
static const qm_node *take_weights(qm_cluster *cluster, const qm_value *weights)
{
    const qm_node *node = qm_cluster_take(cluster, weights, 1);
    return node && node->definition->flow == QM_FLOW_VIEW
               ? take_weights(cluster, qm_node_input(node, 0))
               : node;
}

static bool describe(qm_cluster *cluster, state *s)
{
    const qm_node *mixing = qm_node_is(cluster->last, "Transpose")
                                ? qm_cluster_take(cluster, qm_node_input(cluster->last, 0), 1)
                                : cluster->last;
    if (!is_product(cluster, mixing) || !qm_write_strided(cluster, mixing->outputs[0], &s->result))
        return false;
    const qm_node *end = take_weights(cluster, qm_node_input(mixing, 0));
    const qm_value *scores = qm_gather_softmax(cluster, end, &s->softmax);
    const qm_node *scoring = scores ? qm_cluster_take(cluster, scores, 1) : NULL;
    if (!is_product(cluster, scoring))
        return false;
    s->scores_batch = qm_cluster_tensor(cluster, scores)->shape;
    s->scores_batch.rank -= 2;
    s->queries = qm_read_strided(cluster, qm_node_input(scoring, 0), true, &s->softmax.factor);
    s->keys = read_second(cluster, scoring, &s->softmax.factor);
    s->values = read_second(cluster, mixing, NULL);
    return s->result.rows == s->queries.rows && s->values.rows == s->keys.columns &&
           qm_shape_count(&s->result.batch) == qm_shape_count(&s->scores_batch) &&
           qm_tensor_count(qm_cluster_tensor(cluster, scores)) ==
               qm_tensor_count(qm_cluster_tensor(cluster, qm_node_input(mixing, 0)));
}

static bool gather(qm_cluster *cluster)
{
    state s;
    return describe(cluster, &s);
}

static qm_status build(qm_plan *plan, qm_cluster *cluster)
{
    const qm_tile tile = plan->runtime.kernels.gemm_f32_tile;
    const size_t threads = qm_threads_count(plan->runtime.threads);
    state s = {0};
    describe(cluster, &s);
    const size_t matrices = qm_shape_count(&s.result.batch), width = s.keys.columns;
    s.parts = QM_MIN(qm_divide_up(threads > 1 ? threads * TASKS_PER_THREAD : 1, matrices),
                     qm_divide_up(s.queries.rows, BAND_ROWS));
    const size_t floats =
        packed_floats(&s.keys, tile) + packed_floats(&s.values, tile) + BAND_ROWS * width;
    const uint64_t macs =
        (uint64_t)matrices * s.queries.rows * width * (s.keys.rows + s.values.columns);
    return qm_add_cluster_step(plan, cluster,
                               &(qm_step_spec){"attention_f32", run, &s, sizeof s, 0, false,
                                               floats * sizeof(float), macs});
}

const qm_fusion qm_fuse_attention = {gather, build};
