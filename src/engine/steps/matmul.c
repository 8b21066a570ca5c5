/* Matrix products. Constant weights are packed once; a second activation is packed by each run. */
#include "engine/steps/multiplier.h"

typedef struct {
    qm_multiplier multiplier;
    qm_cut cut;
    const uint8_t *packed; /* NULL if each run packs input `b_input` into the shared scratch */
    size_t b_input;
    size_t rows; /* of one matrix; where B is a single matrix, all of A counts as one */
    qm_shape a_batch, b_batch, batch;
} state;

typedef struct {
    const state *s;
    const qm_step *step;
    const qm_runtime *runtime;
} job;

static void pack_task(void *context, size_t item, size_t worker)
{
    (void)worker;
    const job *j = context;
    const qm_multiplier *m = &j->s->multiplier;
    qm_filters filters = m->weights.filters;
    filters.weights = (const uint8_t *)qm_slot_data(j->step->in[j->s->b_input]) +
                      item / m->panels * filters.count * filters.channels * m->weights.in_size;
    qm_pack_panel(&filters, item % m->panels * m->tile.columns, m->tile,
                  j->runtime->shared_scratch + item * m->panel_bytes);
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const qm_multiplier *m = &s->multiplier;
    const size_t depth = m->weights.filters.channels, columns = m->weights.filters.count;
    const size_t matrix = item / s->cut.parts / s->cut.blocks;
    const size_t first = item / s->cut.parts % s->cut.blocks * s->cut.block_rows;
    const size_t a_row = qm_broadcast_index(&s->a_batch, &s->batch, matrix) * s->rows + first;
    const uint8_t *a =
        (const uint8_t *)qm_slot_data(j->step->in[0]) + a_row * depth * m->weights.in_size;
    qm_share share = {.a = a,
                      .packed = (s->packed ? s->packed : j->runtime->shared_scratch) +
                                qm_broadcast_index(&s->b_batch, &s->batch, matrix) * m->panels *
                                    m->panel_bytes,
                      .c = (uint8_t *)qm_slot_data(j->step->out[0]) +
                           (matrix * s->rows + first) * columns * m->weights.out_size,
                      .rows = QM_MIN(s->cut.block_rows, s->rows - first),
                      .a_stride = m->depth,
                      .c_stride = columns,
                      .part = item % s->cut.parts};
    if (m->depth != depth) { /* only integer kernels pad */
        uint8_t *padded = qm_worker_scratch(j->runtime, worker);
        qm_copy_strided(share.rows, depth, a, depth, padded, m->depth);
        share.a = padded;
    }
    qm_multiply(m, &s->cut, &share, j->runtime, worker);
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    job j = {s, step, runtime};
    if (!s->packed)
        qm_threads_run(runtime->threads, qm_shape_count(&s->b_batch) * s->multiplier.panels,
                       pack_task, &j);
    qm_threads_run(runtime->threads, qm_shape_count(&s->batch) * s->cut.blocks * s->cut.parts,
                   run_task, &j);
    return QM_OK;
}

static size_t last_dim(const qm_tensor *tensor)
{
    return (size_t)tensor->shape.dims[tensor->shape.rank - 1];
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    return qm_product_of(call).weight->shape.rank >= 2 && !qm_attr_int(call->node, "transA", 0) &&
           qm_weights_fit(call, last_dim(call->out));
}

static qm_status find_batches(const qm_call *call, const qm_tensor *b, state *s)
{
    const qm_tensor *a = call->in[0];
    s->rows = qm_tensor_count(a) / last_dim(a);
    if (qm_shape_span(&b->shape, 0, b->shape.rank - 2) == 1)
        return QM_OK;
    s->a_batch = a->shape;
    s->a_batch.rank = QM_MAX(a->shape.rank - 2, 0);
    s->batch = s->b_batch = b->shape;
    s->batch.rank = s->b_batch.rank = b->shape.rank - 2;
    s->rows /= qm_shape_count(&s->a_batch);
    return qm_broadcast(call, &s->batch, &s->a_batch);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const qm_product product = qm_product_of(call);
    const size_t depth = last_dim(call->in[0]), columns = last_dim(call->out);
    const bool transposed = qm_attr_int(call->node, "transB", 0) != 0;
    state s = {.b_input = product.integer ? QM_SECOND_AT : 1};
    QM_TRY(find_batches(call, product.weight, &s));

    qm_multiplier *m = &s.multiplier;
    QM_TRY(qm_weights_read(plan, group, columns, &m->weights));
    qm_filters *filters = &m->weights.filters;
    filters->count = columns;
    filters->channels = depth;
    filters->taps = 1;
    filters->filter_stride = transposed ? depth : 1;
    filters->channel_stride = transposed ? 1 : columns;
    const size_t matrices = qm_shape_count(&s.b_batch);
    if (qm_weights_are_constant(call) && (matrices == 1 || !product.bias)) {
        QM_TRY(qm_multiplier_pack(plan, call->node, m, matrices, &s.packed));
    } else {
        qm_multiplier_init(m, &plan->runtime.kernels);
        plan->shared_bytes = QM_MAX(plan->shared_bytes, matrices * m->panels * m->panel_bytes);
    }
    s.cut = qm_multiplier_cut(m, &plan->runtime, s.rows, qm_shape_count(&s.batch));
    return qm_add_step(plan, group,
                       &(qm_step_spec){product.integer ? "gemm_u8" : "gemm_f32", run, &s, sizeof s,
                                       0, false, s.cut.scratch_bytes,
                                       (uint64_t)qm_tensor_count(call->out) * depth});
}

const qm_lowering qm_lower_matmul = {accepts, build};
