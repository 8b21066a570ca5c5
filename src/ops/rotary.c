/* RotaryEmbedding: turns pairs of each head's elements by angles that depend on the position. */
#include "ops/families.h"
#include "ops/heads.h"

enum { X, COSINES, SINES, POSITIONS };

static qm_status read_heads(const qm_call *call, qm_heads *x, size_t *pairs)
{
    QM_TRY(qm_heads_of(call, X, "num_heads", x));
    const size_t stated = qm_to_size(qm_attr_int(call->node, "rotary_embedding_dim", 0));
    const size_t turned = stated ? stated : x->size;
    QM_REQUIRE(call, turned <= x->size && turned % 2 == 0,
               "the part to turn must be even, and within a head of size %zu", x->size);
    *pairs = turned / 2;
    return QM_OK;
}

static qm_status rotary_shape(const qm_call *call)
{
    qm_heads x;
    size_t pairs;
    QM_TRY(read_heads(call, &x, &pairs));
    QM_TRY(qm_require_floats_except(call, QM_INPUT(POSITIONS)));
    QM_TRY(qm_require_dims(call, POSITIONS, QM_DIMS(x.batch, x.length)));
    QM_TRY(qm_require_dims(call, COSINES,
                           call->in[POSITIONS] ? QM_DIMS(QM_ANY, pairs)
                                               : QM_DIMS(x.batch, x.length, pairs)));
    QM_TRY(qm_require_dims(call, SINES, call->in[COSINES]->shape));
    return qm_shape_of_input(call);
}

static void turn(float *row, const float *cosines, const float *sines, size_t pairs, bool adjacent)
{
    const size_t step = adjacent ? 2 : 1, partner = adjacent ? 1 : pairs;
    for (size_t i = 0; i < pairs; i++, row += step) {
        const float real = row[0], imaginary = row[partner];
        row[0] = cosines[i] * real - sines[i] * imaginary;
        row[partner] = sines[i] * real + cosines[i] * imaginary;
    }
}

static qm_status rotary(const qm_call *call)
{
    qm_heads y;
    size_t pairs;
    QM_TRY(read_heads(call, &y, &pairs));
    y.data = memcpy(call->out[0].data, call->in[X]->data, qm_tensor_bytes(call->in[X]));
    const bool adjacent = qm_attr_int(call->node, "interleaved", 0) != 0;
    for (size_t token = 0; token < y.batch * y.length; token++) {
        size_t row = token;
        if (call->in[POSITIONS])
            QM_TRY(qm_read_index(call, POSITIONS, token, qm_dim(call->in[COSINES], 0), &row));
        for (size_t head = 0; head < y.heads; head++)
            turn(qm_head_row(&y, token / y.length, head, token % y.length),
                 qm_floats_in(call, COSINES) + row * pairs, qm_floats_in(call, SINES) + row * pairs,
                 pairs, adjacent);
    }
    return QM_OK;
}

const qm_op qm_rotary_ops[] = {
    QM_OP(RotaryEmbedding, 3, 4, rotary_shape, rotary, .index_inputs = QM_INPUT(POSITIONS),
          .in_float32 = true, .rank = qm_rank_of_input),
    {0},
};
