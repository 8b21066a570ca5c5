/* Matrix operators other than the plain products: GroupedMatMul and Det. */
#include <math.h>

#include "ops/codes.h"
#include "ops/families.h"
#include "ops/floats.h"

enum { TOKENS, WEIGHTS, CHOICES, BIAS };

static bool is_transposed(const qm_call *call)
{
    return qm_attr_int(call->node, "transB", 0) != 0;
}

static qm_status grouped_shape(const qm_call *call)
{
    const qm_tensor *weights = call->in[WEIGHTS];
    QM_TRY(qm_require_floats_except(call, QM_INPUT(CHOICES)));
    QM_TRY(qm_require_rank_between(call, WEIGHTS, 3, 3));
    const size_t depth = qm_dim(weights, is_transposed(call) ? 2 : 1);
    const size_t columns = qm_dim(weights, is_transposed(call) ? 1 : 2);
    QM_TRY(qm_require_dims(call, TOKENS, QM_DIMS(QM_ANY, depth)));
    const size_t tokens = qm_dim(call->in[TOKENS], 0);
    QM_TRY(qm_require_dims(call, CHOICES, QM_DIMS(tokens, QM_ANY)));
    call->out[0].shape = QM_DIMS(tokens, qm_dim(call->in[CHOICES], 1), columns);
    return qm_require_dims(call, BIAS, QM_DIMS(qm_dim(weights, 0), columns));
}

static qm_status grouped_matmul(const qm_call *call)
{
    const size_t depth = qm_dim(call->in[TOKENS], 1), columns = qm_dim(call->out, 2);
    const size_t across = is_transposed(call) ? depth : 1, down = is_transposed(call) ? 1 : columns;
    const float *bias = qm_floats_in(call, BIAS);
    float *y = call->out[0].data;
    for (size_t i = 0; i < qm_tensor_count(call->in[CHOICES]); i++) {
        size_t group;
        QM_TRY(qm_read_index(call, CHOICES, i, qm_dim(call->in[WEIGHTS], 0), &group));
        const float *token = qm_floats_in(call, TOKENS) + i / qm_dim(call->out, 1) * depth;
        const float *weights = qm_floats_in(call, WEIGHTS) + group * depth * columns;
        for (size_t n = 0; n < columns; n++)
            *y++ = (float)(qm_dot(token, weights + n * across, down, depth) +
                           (bias ? bias[group * columns + n] : 0));
    }
    return QM_OK;
}

static qm_status det_shape(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    QM_TRY(qm_require_floats(call, 1));
    QM_REQUIRE(call, x->shape.rank >= 2 && qm_dim(x, -1) == qm_dim(x, -2),
               "shape %s holds no square matrices", QM_SHAPE_OF(x));
    call->out[0].shape = x->shape;
    call->out[0].shape.rank -= 2;
    return QM_OK;
}

/* Moves the row with the largest element of column `k` up to row `k`. True if that was another. */
static bool pivot(double *m, size_t n, size_t k)
{
    size_t best = k;
    for (size_t row = k + 1; row < n; row++)
        if (fabs(m[row * n + k]) > fabs(m[best * n + k]))
            best = row;
    for (size_t column = k; column < n; column++) {
        const double held = m[k * n + column];
        m[k * n + column] = m[best * n + column];
        m[best * n + column] = held;
    }
    return best != k;
}

/* By Gaussian elimination, which destroys the matrix. */
static double determinant(double *m, size_t n)
{
    double product = 1;
    for (size_t k = 0; k < n && product != 0; k++) {
        const bool swapped = pivot(m, n, k);
        product *= swapped ? -m[k * n + k] : m[k * n + k];
        for (size_t row = k + 1; row < n; row++) {
            const double factor = m[row * n + k] / m[k * n + k];
            for (size_t column = k + 1; column < n; column++)
                m[row * n + column] -= factor * m[k * n + column];
        }
    }
    return product;
}

static qm_status det(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    const size_t n = qm_dim(x, -1);
    double *matrices = QM_NEW(call->scratch, double, qm_tensor_count(x));
    if (!matrices)
        return QM_NOMEM(call->err);
    qm_convert(QM_FLOAT64, matrices, x->dtype, x->data, qm_tensor_count(x));
    for (size_t i = 0; i < qm_tensor_count(y); i++)
        qm_store_double(y->dtype, y->data, i, determinant(matrices + i * n * n, n));
    return QM_OK;
}

static int det_rank(const qm_node *node)
{
    return qm_rank_of_input(node) < 2 ? QM_UNKNOWN : qm_rank_of_input(node) - 2;
}

const qm_op qm_linalg_ops[] = {
    QM_OP(GroupedMatMul, 3, 4, grouped_shape, grouped_matmul, .index_inputs = QM_INPUT(CHOICES),
          .in_float32 = true, .rank = qm_rank_three),
    QM_OP(Det, 1, 1, det_shape, det, .rank = det_rank),
    {0},
};
