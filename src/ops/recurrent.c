/* RNN, GRU and LSTM. They differ only in their cell: one step of one sequence. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/gates.h"

enum { X, W, R, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { Y, FINAL_H, FINAL_C };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { MAX_GATES = 3 };

/* One direction's weights, and the state of the sequence at hand. */
typedef struct {
    size_t hidden;
    const float *w, *w_bias, *r, *r_bias, *peepholes;
    const qm_gate *gates;
    bool variant; /* GRU's linear_before_reset, or LSTM's input_forget */
    float *h, *c, *spare;
    float *sums; /* a block of `hidden` for each part of the weights; it starts as W x + bias */
} cell;

typedef struct {
    void (*step)(const cell *);
    size_t blocks, gate_count;
    const char *gates[MAX_GATES];
    const char *variant;
} cell_kind;

typedef struct {
    const cell_kind *kind;
    size_t steps, batch, width, hidden, directions, direction;
    bool batch_first;
} layer;

/* y += weights x + bias */
static void add_product(float *y, size_t rows, const float *weights, const float *x, size_t width,
                        const float *bias)
{
    for (size_t row = 0; row < rows; row++)
        y[row] += qm_dot_floats(weights + row * width, x, width);
    if (bias)
        qm_add_scaled(y, bias, 1, rows);
}

static void add_recurrence(const cell *c, float *y, size_t first_block, size_t blocks,
                           const float *h)
{
    const size_t first = first_block * c->hidden;
    add_product(y, blocks * c->hidden, c->r + first * c->hidden, h, c->hidden,
                c->r_bias ? c->r_bias + first : NULL);
}

static void rnn_step(const cell *c)
{
    add_recurrence(c, c->sums, 0, 1, c->h);
    qm_gate_apply(&c->gates[0], c->sums, c->hidden);
    memcpy(c->h, c->sums, c->hidden * sizeof(float));
}

static void gru_step(const cell *c)
{
    const size_t n = c->hidden;
    float *update = c->sums, *reset = update + n, *candidate = reset + n;
    add_recurrence(c, c->sums, 0, 2, c->h);
    qm_gate_apply(&c->gates[0], c->sums, 2 * n);
    if (c->variant) {
        memset(c->spare, 0, n * sizeof(float));
        add_recurrence(c, c->spare, 2, 1, c->h);
        for (size_t i = 0; i < n; i++)
            candidate[i] += reset[i] * c->spare[i];
    } else {
        for (size_t i = 0; i < n; i++)
            c->spare[i] = reset[i] * c->h[i];
        add_recurrence(c, candidate, 2, 1, c->spare);
    }
    qm_gate_apply(&c->gates[1], candidate, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] = (1 - update[i]) * candidate[i] + update[i] * c->h[i];
}

static const float *open_gate(const cell *c, size_t block)
{
    float *gate = c->sums + block * c->hidden;
    for (size_t i = 0; c->peepholes && i < c->hidden; i++)
        gate[i] += c->peepholes[block * c->hidden + i] * c->c[i];
    qm_gate_apply(&c->gates[0], gate, c->hidden);
    return gate;
}

static void lstm_step(const cell *c)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE, BLOCKS };
    const size_t n = c->hidden;
    add_recurrence(c, c->sums, 0, BLOCKS, c->h);
    const float *input = open_gate(c, INPUT), *forget = open_gate(c, FORGET);
    float *candidate = c->sums + CANDIDATE * n;
    qm_gate_apply(&c->gates[1], candidate, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] = c->c[i] =
            (c->variant ? 1 - input[i] : forget[i]) * c->c[i] + input[i] * candidate[i];

    const float *output = open_gate(c, OUTPUT);
    qm_gate squash = c->gates[2];
    squash.clip = INFINITY; /* as in ONNX Runtime, only the sums are clipped */
    qm_gate_apply(&squash, c->h, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] *= output[i];
}

static qm_status read_layer(const qm_call *call, layer *l)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    QM_TRY(qm_require_rank_between(call, X, 3, 3));
    QM_TRY(qm_require_rank_between(call, R, 3, 3));
    const bool batch_first = qm_attr_int(call->node, "layout", 0) != 0;
    *l = (layer){call->node->definition->detail,
                 qm_dim(call->in[X], batch_first),
                 qm_dim(call->in[X], !batch_first),
                 qm_dim(call->in[X], 2),
                 qm_dim(call->in[R], 2),
                 .batch_first = batch_first};
    QM_TRY(qm_attr_choice(call, "direction", directions, QM_COUNT(directions), &l->direction));
    l->directions = l->direction == BIDIRECTIONAL ? 2 : 1;
    return QM_OK;
}

static qm_status recurrent_shape(const qm_call *call)
{
    layer l;
    QM_TRY(read_layer(call, &l));
    const size_t d = l.directions, rows = l.kind->blocks * l.hidden;
    const qm_shape state =
        l.batch_first ? QM_DIMS(l.batch, d, l.hidden) : QM_DIMS(d, l.batch, l.hidden);
    const qm_shape needed[] = {[W] = QM_DIMS(d, rows, l.width),
                               [R] = QM_DIMS(d, rows, l.hidden),
                               [BIAS] = QM_DIMS(d, 2 * rows),
                               [LENGTHS] = QM_DIMS(l.batch),
                               [INITIAL_H] = state,
                               [INITIAL_C] = state,
                               [PEEPHOLES] = QM_DIMS(d, 3 * l.hidden)};
    for (size_t i = W; i < call->node->input_count; i++)
        QM_TRY(qm_require_dims(call, i, needed[i]));
    call->out[Y].shape = l.batch_first ? QM_DIMS(l.batch, l.steps, d, l.hidden)
                                       : QM_DIMS(l.steps, d, l.batch, l.hidden);
    for (size_t i = FINAL_H; i < call->node->output_count; i++)
        call->out[i].shape = state;
    return qm_require_floats_except(call, QM_INPUT(LENGTHS));
}

/* One direction's part of an input; NULL if the input is left out, or the operator has none. */
static const float *part(const qm_call *call, size_t input, size_t start)
{
    return input < call->node->input_count && call->in[input] ? qm_floats_in(call, input) + start
                                                              : NULL;
}

static void copy_or_clear(float *to, const float *from, size_t count)
{
    if (from)
        memcpy(to, from, count * sizeof *to);
    else
        memset(to, 0, count * sizeof *to);
}

static void store(const qm_call *call, size_t output, size_t row, const float *from, size_t count)
{
    if (output < call->node->output_count && qm_floats_out(call, output))
        copy_or_clear(qm_floats_out(call, output) + row * count, from, count);
}

static qm_status run_sequence(const qm_call *call, const layer *l, const cell *c, size_t d,
                              size_t b)
{
    const size_t n = l->hidden, rows = l->kind->blocks * n;
    const size_t state = l->batch_first ? b * l->directions + d : d * l->batch + b;
    const bool backward = l->direction == REVERSE || d == 1;
    size_t length = l->steps;
    if (call->in[LENGTHS])
        QM_TRY(qm_read_index(call, LENGTHS, b, l->steps + 1, &length));
    copy_or_clear(c->h, part(call, INITIAL_H, state * n), n);
    copy_or_clear(c->c, part(call, INITIAL_C, state * n), n);

    for (size_t i = 0; i < l->steps; i++) {
        const size_t t = backward && i < length ? length - 1 - i : i;
        const size_t from = l->batch_first ? b * l->steps + t : t * l->batch + b;
        const size_t to =
            l->batch_first ? from * l->directions + d : t * l->directions * l->batch + state;
        if (i < length) {
            copy_or_clear(c->sums, c->w_bias, rows);
            add_product(c->sums, rows, c->w, part(call, X, from * l->width), l->width, NULL);
            l->kind->step(c);
        }
        store(call, Y, to, i < length ? c->h : NULL, n);
    }
    store(call, FINAL_H, state, length ? c->h : NULL, n);
    store(call, FINAL_C, state, length ? c->c : NULL, n);
    return QM_OK;
}

static qm_status recurrent(const qm_call *call)
{
    layer l;
    qm_gate gates[2 * MAX_GATES];
    QM_TRY(read_layer(call, &l));
    QM_TRY(qm_gates_read(call, l.kind->gates, l.kind->gate_count, l.directions, gates));
    const size_t n = l.hidden, rows = l.kind->blocks * n;
    float *room = QM_NEW(call->scratch, float, 3 * n + rows);
    if (!room)
        return QM_NOMEM(call->err);
    for (size_t d = 0; d < l.directions; d++) {
        const cell c = {.hidden = n,
                        .w = part(call, W, d * rows * l.width),
                        .w_bias = part(call, BIAS, 2 * d * rows),
                        .r = part(call, R, d * rows * n),
                        .r_bias = part(call, BIAS, (2 * d + 1) * rows),
                        .peepholes = part(call, PEEPHOLES, d * 3 * n),
                        .gates = gates + d * l.kind->gate_count,
                        .variant = qm_attr_int(call->node, l.kind->variant, 0) != 0,
                        .h = room,
                        .c = room + n,
                        .spare = room + 2 * n,
                        .sums = room + 3 * n};
        for (size_t b = 0; b < l.batch; b++)
            QM_TRY(run_sequence(call, &l, &c, d, b));
    }
    return QM_OK;
}

static const cell_kind rnn = {rnn_step, 1, 1, {"Tanh"}, ""};
static const cell_kind gru = {gru_step, 3, 2, {"Sigmoid", "Tanh"}, "linear_before_reset"};
static const cell_kind lstm = {lstm_step, 4, 3, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"};

const qm_op qm_recurrent_ops[] = {
    {"RNN", 3, 6, recurrent_shape, recurrent, .optional_outputs = 1,
     .index_inputs = QM_INPUT(LENGTHS), .in_float32 = true, .rank = qm_rank_four, .detail = &rnn},
    {"GRU", 3, 6, recurrent_shape, recurrent, .optional_outputs = 1,
     .index_inputs = QM_INPUT(LENGTHS), .in_float32 = true, .rank = qm_rank_four, .detail = &gru},
    {"LSTM", 3, 8, recurrent_shape, recurrent, .optional_outputs = 2,
     .index_inputs = QM_INPUT(LENGTHS), .in_float32 = true, .rank = qm_rank_four, .detail = &lstm},
    {0},
};
