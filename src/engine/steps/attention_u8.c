/* Attention whose two products multiply codes, with a float softmax between them. */
#include "engine/steps/attention.h"
#include "engine/steps/multiplier.h"

/* Where the parts of a worker's scratch start, after the packed keys. */
typedef struct {
    size_t values, scores, codes;
} layout;

typedef struct {
    qm_attention attention;
    qm_multiplier scoring, mixing;
    qm_affine map; /* of the weights' codes */
    layout at;
    size_t own_bytes; /* of the scratch; the multipliers have the rest */
} state;

static void pack(const qm_multiplier *m, const void *codes, uint8_t *packed)
{
    qm_filters filters = m->weights.filters;
    filters.weights = codes;
    for (size_t panel = 0; panel < m->panels; panel++)
        qm_pack_panel(&filters, panel * m->tile.columns, m->tile, packed + panel * m->panel_bytes);
}

static void multiply(const qm_step_job *j, size_t worker, const qm_multiplier *m,
                     const qm_share *share)
{
    const state *s = j->step->state;
    const qm_cut cut = {QM_ATTENTION_ROWS, .part_panels = m->panels, .patch_bytes = s->own_bytes};
    qm_multiply(m, &cut, share, j->runtime, worker);
}

/* The softmax leaves each row's largest weight at 1, and its true size in `peaks`. So the encoding
 * divides for both, and leaves in `peaks` what the rows of the result must be multiplied by. */
static void encode(const state *s, const qm_kernels *kernels, size_t rows, const float *weights,
                   float *peaks, uint8_t *codes)
{
    const qm_attention *a = &s->attention;
    const size_t width = a->keys.columns;
    for (size_t row = 0; row < rows; row++) {
        const float row_scale = a->scales_rows ? peaks[row] + a->least_peak : 1;
        kernels->quantize(width, weights + row * width, codes + row * s->mixing.depth,
                          s->map.scale * row_scale / peaks[row], s->map.zero_point);
        peaks[row] = row_scale;
    }
}

static void run_task(void *context, size_t item, size_t worker)
{
    const qm_step_job *j = context;
    const state *s = j->step->state;
    const qm_attention *a = &s->attention;
    const qm_head head = qm_head_of(a, j->step, item);
    uint8_t *keys = qm_worker_scratch(j->runtime, worker), *values = keys + s->at.values,
            *codes = keys + s->at.codes;
    float *scores = (void *)(keys + s->at.scores), peaks[QM_ATTENTION_ROWS];
    const size_t result_stride = a->result.row_stride * s->mixing.weights.out_size;
    pack(&s->scoring, head.keys, keys);
    pack(&s->mixing, head.values, values);
    for (size_t row = head.first_row; row < a->queries.rows; row += head.row_step) {
        const size_t rows = QM_MIN(a->queries.rows - row, QM_ATTENTION_ROWS);
        qm_copy_strided(rows, a->queries.columns,
                        (const uint8_t *)head.queries + row * a->queries.row_stride,
                        a->queries.row_stride, codes, s->scoring.depth);
        multiply(
            j, worker, &s->scoring,
            &(qm_share){codes, keys, scores, rows, s->scoring.depth, .c_stride = a->keys.columns});
        qm_run_softmax(&a->softmax, j->step, j->runtime,
                       &(qm_softmax_rows){head.matrix, row, rows, scores, scores, peaks});
        encode(s, &j->runtime->kernels, rows, scores, peaks, codes);
        multiply(j, worker, &s->mixing,
                 &(qm_share){codes, values, (uint8_t *)head.result + row * result_stride, rows,
                             s->mixing.depth, a->result.row_stride,
                             .row_scales = a->scales_rows ? peaks : NULL});
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_threads_run(runtime->threads, qm_attention_tasks(&s->attention), run_task,
                   &(qm_step_job){step, runtime});
    return QM_OK;
}

static qm_status read_product(qm_plan *plan, const qm_node *node, const qm_strided *second,
                              qm_multiplier *m)
{
    const qm_group group = {&plan->calls[node->id], .last = node};
    QM_TRY(qm_weights_read(plan, &group, second->columns, &m->weights));
    qm_describe_operand(second, &m->weights.filters);
    qm_multiplier_init(m, &plan->runtime.kernels);
    return QM_OK;
}

qm_status qm_add_attention_u8(qm_plan *plan, const qm_cluster *cluster, const qm_attention *a,
                              uint64_t macs)
{
    state s = {*a, .map = qm_call_affine(&plan->calls[a->encoder->id], 1, 0)};
    QM_TRY(read_product(plan, a->scoring, &a->keys, &s.scoring));
    QM_TRY(read_product(plan, a->mixing, &a->values, &s.mixing));
    const qm_multiplier *deeper = s.scoring.depth > s.mixing.depth ? &s.scoring : &s.mixing;
    s.at.values = s.scoring.panels * s.scoring.panel_bytes;
    s.at.scores = s.at.values + s.mixing.panels * s.mixing.panel_bytes;
    s.at.codes = s.at.scores + QM_ATTENTION_ROWS * a->keys.columns * sizeof(float);
    s.own_bytes = qm_round_up(s.at.codes + QM_ATTENTION_ROWS * deeper->depth, QM_CACHE_LINE);
    return qm_add_cluster_step(
        plan, cluster,
        &(qm_step_spec){"attention_u8", run, &s, sizeof s, 0, false,
                        s.own_bytes + qm_multiplier_scratch(deeper, QM_ATTENTION_ROWS), macs});
}
