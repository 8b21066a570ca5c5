/* FlexAttention: attention whose scores and probabilities pass through subgraphs. It converts its
 * own tensors to float32, because what the subgraphs capture has to keep its type. */
#include <math.h>
#include <stdlib.h>

#include "ops/families.h"
#include "ops/heads.h"
#include "ops/interpret.h"
#include "ops/rows.h"

static qm_status flex_shape(const qm_call *call)
{
    qm_attention a;
    QM_TRY(qm_attention_of(call, &a));
    call->out[0].shape = qm_heads_shape(&a.y);
    return QM_OK;
}

static void *converted(const qm_call *call, const qm_tensor *tensor, qm_dtype dtype)
{
    const size_t count = qm_tensor_count(tensor);
    void *data = qm_arena_alloc(call->scratch, count, qm_dtype_size(dtype));
    if (data)
        qm_convert(dtype, data, tensor->dtype, tensor->data, count);
    return data;
}

static qm_status modify(const qm_call *call, const char *name, const qm_tensor *scores)
{
    const qm_attr *attr = qm_attr_find(call->node, name);
    if (!attr)
        return QM_OK;
    const qm_graph *graph = attr->graph;
    QM_REQUIRE(call, graph && graph->inputs.count == 1 && graph->outputs.count == 1,
               "%s must be a graph with one input and one output", name);
    const qm_dtype dtype = graph->inputs.items[0]->tensor.dtype;
    qm_tensor before = {dtype, scores->shape, converted(call, scores, dtype)}, after;
    if (!before.data)
        return QM_NOMEM(call->err);
    QM_TRY(qm_interpret(graph, &before, call, NULL, &after, call->err));
    const bool fits = qm_shape_equal(&after.shape, &scores->shape);
    if (fits)
        qm_convert(QM_FLOAT32, scores->data, after.dtype, after.data, qm_tensor_count(scores));
    free(after.data);
    QM_REQUIRE(call, fits, "%s changes the shape of its input", name);
    return QM_OK;
}

/* The row of `h` that goes with query `index`; for keys and values, row `at` of that head. */
static float *row_for(const qm_attention *a, const qm_heads *h, size_t index, size_t at)
{
    const size_t head = index / a->q.length;
    return qm_head_row(h, head / a->q.heads, head % a->q.heads / (a->q.heads / h->heads), at);
}

static qm_status flex_attention(const qm_call *call)
{
    qm_attention a;
    QM_TRY(qm_attention_of(call, &a));
    const size_t queries = a.q.batch * a.q.heads * a.q.length, keys = a.k.length;
    const float scale = qm_attr_float(call->node, "scale", 1 / sqrtf((float)a.q.size));
    float *s = qm_arena_alloc(call->scratch, queries, keys * sizeof *s);
    a.q.data = converted(call, call->in[0], QM_FLOAT32);
    a.k.data = converted(call, call->in[1], QM_FLOAT32);
    a.v.data = converted(call, call->in[2], QM_FLOAT32);
    a.y.data = QM_NEW(call->scratch, float, qm_tensor_count(call->out));
    if (!s || !a.q.data || !a.k.data || !a.v.data || !a.y.data)
        return QM_NOMEM(call->err);

    const qm_tensor scores = {QM_FLOAT32, QM_DIMS(a.q.batch, a.q.heads, a.q.length, keys), s};
    for (size_t i = 0; i < queries; i++) {
        const float *query = row_for(&a, &a.q, i, i % a.q.length);
        for (size_t j = 0; j < keys; j++)
            s[i * keys + j] = scale * qm_dot_floats(query, row_for(&a, &a.k, i, j), a.q.size);
    }
    QM_TRY(modify(call, "score_mod", &scores));
    for (size_t i = 0; i < queries; i++)
        qm_softmax(s + i * keys, s + i * keys, keys);
    QM_TRY(modify(call, "prob_mod", &scores));
    for (size_t i = 0; i < queries; i++) {
        float *result = row_for(&a, &a.y, i, i % a.q.length);
        for (size_t j = 0; j < keys; j++)
            qm_add_scaled(result, row_for(&a, &a.v, i, j), s[i * keys + j], a.v.size);
    }
    qm_convert(call->out[0].dtype, call->out[0].data, QM_FLOAT32, a.y.data,
               qm_tensor_count(call->out));
    return QM_OK;
}

const qm_op qm_flex_attention_ops[] = {
    QM_OP_IN("ai.onnx.preview", FlexAttention, 3, 3, flex_shape, flex_attention,
             .rank = qm_rank_of_input),
    {0},
};
