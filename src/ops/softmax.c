/* Operators that rescale each lane along one axis: Softmax, its kin and LpNormalization. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"

static qm_status read_axis(const qm_call *call, int *axis)
{
    return qm_resolve_axis(call, qm_attr_int(call->node, "axis", -1), call->in[0]->shape.rank,
                           axis);
}

static qm_status lanes_shape(const qm_call *call)
{
    int axis;
    QM_TRY(qm_require_floats(call, 1));
    QM_TRY(read_axis(call, &axis));
    return qm_shape_of_input(call);
}

static qm_status for_each_lane(const qm_call *call, qm_lane_fn *apply)
{
    int axis;
    QM_TRY(read_axis(call, &axis));
    qm_map_lanes(call->in[0], axis, apply, call->out[0].data);
    return QM_OK;
}

static void mark_largest(const float *x, float *y, size_t count, size_t stride)
{
    size_t best = 0;
    for (size_t i = 0; i < count * stride; i += stride) {
        best = x[i] > x[best] ? i : best;
        y[i] = 0;
    }
    y[best] = 1;
}

static void divide_by_norm(const float *x, float *y, size_t count, size_t stride, double norm)
{
    const double share = norm == 0 ? 0 : 1 / norm;
    for (size_t i = 0; i < count * stride; i += stride)
        y[i] = (float)(x[i] * share);
}

static void normalize_l1(const float *x, float *y, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = 0; i < count * stride; i += stride)
        sum += fabsf(x[i]);
    divide_by_norm(x, y, count, stride, sum);
}

static void normalize_l2(const float *x, float *y, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = 0; i < count * stride; i += stride)
        sum += (double)x[i] * x[i];
    divide_by_norm(x, y, count, stride, sqrt(sum));
}

static qm_status softmax(const qm_call *call)
{
    return for_each_lane(call, qm_softmax);
}

static qm_status log_softmax(const qm_call *call)
{
    return for_each_lane(call, qm_log_softmax);
}

static qm_status hardmax(const qm_call *call)
{
    return for_each_lane(call, mark_largest);
}

static qm_status lp_normalization(const qm_call *call)
{
    const int64_t p = qm_attr_int(call->node, "p", 2);
    QM_REQUIRE(call, p == 1 || p == 2, "p is %" PRId64 ", but must be 1 or 2", p);
    return for_each_lane(call, p == 1 ? normalize_l1 : normalize_l2);
}

const qm_op qm_softmax_ops[] = {
    {"Softmax", 1, 1, lanes_shape, softmax, .in_float32 = true, .rank = qm_rank_of_input},
    {"LogSoftmax", 1, 1, lanes_shape, log_softmax, .in_float32 = true, .rank = qm_rank_of_input},
    {"Hardmax", 1, 1, lanes_shape, hardmax, .in_float32 = true, .rank = qm_rank_of_input},
    {"LpNormalization", 1, 1, lanes_shape, lp_normalization, .in_float32 = true,
     .rank = qm_rank_of_input},
    {0},
};
