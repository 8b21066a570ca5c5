/* Attention, one query at a time, so that the matrix of scores exists only if it is an output. */
#include <math.h>

#include "ops/families.h"
#include "ops/heads.h"
#include "ops/rows.h"

enum { Q, K, V, MASK, PAST_K, PAST_V, VALID_KEYS };
enum { Y, PRESENT_K, PRESENT_V, SCORES };
enum { AFTER_PRODUCT, AFTER_CAP, AFTER_MASK, AFTER_SOFTMAX }; /* when SCORES is taken */

/* Keys or values: those of the past, then the new ones. */
typedef struct {
    qm_heads past, recent;
} cache;

typedef struct {
    const qm_call *call;
    qm_attention heads;
    cache keys, values;
    size_t key_count;
    qm_shape queries, mask_rows; /* [batch, heads, length], and the mask's part of that */
    float *scores, *bias;        /* of one query */
} layer;

typedef struct {
    size_t batch, head, at;
    size_t index; /* in layer.queries */
} query;

static const float *cached_row(const cache *c, size_t batch, size_t head, size_t at)
{
    return at < c->past.length ? qm_head_row(&c->past, batch, head, at)
                               : qm_head_row(&c->recent, batch, head, at - c->past.length);
}

static qm_status read_cache(const qm_call *call, size_t input, qm_heads recent, cache *out)
{
    *out = (cache){.recent = recent};
    QM_TRY(qm_require_dims(call, input, QM_DIMS(recent.batch, recent.heads, QM_ANY, recent.size)));
    return call->in[input] ? qm_heads_of(call, input, "", &out->past) : QM_OK;
}

static qm_status read_layer(const qm_call *call, layer *l)
{
    *l = (layer){.call = call};
    QM_TRY(qm_attention_of(call, &l->heads));
    QM_TRY(read_cache(call, PAST_K, l->heads.k, &l->keys));
    QM_TRY(read_cache(call, PAST_V, l->heads.v, &l->values));
    QM_REQUIRE(call, l->keys.past.length == l->values.past.length,
               "the past keys and values differ in length");
    l->key_count = l->keys.past.length + l->heads.k.length;
    l->queries = QM_DIMS(l->heads.q.batch, l->heads.q.heads, l->heads.q.length);
    QM_TRY(qm_require_dims(call, VALID_KEYS, QM_DIMS(l->heads.q.batch)));
    QM_TRY(qm_require_rank_between(call, MASK, 1, 4));
    if (!call->in[MASK])
        return QM_OK;
    l->mask_rows = call->in[MASK]->shape;
    l->mask_rows.rank--;
    QM_REQUIRE(call, qm_dim(call->in[MASK], -1) <= l->key_count,
               "a mask of shape %s is too wide for %zu keys", QM_SHAPE_OF(call->in[MASK]),
               l->key_count);
    return qm_require_broadcast(call, &l->mask_rows, &l->queries);
}

static qm_status attention_shape(const qm_call *call)
{
    layer l;
    QM_TRY(read_layer(call, &l));
    const qm_heads *q = &l.heads.q, *v = &l.heads.v;
    const qm_shape shapes[] = {[Y] = qm_heads_shape(&l.heads.y),
                               [PRESENT_K] = QM_DIMS(q->batch, v->heads, l.key_count, q->size),
                               [PRESENT_V] = QM_DIMS(q->batch, v->heads, l.key_count, v->size),
                               [SCORES] = QM_DIMS(q->batch, q->heads, q->length, l.key_count)};
    for (size_t i = 0; i < QM_COUNT(shapes); i++)
        call->out[i].shape = shapes[i];
    return QM_OK;
}

static void store_cache(const cache *c, size_t length, float *to)
{
    const qm_heads *h = &c->recent;
    for (size_t head = 0; to && h->size && head < h->batch * h->heads; head++)
        for (size_t at = 0; at < length; at++, to += h->size)
            memcpy(to, cached_row(c, head / h->heads, head % h->heads, at), h->size * sizeof *to);
}

/* A mask that is too narrow hides the keys that it lacks. */
static void read_mask(const layer *l, query q)
{
    const qm_tensor *mask = l->call->in[MASK];
    if (!mask) {
        memset(l->bias, 0, l->key_count * sizeof *l->bias);
        return;
    }
    const size_t width = qm_dim(mask, -1);
    const size_t start = qm_broadcast_index(&l->mask_rows, &l->queries, q.index) * width;
    qm_convert(QM_FLOAT32, l->bias, mask->dtype,
               (const char *)mask->data + start * qm_dtype_size(mask->dtype), width);
    for (size_t j = 0; mask->dtype == QM_BOOL && j < width; j++)
        l->bias[j] = l->bias[j] != 0 ? 0 : -INFINITY;
    for (size_t j = width; j < l->key_count; j++)
        l->bias[j] = -INFINITY;
}

/* Hides the keys that are padding, in the future or outside the window, and returns whether any
 * is left. Positions are doubles so that no setting can overflow them. */
static bool hide_keys(const layer *l, query q)
{
    const qm_call *call = l->call;
    double position = (double)(l->keys.past.length + q.at), first = 0, last = INFINITY;
    if (call->in[VALID_KEYS]) {
        last = qm_tensor_double(call->in[VALID_KEYS], q.batch) - 1;
        if (!call->in[PAST_K])
            position += last + 1 - (double)l->heads.q.length;
    }
    const int64_t left = qm_attr_int(call->node, "left_window_size", -1);
    const int64_t right = qm_attr_int(call->node, "is_causal", 0)
                              ? 0
                              : qm_attr_int(call->node, "right_window_size", -1);
    if (left >= 0)
        first = position - (double)left;
    if (right >= 0)
        last = fmin(last, position + (double)right);
    bool any = false;
    for (size_t j = 0; j < l->key_count; j++) {
        if ((double)j < first || (double)j > last)
            l->bias[j] = -INFINITY;
        any |= l->bias[j] != -INFINITY;
    }
    return any;
}

static void offer_scores(const layer *l, query q, int64_t stage)
{
    float *out = qm_floats_out(l->call, SCORES);
    const int64_t mode = qm_attr_int(l->call->node, "qk_matmul_output_mode", AFTER_PRODUCT);
    if (out && (stage == mode || stage == AFTER_PRODUCT))
        memcpy(out + q.index * l->key_count, l->scores, l->key_count * sizeof *out);
}

static void weigh_keys(const layer *l, query q)
{
    const size_t size = l->heads.q.size, shared = q.head / l->heads.sharing;
    const float scale = qm_attr_float(l->call->node, "scale", 1 / sqrtf((float)size));
    const float cap = qm_attr_float(l->call->node, "softcap", 0);
    const float *row = qm_head_row(&l->heads.q, q.batch, q.head, q.at);
    for (size_t j = 0; j < l->key_count; j++)
        l->scores[j] = scale * qm_dot_floats(row, cached_row(&l->keys, q.batch, shared, j), size);
    offer_scores(l, q, AFTER_PRODUCT);
    for (size_t j = 0; cap > 0 && j < l->key_count; j++)
        l->scores[j] = cap * tanhf(l->scores[j] / cap);
    offer_scores(l, q, AFTER_CAP);

    read_mask(l, q);
    const bool any = hide_keys(l, q);
    qm_add_scaled(l->scores, l->bias, 1, l->key_count);
    offer_scores(l, q, AFTER_MASK);
    if (any)
        qm_softmax(l->scores, l->scores, l->key_count);
    else
        memset(l->scores, 0, l->key_count * sizeof *l->scores);
    offer_scores(l, q, AFTER_SOFTMAX);
}

static qm_status attention(const qm_call *call)
{
    layer l;
    QM_TRY(read_layer(call, &l));
    l.scores = QM_NEW(call->scratch, float, l.key_count);
    l.bias = QM_NEW(call->scratch, float, l.key_count);
    if (!l.scores || !l.bias)
        return QM_NOMEM(call->err);
    store_cache(&l.keys, l.key_count, qm_floats_out(call, PRESENT_K));
    store_cache(&l.values, l.key_count, qm_floats_out(call, PRESENT_V));

    const qm_heads *y = &l.heads.y;
    for (size_t i = 0; i < qm_shape_count(&l.queries); i++) {
        const query q = {i / y->length / y->heads, i / y->length % y->heads, i % y->length, i};
        const size_t shared = q.head / l.heads.sharing;
        float *row = qm_head_row(y, q.batch, q.head, q.at);
        weigh_keys(&l, q);
        memset(row, 0, y->size * sizeof *row);
        for (size_t j = 0; j < l.key_count; j++)
            qm_add_scaled(row, cached_row(&l.values, q.batch, shared, j), l.scores[j], y->size);
    }
    return QM_OK;
}

static qm_dtype attention_type(const qm_node *node, size_t output)
{
    return qm_node_input(node, output == PRESENT_V ? V : Q)->tensor.dtype;
}

const qm_op qm_attention_ops[] = {
    QM_OP(Attention, 3, 7, attention_shape, attention, .optional_outputs = 3,
          .index_inputs = QM_INPUT(MASK) | QM_INPUT(VALID_KEYS), .in_float32 = true,
          .type = attention_type, .rank = qm_rank_of_input),
    {0},
};
