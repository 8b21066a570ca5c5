/* Attention in float. */
#include <math.h>

#include "engine/steps/attention.h"

static qm_filters filters_of(const qm_strided *matrices, const float *data)
{
    qm_filters filters = {.weights = data};
    qm_describe_operand(matrices, &filters);
    return filters;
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

static void run_task(void *context, size_t item, size_t worker)
{
    const qm_step_job *j = context;
    const qm_attention *a = j->step->state;
    const qm_kernels *kernels = &j->runtime->kernels;
    const qm_tile tile = kernels->gemm_f32_tile;
    const qm_head head = qm_head_of(a, j->step, item);
    const size_t width = a->keys.columns;
    float *keys = qm_worker_scratch(j->runtime, worker),
          *values = keys + packed_floats(&a->keys, tile),
          *scores = values + packed_floats(&a->values, tile);
    pack(&a->keys, head.keys, tile, keys);
    pack(&a->values, head.values, tile, values);
    for (size_t row = head.first_row; row < a->queries.rows; row += head.row_step) {
        const size_t rows = QM_MIN(a->queries.rows - row, QM_ATTENTION_ROWS);
        multiply(kernels, &a->keys,
                 (qm_gemm){rows, .a = (const float *)head.queries + row * a->queries.row_stride,
                           keys, scores, a->queries.row_stride, width});
        qm_run_softmax(&a->softmax, j->step, j->runtime,
                       &(qm_softmax_rows){head.matrix, row, rows, scores, scores, NULL});
        multiply(kernels, &a->values,
                 (qm_gemm){rows, .a = scores, values,
                           (float *)head.result + row * a->result.row_stride, width,
                           a->result.row_stride});
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    qm_threads_run(runtime->threads, qm_attention_tasks(step->state), run_task,
                   &(qm_step_job){step, runtime});
    return QM_OK;
}

qm_status qm_add_attention_f32(qm_plan *plan, const qm_cluster *cluster, const qm_attention *a,
                               uint64_t macs)
{
    const qm_tile tile = plan->runtime.kernels.gemm_f32_tile;
    const size_t floats = packed_floats(&a->keys, tile) + packed_floats(&a->values, tile) +
                          QM_ATTENTION_ROWS * a->keys.columns;
    return qm_add_cluster_step(plan, cluster,
                               &(qm_step_spec){"attention_f32", run, a, sizeof *a, 0, false,
                                               floats * sizeof(float), macs});
}
