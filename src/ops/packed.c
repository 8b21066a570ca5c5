#include "ops/packed.h"

#include "ops/codes.h"
#include "ops/dynamic.h"
#include "ops/families.h"
#include "ops/floats.h"

static qm_status nbits_shape(const qm_call *call)
{
    const qm_node *node = call->node;
    const int64_t depth = qm_attr_int(node, "K", 0), columns = qm_attr_int(node, "N", 0);
    const int64_t bits = qm_attr_int(node, "bits", 4), block = qm_attr_int(node, "block_size", 0);
    QM_REQUIRE(call, depth > 0 && depth <= INT32_MAX && columns > 0 && columns <= INT32_MAX,
               "K and N must be from 1 to %d", INT32_MAX);
    QM_REQUIRE(call, bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8");
    QM_REQUIRE(call, qm_is_block_size(block), "block_size must be 16, 32, 64, 128 or 256");
    if (call->in[QM_NBITS_GROUP_INDEX])
        return QM_UNSUPPORTED(call, "the input g_idx is not supported");

    const size_t rows = (size_t)columns, blocks = qm_divide_up((size_t)depth, (size_t)block);
    const qm_shape codes = {3, {columns, (int64_t)blocks, block * bits / 8}};
    QM_TRY(qm_shape_check(&codes, call->err));
    const qm_tensor *zero_points = call->in[QM_NBITS_ZERO_POINTS];
    const bool packed = zero_points && zero_points->dtype == QM_UINT8;
    QM_TRY(qm_require_type(call, QM_NBITS_CODES, QM_UINT8));
    QM_TRY(qm_require_count(call, QM_NBITS_CODES, qm_shape_count(&codes)));
    QM_TRY(qm_require_type(call, QM_NBITS_SCALES, call->in[0]->dtype));
    QM_TRY(qm_require_count(call, QM_NBITS_SCALES, rows * blocks));
    QM_TRY(qm_require_type(call, QM_NBITS_ZERO_POINTS, packed ? QM_UINT8 : call->in[0]->dtype));
    QM_TRY(qm_require_count(call, QM_NBITS_ZERO_POINTS,
                            rows * (packed ? qm_packed_size(blocks, (size_t)bits) : blocks)));
    return qm_linear_shape(call, (size_t)depth, rows);
}

qm_block_matrix qm_nbits_weights(const qm_call *call)
{
    const size_t block = (size_t)qm_attr_int(call->node, "block_size", 0);
    const qm_tensor *zero_points = call->in[QM_NBITS_ZERO_POINTS];
    return (qm_block_matrix){qm_dim(call->out, -1),
                             qm_divide_up(qm_dim(call->in[0], -1), block),
                             block,
                             (size_t)qm_attr_int(call->node, "bits", 4),
                             call->in[QM_NBITS_CODES]->data,
                             {call->in[QM_NBITS_SCALES]->data, QM_REAL_F32},
                             zero_points && zero_points->dtype == QM_UINT8 ? zero_points->data
                                                                           : NULL};
}

bool qm_nbits_quantizes_inputs(const qm_node *node)
{
    const qm_value *zero_points = qm_node_input(node, QM_NBITS_ZERO_POINTS);
    return qm_attr_int(node, "accuracy_level", 0) == QM_NBITS_INT8_INPUTS &&
           qm_attr_int(node, "bits", 4) != 2 &&
           (!zero_points || zero_points->tensor.dtype == QM_UINT8);
}

/* The activations, as their codes give them back. NULL if there is no memory. */
static const float *round_inputs(const qm_call *call, size_t block)
{
    const size_t depth = qm_dim(call->in[0], -1), count = qm_tensor_count(call->in[0]);
    float *rounded = QM_NEW(call->scratch, float, count);
    qm_input_block *head = qm_arena_alloc(call->scratch, 1, sizeof *head + block);
    for (size_t at = 0, size; rounded && head && at < count; at += size) {
        size = QM_MIN(block, depth - at % depth);
        qm_blocks_scalar.quantize(size, qm_floats_in(call, 0) + at, block, head);
        for (size_t i = 0; i < size; i++)
            rounded[at + i] = (float)((const int8_t *)(head + 1))[i] * head->scale;
    }
    return head ? rounded : NULL;
}

static void expand_row(const qm_call *call, const qm_block_matrix *w, size_t row, float *weights)
{
    const float *real_zero_points =
        w->zero_points ? NULL : qm_floats_in(call, QM_NBITS_ZERO_POINTS);
    for (size_t b = 0, at = row * w->blocks; b < w->blocks; b++, at++) {
        const float zero_point =
            real_zero_points ? real_zero_points[at] : (float)qm_block_zero_point(w, row, b);
        for (size_t i = 0; i < w->block; i++)
            *weights++ =
                ((float)qm_packed_code(w->codes, at * w->block + i, w->bits) - zero_point) *
                qm_load_real(w->scales, at);
    }
}

/* Fills one column of the output. */
static void multiply_column(const qm_call *call, const float *x, size_t column,
                            const float *weights, size_t stride)
{
    const size_t depth = qm_dim(call->in[0], -1), columns = qm_dim(call->out, -1);
    const float *bias = qm_floats_in(call, qm_linear_bias_input(call->node));
    for (size_t row = 0; row < qm_tensor_count(call->out) / columns; row++)
        qm_floats_out(call, 0)[row * columns + column] =
            (float)(qm_dot(x + row * depth, weights, stride, depth) + (bias ? bias[column] : 0));
}

static qm_status nbits_matmul(const qm_call *call)
{
    const qm_block_matrix w = qm_nbits_weights(call);
    const float *x =
        qm_nbits_quantizes_inputs(call->node) ? round_inputs(call, w.block) : qm_floats_in(call, 0);
    float *weights = QM_NEW(call->scratch, float, w.blocks *w.block);
    if (!x || !weights)
        return QM_NOMEM(call->err);
    for (size_t column = 0; column < w.rows; column++) {
        expand_row(call, &w, column, weights);
        multiply_column(call, x, column, weights, 1);
    }
    return QM_OK;
}

static qm_status half_shape(const qm_call *call)
{
    const bool transposed = qm_attr_int(call->node, "transB", 0) != 0;
    QM_TRY(qm_require_rank_between(call, 1, 2, 2));
    QM_TRY(qm_require_type(call, 1, QM_FLOAT16));
    return qm_linear_shape(call, qm_dim(call->in[1], transposed), qm_dim(call->in[1], !transposed));
}

static qm_status half_matmul(const qm_call *call)
{
    const bool transposed = qm_attr_int(call->node, "transB", 0) != 0;
    const size_t depth = qm_dim(call->in[0], -1), columns = qm_dim(call->out, -1);
    for (size_t column = 0; column < columns; column++)
        multiply_column(call, qm_floats_in(call, 0), column,
                        qm_floats_in(call, 1) + column * (transposed ? depth : 1),
                        transposed ? 1 : columns);
    return QM_OK;
}

const qm_op qm_packed_ops[] = {
    QM_OP_IN("com.microsoft", MatMulNBits, 3, QM_NBITS_BIAS + 1, nbits_shape, nbits_matmul,
             .in_float32 = true, .rank = qm_rank_of_input),
    QM_OP_IN("qmill", HalfMatMul, 2, QM_HALF_BIAS + 1, half_shape, half_matmul, .in_float32 = true,
             .rank = qm_rank_of_input),
    {0},
};
