/* Operators that rescale each lane along one axis: Softmax, its kin and LpNormalization. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/formulas.h"
#include "ops/lists.h"
#include "ops/rows.h"

static qm_status lanes_shape(const qm_call *call)
{
    int axis;
    QM_TRY(qm_require_floats(call, 1));
    QM_TRY(qm_call_axis(call, -1, &axis));
    return qm_shape_of_input(call);
}

static qm_status for_each_lane(const qm_call *call, qm_lane_fn *apply)
{
    int axis;
    QM_TRY(qm_call_axis(call, -1, &axis));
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

enum { STRIP = 64 };

/* Up to STRIP neighbouring lanes at once, so that the loops run along memory. */
static void softmax_strip(const float *restrict x, float *restrict y, qm_around view, size_t width)
{
    const size_t end = view.size * view.inner;
    float most[STRIP], sums[STRIP] = {0};
    memcpy(most, x, width * sizeof *x);
    for (size_t row = view.inner; row < end; row += view.inner)
        for (size_t i = 0; i < width; i++)
            most[i] = QM_MAX(x[row + i], most[i]);
    for (size_t row = 0; row < end; row += view.inner) {
        for (size_t i = 0; i < width; i++) {
            y[row + i] = qm_exp_float(x[row + i] - most[i]);
            sums[i] += y[row + i];
        }
    }
    for (size_t i = 0; i < width; i++)
        sums[i] = 1 / sums[i];
    for (size_t row = 0; row < end; row += view.inner)
        for (size_t i = 0; i < width; i++)
            y[row + i] *= sums[i];
}

static qm_status softmax(const qm_call *call)
{
    int axis;
    QM_TRY(qm_call_axis(call, -1, &axis));
    const qm_around view = qm_around_axis(call->in[0], axis);
    const size_t size = view.size * view.inner;
    const float *x = call->in[0]->data;
    float *y = call->out[0].data;
    for (size_t block = 0; block < view.outer; block++, x += size, y += size) {
        if (view.inner == 1)
            qm_softmax(x, y, view.size);
        else
            for (size_t lane = 0; lane < view.inner; lane += STRIP)
                softmax_strip(x + lane, y + lane, view, QM_MIN(view.inner - lane, STRIP));
    }
    return QM_OK;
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
    QM_OP(Softmax, 1, 1, lanes_shape, softmax, .in_float32 = true, .rank = qm_rank_of_input),
    QM_OP(LogSoftmax, 1, 1, lanes_shape, log_softmax, .in_float32 = true, .rank = qm_rank_of_input),
    QM_OP(Hardmax, 1, 1, lanes_shape, hardmax, .in_float32 = true, .rank = qm_rank_of_input),
    QM_OP(LpNormalization, 1, 1, lanes_shape, lp_normalization, .in_float32 = true,
          .rank = qm_rank_of_input),
    {0},
};
