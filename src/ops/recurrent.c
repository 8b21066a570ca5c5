/* The recurrent operators, on floats and on codes: their shapes, and their plain products. */
#include "ops/recurrent.h"

#include "ops/codes.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"

qm_status qm_recurrence_read(const qm_call *call, qm_recurrence *out)
{
    enum { FORWARD, REVERSE, BIDIRECTIONAL };
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    size_t direction;
    QM_TRY(qm_require_rank_between(call, QM_RNN_X, 3, 3));
    QM_TRY(qm_require_rank_between(call, QM_RNN_R, 3, 3));
    QM_TRY(qm_attr_choice(call, "direction", directions, QM_COUNT(directions), &direction));
    const qm_op *op = call->node->definition;
    const qm_tensor *x = call->in[QM_RNN_X];
    const bool batch_first = qm_attr_int(call->node, "layout", 0) != 0;
    const bool coded = op->max_inputs == QM_RNN_INPUTS;
    *out = (qm_recurrence){.kind = op->detail,
                           .steps = qm_dim(x, batch_first),
                           .batch = qm_dim(x, !batch_first),
                           .width = qm_dim(x, 2),
                           .hidden = qm_dim(call->in[QM_RNN_R], coded ? 1 : 2),
                           .directions = direction == BIDIRECTIONAL ? 2 : 1,
                           .reversed = direction == REVERSE,
                           .batch_first = batch_first,
                           .coded = coded};
    return qm_gates_read(call, out->kind->gates, out->kind->gate_count, out->directions,
                         out->gates);
}

static size_t scale_input(size_t weight)
{
    return weight == QM_RNN_W ? QM_RNN_W_SCALE : QM_RNN_R_SCALE;
}

static qm_status check_weight(const qm_call *call, const qm_recurrence *r, size_t input,
                              size_t depth)
{
    const size_t d = r->directions, rows = r->kind->blocks * r->hidden, scale = scale_input(input);
    if (!r->coded)
        return qm_require_dims(call, input, QM_DIMS(d, rows, depth));
    QM_REQUIRE(call, call->in[scale], "input %zu is missing", scale);
    const size_t scales = qm_tensor_count(call->in[scale]) == d ? d : d * rows;
    QM_TRY(qm_require_dims(call, input, QM_DIMS(d, depth, rows)));
    QM_TRY(qm_require_8_bits(call, call->in[input]->dtype));
    QM_TRY(qm_require_count(call, scale, scales));
    QM_TRY(qm_require_type(call, scale + 1, call->in[input]->dtype));
    return qm_require_count(call, scale + 1, scales);
}

static qm_status recurrent_shape(const qm_call *call)
{
    qm_recurrence r;
    QM_TRY(qm_recurrence_read(call, &r));
    QM_TRY(check_weight(call, &r, QM_RNN_W, r.width));
    QM_TRY(check_weight(call, &r, QM_RNN_R, r.hidden));
    const size_t d = r.directions;
    const qm_shape state =
        r.batch_first ? QM_DIMS(r.batch, d, r.hidden) : QM_DIMS(d, r.batch, r.hidden);
    const qm_shape needed[] = {[QM_RNN_BIAS] = QM_DIMS(d, 2 * r.kind->blocks * r.hidden),
                               [QM_RNN_LENGTHS] = QM_DIMS(r.batch),
                               [QM_RNN_INITIAL_H] = state,
                               [QM_RNN_INITIAL_C] = state,
                               [QM_RNN_PEEPHOLES] = QM_DIMS(d, 3 * r.hidden)};
    for (size_t i = QM_RNN_BIAS; i < QM_MIN(call->node->input_count, QM_COUNT(needed)); i++)
        QM_TRY(qm_require_dims(call, i, needed[i]));
    call->out[0].shape = r.batch_first ? QM_DIMS(r.batch, r.steps, d, r.hidden)
                                       : QM_DIMS(r.steps, d, r.batch, r.hidden);
    for (size_t i = 1; i < call->node->output_count; i++)
        call->out[i].shape = state;
    const uint32_t codes = QM_INPUT(QM_RNN_W) | QM_INPUT(QM_RNN_R) | QM_INPUT(QM_RNN_W_ZERO_POINT) |
                           QM_INPUT(QM_RNN_R_ZERO_POINT);
    return qm_require_floats_except(call, QM_INPUT(QM_RNN_LENGTHS) | (r.coded ? codes : 0));
}

qm_coded_matrix qm_recurrence_weights(const qm_call *call, const qm_recurrence *r, size_t direction,
                                      qm_cell_product product)
{
    const size_t input = product == QM_OF_INPUT ? QM_RNN_W : QM_RNN_R;
    const size_t all = r->kind->blocks * r->hidden, state = r->kind->state_blocks * r->hidden;
    const size_t counts[QM_CELL_PRODUCTS] = {all, state, all - state};
    const size_t first = product == QM_OF_CANDIDATE ? state : 0;
    qm_coded_matrix w = {call->in[input], .depth = product == QM_OF_INPUT ? r->width : r->hidden,
                         .columns = counts[product], .channel = direction * all + first};
    w.depth_stride = r->coded ? all : 1;
    w.column_stride = r->coded ? 1 : w.depth;
    w.first = direction * all * w.depth + first * w.column_stride;
    if (r->coded) {
        w.scales = call->in[scale_input(input)];
        w.zero_points = call->in[scale_input(input) + 1];
        w.channels_per_scale = qm_tensor_count(w.scales) == r->directions ? all : 1;
    }
    return w;
}

typedef struct {
    const qm_call *call;
    const qm_recurrence *r;
    float *codes;
} plain_products;

static void multiply(const void *user, size_t direction, qm_cell_product product, const float *x,
                     size_t rows, float *y)
{
    const plain_products *p = user;
    const qm_coded_matrix w = qm_recurrence_weights(p->call, p->r, direction, product);
    for (size_t row = 0; row < rows; row++, x += w.depth, y += w.columns) {
        if (w.scales)
            qm_dynamic_product(&w, x, qm_dynamic_affine(qm_dynamic_range(x, w.depth), true),
                               p->codes, y);
        for (size_t n = 0; !w.scales && n < w.columns; n++)
            y[n] = qm_dot_floats((const float *)w.codes->data + w.first + n * w.depth, x, w.depth);
    }
}

static qm_status recurrent(const qm_call *call)
{
    qm_recurrence r;
    QM_TRY(qm_recurrence_read(call, &r));
    float *room = QM_NEW(call->scratch, float, qm_recurrence_room(&r));
    const plain_products products = {call, &r, QM_NEW(call->scratch, float, r.width + r.hidden)};
    if (!room || !products.codes)
        return QM_NOMEM(call->err);
    return qm_recurrence_run(call, &r, (qm_cell_products){multiply, &products}, room);
}

#define RECURRENT(inputs, states, cell)                                                            \
    3, inputs, recurrent_shape, recurrent,                                                         \
        .optional_outputs = (states), .index_inputs = QM_INPUT(QM_RNN_LENGTHS),                    \
        .in_float32 = true, .rank = qm_rank_four, .detail = &(cell)

const qm_op qm_recurrent_ops[] = {
    QM_OP(RNN, RECURRENT(6, 1, qm_rnn_cell)),
    QM_OP(GRU, RECURRENT(6, 1, qm_gru_cell)),
    QM_OP(LSTM, RECURRENT(8, 2, qm_lstm_cell)),
    QM_OP_IN("qmill", DynamicRNN, RECURRENT(QM_RNN_INPUTS, 1, qm_rnn_cell)),
    QM_OP_IN("qmill", DynamicGRU, RECURRENT(QM_RNN_INPUTS, 1, qm_gru_cell)),
    QM_OP_IN("com.microsoft", DynamicQuantizeLSTM, RECURRENT(QM_RNN_INPUTS, 2, qm_lstm_cell)),
    {0},
};
