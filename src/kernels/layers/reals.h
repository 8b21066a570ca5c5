/* What a quantized model may leave in floating point. Each rounds where the reference operator
 * does. The output of an elementwise one may be one of its inputs. */
#ifndef QM_KERNELS_LAYERS_REALS_H
#define QM_KERNELS_LAYERS_REALS_H

#include "kernels/exponential.h"
#include "kernels/softmax.h"

/* For a device whose ties do not go to even. */
static inline void qm_quantize_by_rule(size_t count, const float *x, uint8_t *y, float scale,
                                       int32_t zero_point, qm_rounding rounding)
{
    for (size_t i = 0; i < count; i++)
        y[i] = (uint8_t)qm_clamp(qm_round(x[i] / scale, rounding) + zero_point, 0, UINT8_MAX);
}

typedef enum {
    QM_PLUS,
    QM_MINUS,
    QM_TIMES,
    QM_OVER,
    QM_AT_LEAST,
    QM_AT_MOST,
    QM_SLOPE
} qm_operation;

static inline float qm_operate(qm_operation operation, float a, float b)
{
    switch (operation) {
    case QM_PLUS:
        return a + b;
    case QM_MINUS:
        return a - b;
    case QM_TIMES:
        return a * b;
    case QM_OVER:
        return a / b;
    case QM_AT_LEAST:
        return a < b ? b : a;
    case QM_AT_MOST:
        return a > b ? b : a;
    default:
        return a < 0 ? a * b : a;
    }
}

static inline void qm_combine(size_t count, const float *a, const float *b, float *y,
                              qm_operation operation)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_operate(operation, a[i], b[i]);
}

static inline void qm_exp_floats(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_exp_float(x[i]);
}

static inline void qm_sigmoid_floats(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = 1 / (1 + qm_exp_float(-x[i]));
}

static inline void qm_tanh_floats(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_tanh_float(x[i]);
}

static inline void qm_hard_swish_floats(size_t count, const float *x, float *y)
{
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] < -3 ? 0 : x[i] > 3 ? x[i] : (x[i] * (1.0F / 6) + 0.5F) * x[i];
}

static inline void qm_hard_sigmoid_floats(size_t count, const float *x, float *y, float alpha,
                                          float beta)
{
    for (size_t i = 0; i < count; i++)
        y[i] = qm_clamp_float(beta + alpha * x[i], 0, 1);
}

/* Only a lane of neighbours is summed in double. */
static inline void qm_softmax_floats(qm_lanes lanes, const float *x, float *y)
{
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        const size_t first = qm_lane_start(lanes, lane), end = first + lanes.size * lanes.inner;
        float most = x[first], sum = 0;
        double long_sum = 0;
        for (size_t i = first; i < end; i += lanes.inner)
            most = x[i] > most ? x[i] : most;
        for (size_t i = first; i < end; i += lanes.inner) {
            y[i] = qm_exp_float(x[i] - most);
            sum += y[i];
            long_sum += (double)y[i];
        }
        const float share = lanes.inner == 1 ? (float)(1 / long_sum) : 1 / sum;
        for (size_t i = first; i < end; i += lanes.inner)
            y[i] *= share;
    }
}

#endif
