/* Reductions. The input is read once, in order, into one total for each element of the output.
 * Totals are doubles, or int64 where an integer result is exact. */
#include <math.h>

#include "ops/arithmetic.h"
#include "ops/families.h"
#include "ops/lists.h"

typedef struct {
    void (*floats)(const qm_walk *row); /* of the totals and the input */
    double (*real)(double total, double x);
    double start;
} real_fold;

/* An operator's `detail`. */
typedef struct {
    const real_fold *fold;
    int64_t (*integer)(int64_t total, int64_t x);
    double (*finish)(double total);
    bool averages;
} reduction;

/* Independent totals for one row, so that each step need not wait for the one before. */
enum { PARTIALS = 8 };

/* Defines a real_fold that merges `term`, an expression in x, into the total. */
#define REAL_FOLD(name, merge, term, identity)                                                     \
    static double name##_real(double total, double x)                                              \
    {                                                                                              \
        return merge(total, term);                                                                 \
    }                                                                                              \
    static void name##_floats(const qm_walk *row)                                                  \
    {                                                                                              \
        double *totals = row->data[0];                                                             \
        const float *x = row->data[1];                                                             \
        const size_t length = row->length, step = (size_t)row->step[0];                            \
        size_t i = 0;                                                                              \
        if (step == 0 && length >= PARTIALS) {                                                     \
            double partials[PARTIALS];                                                             \
            for (size_t k = 0; k < PARTIALS; k++)                                                  \
                partials[k] = (identity);                                                          \
            for (; i + PARTIALS <= length; i += PARTIALS)                                          \
                for (size_t k = 0; k < PARTIALS; k++)                                              \
                    partials[k] = name##_real(partials[k], x[i + k]);                              \
            for (size_t k = 0; k < PARTIALS; k++)                                                  \
                *totals = merge(*totals, partials[k]);                                             \
        }                                                                                          \
        for (; i < length; i++)                                                                    \
            totals[i * step] = name##_real(totals[i * step], x[i]);                                \
    }                                                                                              \
    static const real_fold name = {name##_floats, name##_real, identity}

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
/* A NaN wins. In this form neither needs a branch. */
#define LARGER(a, b) (isnan(b) ? (b) : (b) > (a) ? (b) : (a))
#define SMALLER(a, b) (isnan(b) ? (b) : (b) < (a) ? (b) : (a))

REAL_FOLD(sum, ADD, x, 0);
REAL_FOLD(magnitudes, ADD, fabs(x), 0);
REAL_FOLD(squares, ADD, (x) * (x), 0);
REAL_FOLD(product, MULTIPLY, x, 1);
REAL_FOLD(largest, LARGER, x, -INFINITY);
REAL_FOLD(smallest, SMALLER, x, INFINITY);
REAL_FOLD(exponentials, qm_log_add_exp, x, -INFINITY);

/* Unsigned arithmetic wraps where signed arithmetic would be undefined. */
static int64_t add(int64_t total, int64_t x)
{
    return (int64_t)((uint64_t)total + (uint64_t)x);
}

static int64_t multiply(int64_t total, int64_t x)
{
    return (int64_t)((uint64_t)total * (uint64_t)x);
}

static int64_t add_magnitude(int64_t total, int64_t x)
{
    return add(total, x < 0 ? multiply(x, -1) : x);
}

static int64_t add_square(int64_t total, int64_t x)
{
    return add(total, multiply(x, x));
}

static int64_t keep_larger(int64_t total, int64_t x)
{
    return QM_MAX(total, x);
}

static int64_t keep_smaller(int64_t total, int64_t x)
{
    return QM_MIN(total, x);
}

/* The axes are an attribute until opset 18, except for ReduceSum. */
qm_status qm_reduction_axes(const qm_call *call, qm_axes *out)
{
    const int rank = call->in[0]->shape.rank;
    qm_list list;
    QM_TRY(call->in[1] ? qm_input_list(call, 1, &list) : qm_attr_list(call, "axes", &list));
    if (list.count > 0 || qm_attr_int(call->node, "noop_with_empty_axes", 0))
        return qm_resolve_axes(call, &list, rank, out);
    *out = qm_first_axes(rank);
    return QM_OK;
}

static qm_status reduce_shape(const qm_call *call)
{
    qm_axes axes;
    QM_TRY(qm_reduction_axes(call, &axes));
    call->out[0].shape =
        qm_reduced_shape(&call->in[0]->shape, &axes, qm_attr_int(call->node, "keepdims", 1));
    return QM_OK;
}

static void reduce_reals(const qm_call *call, const reduction *r, const qm_view *views)
{
    const qm_tensor *y = call->out;
    const size_t count = qm_tensor_count(y), terms = qm_tensor_count(call->in[0]) / count;
    double *totals = (void *)views[0].data;
    for (size_t i = 0; i < count; i++)
        totals[i] = r->fold->start;
    for (qm_walk row = qm_walk_start(views, 2); row.length; qm_walk_next(&row)) {
        if (y->dtype == QM_FLOAT32) {
            r->fold->floats(&row);
            continue;
        }
        double *total = row.data[0];
        for (size_t i = 0; i < row.length; i++, total += row.step[0])
            *total = r->fold->real(*total, qm_load_double(y->dtype, row.data[1], i));
    }
    for (size_t i = 0; r->averages && i < count; i++)
        totals[i] /= (double)terms;
    for (size_t i = 0; r->finish && i < count; i++)
        totals[i] = r->finish(totals[i]);
    qm_convert(y->dtype, y->data, QM_FLOAT64, totals, count);
}

/* The ends of the type stand in for the infinities, since they are what an empty reduction gives.
 */
static int64_t integer_start(double start, qm_dtype dtype)
{
    if (isinf(start))
        return start < 0 ? qm_dtype_min(dtype) : qm_dtype_max(dtype);
    return (int64_t)start;
}

static void reduce_integers(const qm_call *call, const reduction *r, const qm_view *views)
{
    const qm_tensor *y = call->out;
    const size_t count = qm_tensor_count(y), terms = qm_tensor_count(call->in[0]) / count;
    const bool compares = isinf(r->fold->start);
    const int64_t flip = compares ? qm_order_flip(y->dtype) : 0;
    const int64_t start = integer_start(r->fold->start, y->dtype);
    int64_t *totals = (void *)views[0].data;
    for (size_t i = 0; i < count; i++)
        totals[i] = start ^ flip;
    for (qm_walk row = qm_walk_start(views, 2); row.length; qm_walk_next(&row)) {
        int64_t *total = row.data[0];
        for (size_t i = 0; i < row.length; i++, total += row.step[0])
            *total = r->integer(*total, qm_load_int(y->dtype, row.data[1], i) ^ flip);
    }
    const int64_t divisor = r->averages && terms ? (int64_t)terms : 1;
    for (size_t i = 0; i < count; i++)
        qm_store_int(y->dtype, y->data, i, (totals[i] ^ flip) / divisor);
}

static qm_status reduce(const qm_call *call)
{
    const reduction *r = call->node->definition->detail;
    const qm_tensor *x = call->in[0];
    qm_axes axes;
    QM_TRY(qm_reduction_axes(call, &axes));
    const bool exact = r->integer && !qm_dtype_is_float(x->dtype);
    qm_tensor totals = {exact ? QM_INT64 : QM_FLOAT64, qm_reduced_shape(&x->shape, &axes, true),
                        NULL};
    totals.data = qm_arena_alloc(call->scratch, qm_tensor_bytes(&totals), 1);
    if (!totals.data)
        return QM_NOMEM(call->err);
    const qm_view views[] = {qm_view_broadcast(&totals, &x->shape), qm_view_of(x)};
    (exact ? reduce_integers : reduce_reals)(call, r, views);
    return QM_OK;
}

static int reduce_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node);
    const size_t listed = qm_attr_ints(node, "axes").count;
    const int count = listed ? (int)QM_MIN(listed, QM_MAX_RANK) : qm_list_length(node, 1);
    if (qm_attr_int(node, "keepdims", 1))
        return rank;
    if (count == 0)
        return qm_attr_int(node, "noop_with_empty_axes", 0) ? rank : 0;
    return rank == QM_UNKNOWN || count == QM_UNKNOWN ? QM_UNKNOWN : rank - count;
}

#define REDUCE_OP(op, flow, ...)                                                                   \
    QM_OP(op, 1, 2, reduce_shape, reduce, flow, .shape_inputs = QM_INPUT(1), .rank = reduce_rank,  \
          .detail = &(const reduction){__VA_ARGS__})

const qm_op qm_reduce_ops[] = {
    REDUCE_OP(ReduceSum, QM_FLOW_COMPUTES, &sum, .integer = add),
    REDUCE_OP(ReduceMean, QM_FLOW_COMPUTES, &sum, .integer = add, .averages = true),
    REDUCE_OP(ReduceProd, QM_FLOW_COMPUTES, &product, .integer = multiply),
    REDUCE_OP(ReduceMax, QM_FLOW_SELECTS, &largest, .integer = keep_larger),
    REDUCE_OP(ReduceMin, QM_FLOW_SELECTS, &smallest, .integer = keep_smaller),
    REDUCE_OP(ReduceL1, QM_FLOW_COMPUTES, &magnitudes, .integer = add_magnitude),
    REDUCE_OP(ReduceL2, QM_FLOW_COMPUTES, &squares, .finish = sqrt),
    REDUCE_OP(ReduceSumSquare, QM_FLOW_COMPUTES, &squares, .integer = add_square),
    REDUCE_OP(ReduceLogSum, QM_FLOW_COMPUTES, &sum, .finish = log),
    REDUCE_OP(ReduceLogSumExp, QM_FLOW_COMPUTES, .fold = &exponentials),
    {0},
};
