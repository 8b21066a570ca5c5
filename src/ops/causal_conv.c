/* CausalConvWithState: a depthwise convolution along time, continued from call to call. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"

enum { X, WEIGHT, BIAS, PAST };
enum { Y, PRESENT };

typedef struct {
    size_t channels, length, taps, dilation, history;
    bool activated;
} geometry;

static qm_status measure(const qm_call *call, geometry *g)
{
    static const char *const activations[] = {"none", "silu", "swish"};
    size_t activation;
    QM_TRY(qm_attr_choice(call, "activation", activations, QM_COUNT(activations), &activation));
    QM_TRY(qm_require_rank_between(call, X, 3, 3));
    QM_TRY(qm_require_dims(call, WEIGHT, QM_DIMS(qm_dim(call->in[X], 1), 1, QM_ANY)));
    const int64_t taps = call->in[WEIGHT]->shape.dims[2];
    const int64_t dilation = qm_attr_int(call->node, "dilation", 1);
    QM_REQUIRE(call, taps >= 1 && dilation >= 1 && taps - 1 <= INT32_MAX / dilation,
               "%" PRId64 " taps with a dilation of %" PRId64 " are out of range", taps, dilation);
    *g = (geometry){qm_dim(call->in[X], 1), qm_dim(call->in[X], 2),          (size_t)taps,
                    (size_t)dilation,       (size_t)((taps - 1) * dilation), activation != 0};
    return QM_OK;
}

static qm_status causal_conv_shape(const qm_call *call)
{
    geometry g;
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_require_floats(call, PAST + 1));
    QM_TRY(measure(call, &g));
    call->out[PRESENT].shape = QM_DIMS(qm_dim(call->in[X], 0), g.channels, g.history);
    QM_TRY(qm_require_dims(call, BIAS, QM_DIMS(g.channels)));
    QM_TRY(qm_require_dims(call, PAST, call->out[PRESENT].shape));
    return qm_shape_of_input(call);
}

static void convolve(const qm_call *call, const geometry *g, size_t plane, const float *samples)
{
    const size_t channel = plane % g->channels;
    const float *weights = qm_floats_in(call, WEIGHT) + channel * g->taps;
    const float bias = call->in[BIAS] ? qm_floats_in(call, BIAS)[channel] : 0;
    float *y = qm_floats_out(call, Y) + plane * g->length;
    for (size_t t = 0; t < g->length; t++)
        y[t] = bias;
    for (size_t tap = 0; tap < g->taps; tap++)
        qm_add_scaled(y, samples + tap * g->dilation, weights[tap], g->length);
    for (size_t t = 0; g->activated && t < g->length; t++)
        y[t] /= 1 + expf(-y[t]);
}

static qm_status causal_conv(const qm_call *call)
{
    geometry g;
    QM_TRY(measure(call, &g));
    const float *x = call->in[X]->data, *past = qm_floats_in(call, PAST);
    float *present = qm_floats_out(call, PRESENT);
    float *samples = QM_NEW(call->scratch, float, g.history + g.length);
    if (!samples)
        return QM_NOMEM(call->err);
    for (size_t plane = 0; plane < qm_dim(call->in[X], 0) * g.channels; plane++) {
        if (past)
            memcpy(samples, past + plane * g.history, g.history * sizeof *x);
        memcpy(samples + g.history, x + plane * g.length, g.length * sizeof *x);
        convolve(call, &g, plane, samples);
        if (present)
            memcpy(present + plane * g.history, samples + g.length, g.history * sizeof *x);
    }
    return QM_OK;
}

const qm_op qm_causal_conv_ops[] = {
    QM_OP(CausalConvWithState, 2, 4, causal_conv_shape, causal_conv, .optional_outputs = 1,
          .in_float32 = true, .rank = qm_rank_three),
    {0},
};
