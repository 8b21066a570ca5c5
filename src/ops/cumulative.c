/* Running totals along an axis. They are kept in double or int64, so only the results round. */
#include <math.h>

#include "ops/arithmetic.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"

/* An operator's `detail`. */
typedef struct {
    const qm_binary *combine;
    double start;
} accumulation;

static qm_status find_axis(const qm_call *call, int *out)
{
    if (call->node->input_count == 1)
        return qm_call_axis(call, 0, out);
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, 1));
    return qm_resolve_axis(call, qm_tensor_int(call->in[1], 0), call->in[0]->shape.rank, out);
}

static void scan_reals(double *lane, ptrdiff_t step, size_t count, const accumulation *a,
                       bool exclusive)
{
    double total = a->start;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const double next = a->combine->real(total, lane[i * step]);
        lane[i * step] = exclusive ? total : next;
        total = next;
    }
}

static void scan_integers(int64_t *lane, ptrdiff_t step, size_t count, const accumulation *a,
                          bool exclusive)
{
    int64_t total = (int64_t)a->start;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const int64_t next = a->combine->integer(total, lane[i * step]);
        lane[i * step] = exclusive ? total : next;
        total = next;
    }
}

static qm_status accumulate(const qm_call *call)
{
    const accumulation *a = call->node->definition->detail;
    const bool exclusive = qm_attr_int(call->node, "exclusive", 0);
    const bool reverse = qm_attr_int(call->node, "reverse", 0);
    const qm_tensor *y = call->out;
    const bool is_real = qm_dtype_is_float(y->dtype) || !a->combine->integer;
    int axis;
    qm_tensor totals;
    QM_TRY(find_axis(call, &axis));
    QM_TRY(qm_scratch_copy(call, call->in[0], is_real ? QM_FLOAT64 : QM_INT64, &totals));
    const qm_around around = qm_around_axis(y, axis);
    const ptrdiff_t step = reverse ? -(ptrdiff_t)around.inner : (ptrdiff_t)around.inner;
    for (size_t lane = 0; lane < around.outer * around.inner; lane++) {
        const size_t first = qm_lane_element(around, lane, reverse ? around.size - 1 : 0);
        if (is_real)
            scan_reals((double *)totals.data + first, step, around.size, a, exclusive);
        else
            scan_integers((int64_t *)totals.data + first, step, around.size, a, exclusive);
    }
    qm_convert(y->dtype, y->data, totals.dtype, totals.data, qm_tensor_count(y));
    return QM_OK;
}

static const qm_binary log_add_exp = {.real = qm_log_add_exp};
static const accumulation sum = {&qm_binary_add, 0}, product = {&qm_binary_multiply, 1},
                          exponentials = {&log_add_exp, -INFINITY};

const qm_op qm_cumulative_ops[] = {
    QM_OP(CumSum, 2, 2, qm_shape_of_input, accumulate, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input, .detail = &sum),
    QM_OP(CumProd, 2, 2, qm_shape_of_input, accumulate, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input, .detail = &product),
    QM_OP(LogCumSumExp, 1, 1, qm_shape_of_input, accumulate, .rank = qm_rank_of_input,
          .detail = &exponentials),
    {0},
};
