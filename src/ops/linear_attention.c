/* LinearAttention: each head keeps a matrix, to which a token writes its value under its key, and
 * from which the queries read. */
#include <math.h>

#include "ops/families.h"
#include "ops/heads.h"
#include "ops/rows.h"

enum { Q, K, V, PAST, DECAY, RATE };
enum { Y, PRESENT, HISTORY };

/* There is a state for each head of the values. Either `y` or `v` has the most heads. */
typedef struct {
    qm_heads q, k, v, y;
} layer;

static qm_status read_layer(const qm_call *call, layer *l)
{
    const bool own_heads = qm_attr_int(call->node, "v_num_heads", 0) != 0;
    QM_TRY(qm_require_rank_between(call, Q, 3, 3));
    QM_TRY(qm_heads_of(call, Q, "q_num_heads", &l->q));
    for (size_t i = K; i <= V; i++)
        QM_TRY(qm_require_dims(call, i, QM_DIMS(l->q.batch, l->q.length, QM_ANY)));
    QM_TRY(qm_heads_of(call, K, "kv_num_heads", &l->k));
    QM_TRY(qm_heads_of(call, V, own_heads ? "v_num_heads" : "kv_num_heads", &l->v));
    l->y = l->v;
    l->y.heads = own_heads ? l->v.heads : l->q.heads;
    l->y.data = call->out[Y].data;
    QM_REQUIRE(call,
               l->q.size == l->k.size && l->y.heads % l->k.heads == 0 &&
                   (!own_heads || l->q.heads == l->k.heads),
               "the heads of the queries, keys and values do not fit together");
    return QM_OK;
}

/* Input `at` is there if the rule uses it, and has one of two widths. */
static qm_status require_control(const qm_call *call, const layer *l, size_t at, bool used,
                                 size_t other_width)
{
    QM_REQUIRE(call, used == (call->in[at] != NULL), "update_rule %s input %zu",
               used ? "needs" : "does not take", at);
    QM_TRY(qm_require_rank_between(call, at, 3, 3));
    const size_t width = used && qm_dim(call->in[at], 2) == other_width ? other_width : l->v.heads;
    return qm_require_dims(call, at, QM_DIMS(l->v.batch, l->v.length, width));
}

static qm_status linear_attention_shape(const qm_call *call)
{
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear"};
    layer l;
    size_t rule;
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_require_floats_except(call, QM_INPUT(PAST)));
    QM_TRY(qm_require_any_float(call, PAST));
    QM_TRY(qm_attr_choice(call, "update_rule", rules, QM_COUNT(rules), &rule));
    QM_TRY(read_layer(call, &l));
    const qm_shape state = QM_DIMS(l.v.batch, l.v.heads, l.k.size, l.v.size);
    const qm_shape unpacked = QM_DIMS(l.y.batch, l.y.length, l.y.heads, l.y.size);
    QM_TRY(qm_shape_check(&state, call->err));
    QM_TRY(qm_shape_check(&unpacked, call->err));
    QM_TRY(qm_require_dims(call, PAST, state));
    QM_TRY(require_control(call, &l, DECAY, rule == GATED_DELTA || rule == GATED,
                           l.v.heads * l.k.size));
    QM_TRY(require_control(call, &l, RATE, rule == GATED_DELTA || rule == DELTA, 1));
    call->out[Y].shape = qm_heads_shape(&l.y);
    call->out[PRESENT].shape = state;
    call->out[HISTORY].shape = QM_DIMS(l.v.batch, l.v.length, l.v.heads, l.k.size, l.v.size);
    return QM_OK;
}

typedef struct {
    size_t batch, head, at;
    float *state, *spare;
} step;

/* Element `index` of `count` for the step's token, from an input that may hold fewer. */
static float control(const qm_call *call, size_t input, const step *s, size_t index, size_t count)
{
    const size_t width = qm_dim(call->in[input], 2);
    const size_t token = s->batch * qm_dim(call->in[input], 1) + s->at;
    return qm_floats_in(call, input)[token * width + index / (count / width)];
}

/* out = factor * state^T key */
static void recall(const layer *l, const float *state, const float *key, float factor, float *out)
{
    memset(out, 0, l->v.size * sizeof *out);
    for (size_t i = 0; i < l->k.size; i++)
        qm_add_scaled(out, state + i * l->v.size, factor * key[i], l->v.size);
}

static void write_token(const qm_call *call, const layer *l, const step *s)
{
    const size_t rows = l->k.size, columns = l->v.size;
    const float *key = qm_head_row(&l->k, s->batch, s->head / (l->v.heads / l->k.heads), s->at);
    const float *value = qm_head_row(&l->v, s->batch, s->head, s->at);
    for (size_t i = 0; call->in[DECAY] && i < rows; i++) {
        const float kept = expf(control(call, DECAY, s, s->head * rows + i, l->v.heads * rows));
        for (size_t j = 0; j < columns; j++)
            s->state[i * columns + j] *= kept;
    }
    if (call->in[RATE]) {
        const float rate = control(call, RATE, s, s->head, l->v.heads);
        recall(l, s->state, key, 1, s->spare);
        for (size_t j = 0; j < columns; j++)
            s->spare[j] = rate * (value[j] - s->spare[j]);
        value = s->spare;
    }
    for (size_t i = 0; i < rows; i++)
        qm_add_scaled(s->state + i * columns, value, key[i], columns);
}

static void read_token(const qm_call *call, const layer *l, const step *s)
{
    const float stated = qm_attr_float(call->node, "scale", 0);
    const float scale = stated != 0 ? stated : 1 / sqrtf((float)l->k.size);
    const size_t readers = l->y.heads / l->v.heads;
    for (size_t head = s->head * readers; head < (s->head + 1) * readers; head++)
        recall(l, s->state, qm_head_row(&l->q, s->batch, head / (l->y.heads / l->q.heads), s->at),
               scale, qm_head_row(&l->y, s->batch, head, s->at));
}

static qm_status linear_attention(const qm_call *call)
{
    layer l;
    QM_TRY(read_layer(call, &l));
    const size_t size = l.k.size * l.v.size, bytes = size * sizeof(float);
    float *state = QM_NEW(call->scratch, float, size + l.v.size);
    float *present = qm_floats_out(call, PRESENT), *history = qm_floats_out(call, HISTORY);
    if (!state)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < l.v.batch * l.v.heads; i++) {
        if (call->in[PAST])
            memcpy(state, qm_floats_in(call, PAST) + i * size, bytes);
        else
            memset(state, 0, bytes);
        step s = {i / l.v.heads, i % l.v.heads, 0, state, state + size};
        for (; s.at < l.v.length; s.at++) {
            write_token(call, &l, &s);
            read_token(call, &l, &s);
            if (history)
                memcpy(history + ((s.batch * l.v.length + s.at) * l.v.heads + s.head) * size, state,
                       bytes);
        }
        if (present)
            memcpy(present + i * size, state, bytes);
    }
    return QM_OK;
}

static qm_dtype linear_attention_type(const qm_node *node, size_t output)
{
    return qm_node_input(node, output != Y && qm_node_input(node, PAST) ? PAST : Q)->tensor.dtype;
}

const qm_op qm_linear_attention_ops[] = {
    QM_OP(LinearAttention, 3, 6, linear_attention_shape, linear_attention, .optional_outputs = 2,
          .in_float32 = true, .type = linear_attention_type, .rank = qm_rank_three),
    {0},
};
