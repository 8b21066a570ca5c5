/* Matrix products, in float and on codes. */
#include "ops/families.h"
#include "ops/unscaled.h"

/* [rows, depth] times [depth, columns], once for each element of `batch`. */
typedef struct {
    size_t rows, depth, columns;
    bool a_transposed, b_transposed;
    qm_shape a_batch, b_batch, batch, result;
} geometry;

/* Whether Gemm's first input may be other than a matrix. */
static bool takes_any_rank(const qm_node *node)
{
    return node->graph->module->opset >= 29;
}

static qm_status measure(const qm_call *call, const qm_tensor *b, geometry *g)
{
    const qm_tensor *a = call->in[0];
    const int a_rank = a->shape.rank, b_rank = b->shape.rank;
    *g = (geometry){.a_transposed = qm_attr_int(call->node, "transA", 0) != 0,
                    .b_transposed = qm_attr_int(call->node, "transB", 0) != 0,
                    .a_batch = a->shape,
                    .b_batch = b->shape};
    const bool gemm = qm_node_is(call->node, "Gemm") || g->a_transposed ||
                      (g->b_transposed && (b_rank < 2 || !qm_node_is(call->node, "MatMul")));
    g->a_transposed &= a_rank > 1;
    QM_REQUIRE(call,
               a_rank > 0 && b_rank > 0 &&
                   (!gemm || (b_rank == 2 && (a_rank == 2 || takes_any_rank(call->node)))),
               "shapes %s and %s have the wrong ranks", QM_SHAPE_OF(a), QM_SHAPE_OF(b));
    const int64_t *a_end = a->shape.dims + a_rank, *b_end = b->shape.dims + b_rank;
    g->rows = a_rank == 1 ? 1 : (size_t)a_end[g->a_transposed ? -1 : -2];
    g->depth = (size_t)a_end[g->a_transposed ? -2 : -1];
    g->columns = b_rank == 1 ? 1 : (size_t)b_end[g->b_transposed ? -2 : -1];
    QM_REQUIRE(call, g->depth == (size_t)b_end[b_rank == 1 || g->b_transposed ? -1 : -2],
               "shapes %s and %s cannot be multiplied", QM_SHAPE_OF(a), QM_SHAPE_OF(b));

    g->a_batch.rank = QM_MAX(a_rank - 2, 0);
    g->b_batch.rank = QM_MAX(b_rank - 2, 0);
    g->batch = g->a_batch;
    QM_TRY(qm_broadcast(call, &g->batch, &g->b_batch));
    g->result = g->batch;
    if (a_rank > 1)
        g->result.dims[g->result.rank++] = (int64_t)g->rows;
    if (b_rank > 1)
        g->result.dims[g->result.rank++] = (int64_t)g->columns;
    return QM_OK;
}

static qm_status product_shape(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    geometry g;
    QM_REQUIRE(call, product.weight, "the second matrix is missing");
    QM_TRY(measure(call, product.weight, &g));
    if (product.bias)
        QM_TRY(qm_require_broadcast(call, &product.bias->shape, &g.result));
    call->out[0].shape = g.result;
    return qm_require_product(call, &product, g.columns);
}

static qm_status sum_products(const qm_call *call, qm_product product, const float *a,
                              const float *b, const qm_requant *requant)
{
    geometry g;
    QM_TRY(measure(call, product.weight, &g));
    const double alpha = product.integer ? 1 : qm_attr_float(call->node, "alpha", 1);
    const double beta = product.integer ? 1 : qm_attr_float(call->node, "beta", 1);
    float *row = QM_NEW(call->scratch, float, g.depth);
    if (!a || !b || !row)
        return QM_NOMEM(call->err);

    for (size_t line = 0; line < qm_shape_count(&g.batch) * g.rows; line++) {
        const size_t matrix = line / g.rows, m = line % g.rows;
        const float *left = a + qm_broadcast_index(&g.a_batch, &g.batch, matrix) * g.rows * g.depth;
        const float *right =
            b + qm_broadcast_index(&g.b_batch, &g.batch, matrix) * g.depth * g.columns;
        for (size_t k = 0; k < g.depth; k++)
            row[k] = left[g.a_transposed ? k * g.rows + m : m * g.depth + k];
        for (size_t n = 0, index = line * g.columns; n < g.columns; n++, index++) {
            double sum = alpha * (g.b_transposed ? qm_dot(row, right + n * g.depth, 1, g.depth)
                                                 : qm_dot(row, right + n, g.columns, g.depth));
            if (product.bias && beta != 0)
                sum += beta *
                       qm_tensor_double(product.bias,
                                        qm_broadcast_index(&product.bias->shape, &g.result, index));
            qm_store_product(call, index, sum, requant, n);
        }
    }
    return QM_OK;
}

static qm_status multiply(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    geometry g;
    QM_TRY(measure(call, product.weight, &g));
    qm_requant requant;
    if (product.integer)
        QM_TRY(qm_product_requant(call, g.columns, call->scratch, &requant));
    const float *a = qm_product_operand(call, 0, g.depth, 1);
    const float *b = qm_product_operand(call, product.integer ? QM_SECOND_AT : 1,
                                        g.b_transposed ? g.depth : 1, g.columns);
    return sum_products(call, product, a, b, product.integer ? &requant : NULL);
}

static qm_status matmul_integer_shape(const qm_call *call)
{
    geometry g;
    QM_TRY(measure(call, call->in[1], &g));
    call->out[0].shape = g.result;
    QM_TRY(qm_require_unscaled_codes(call, 0, call->in[0]->shape.rank - 2));
    return qm_require_unscaled_codes(call, 1, call->in[1]->shape.rank - 1);
}

static qm_status matmul_integer(const qm_call *call)
{
    const float *a = qm_unscaled_operand(call, 0, call->in[0]->shape.rank - 2);
    const float *b = qm_unscaled_operand(call, 1, call->in[1]->shape.rank - 1);
    return sum_products(call, (qm_product){.weight = call->in[1], .integer = true}, a, b, NULL);
}

static int gemm_rank(const qm_node *node)
{
    return takes_any_rank(node) ? qm_rank_of_input(node) : 2;
}

static int matmul_rank(const qm_node *node)
{
    const int a = qm_rank_of_input(node), b = qm_node_input(node, 1)->tensor.shape.rank;
    return a < 2 || b < 2 ? QM_UNKNOWN : QM_MAX(a, b);
}

static int gemm_weight_axis(const qm_node *node)
{
    return qm_attr_int(node, "transB", 0) ? 0 : 1;
}

static int matmul_weight_axis(const qm_node *node)
{
    return qm_node_input(node, 1)->tensor.shape.rank - 1;
}

const qm_op qm_matmul_ops[] = {
    QM_OP(Gemm, 2, 3, product_shape, multiply, .in_float32 = true, .rank = gemm_rank,
          .weight_axis = gemm_weight_axis),
    QM_OP(MatMul, 2, 2, product_shape, multiply, .in_float32 = true, .rank = matmul_rank,
          .weight_axis = matmul_weight_axis),
    QM_OP(MatMulInteger, 2, 4, matmul_integer_shape, matmul_integer, .type = qm_type_of_sums,
          .rank = matmul_rank),
    QM_OP(QLinearMatMul, 8, 8, product_shape, multiply, .in_float32 = true,
          .type = qm_type_of_input_7),
    /* ONNX Runtime's takes matrices only. Ours has MatMul's ranks, so that it can stand for both.
     */
    QM_OP_IN("com.microsoft", QGemm, 5, 9, product_shape, multiply, .in_float32 = true,
             .type = qm_type_of_input_8),
    {0},
};
