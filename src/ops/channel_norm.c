/* Normalizations of a tensor of shape [batch, channels, ...]. */
#include "ops/channel_norm.h"

#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };

typedef struct {
    double mean, variance;
} moments;

/* A vector is a batch of one channel. */
static qm_around channels_of(const qm_tensor *x)
{
    return x->shape.rank == 1 ? (qm_around){qm_dim(x, 0), 1, 1} : qm_around_axis(x, 1);
}

static qm_status require_parameters(const qm_call *call, size_t count)
{
    QM_TRY(qm_require_floats(call, 1));
    for (size_t i = SCALE; i < call->node->input_count; i++) {
        QM_TRY(qm_require_any_float(call, i));
        QM_TRY(qm_require_count(call, i, count));
    }
    return qm_shape_of_input(call);
}

/* Over `runs` runs of `length` elements that start `stride` apart. */
static moments measure(const float *x, size_t runs, size_t length, size_t stride)
{
    const double count = (double)(runs * length);
    moments m = {0};
    for (size_t run = 0; run < runs; run++)
        m.mean += qm_sum_floats(x + run * stride, length) / count;
    for (size_t run = 0; run < runs; run++)
        m.variance += qm_sum_squares(x + run * stride, length, (float)m.mean) / count;
    return m;
}

static qm_norm_transform transform_of(const qm_call *call, moments m, size_t parameter)
{
    const double deviation = sqrt(m.variance + qm_attr_float(call->node, "epsilon", 1e-5F));
    return (qm_norm_transform){(float)m.mean,
                               (float)(qm_floats_in(call, SCALE)[parameter] / deviation),
                               qm_floats_in(call, BIAS)[parameter]};
}

qm_norm_transform qm_batch_norm_transform(const qm_call *call, size_t channel)
{
    const moments m = {qm_floats_in(call, MEAN)[channel], qm_floats_in(call, VARIANCE)[channel]};
    return transform_of(call, m, channel);
}

static void apply(const qm_call *call, qm_norm_transform t, size_t plane, size_t size)
{
    const float *restrict x = qm_floats_in(call, X) + plane * size;
    float *restrict y = qm_floats_out(call, 0) + plane * size;
    for (size_t i = 0; i < size; i++)
        y[i] = (x[i] - t.mean) * t.factor + t.bias;
}

static bool is_training(const qm_node *node)
{
    return qm_attr_int(node, "training_mode", 0) != 0;
}

static qm_status batch_norm_shape(const qm_call *call)
{
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_require_rank_between(call, X, 1, QM_MAX_RANK));
    for (size_t i = 1; i < call->node->output_count; i++) {
        if (call->node->outputs[i] && !is_training(call->node))
            return QM_UNSUPPORTED(call, "output %zu needs training_mode", i);
        call->out[i].shape = call->in[MEAN]->shape;
    }
    return require_parameters(call, channels_of(call->in[X]).size);
}

static void update_running(const qm_call *call, size_t output, size_t channel, double current)
{
    const double momentum = qm_attr_float(call->node, "momentum", 0.9F);
    const float before = qm_floats_in(call, output == 1 ? MEAN : VARIANCE)[channel];
    float *after = qm_floats_out(call, output);
    if (after)
        after[channel] = (float)(before * momentum + current * (1 - momentum));
}

static qm_status batch_norm(const qm_call *call)
{
    const qm_around view = channels_of(call->in[X]);
    const bool training = is_training(call->node);
    for (size_t c = 0; c < view.size; c++) {
        qm_norm_transform t = qm_batch_norm_transform(call, c);
        if (training) {
            const moments m = measure(qm_floats_in(call, X) + c * view.inner, view.outer,
                                      view.inner, view.size * view.inner);
            update_running(call, 1, c, m.mean);
            update_running(call, 2, c, m.variance);
            t = transform_of(call, m, c);
        }
        for (size_t n = 0; n < view.outer; n++)
            apply(call, t, n * view.size + c, view.inner);
    }
    return QM_OK;
}

static qm_dtype batch_norm_type(const qm_node *node, size_t output)
{
    return qm_node_input(node, output == 0 ? X : MEAN)->tensor.dtype;
}

static qm_status instance_norm_shape(const qm_call *call)
{
    QM_TRY(qm_require_rank_between(call, X, 2, QM_MAX_RANK));
    return require_parameters(call, qm_dim(call->in[X], 1));
}

static qm_status group_norm_shape(const qm_call *call)
{
    QM_TRY(qm_require_rank_between(call, X, 2, QM_MAX_RANK));
    const int64_t channels = call->in[X]->shape.dims[1];
    const int64_t groups = qm_attr_int(call->node, "num_groups", 0);
    QM_REQUIRE(call, groups >= 1 && channels % groups == 0,
               "%" PRId64 " channels do not make %" PRId64 " groups", channels, groups);
    const bool per_group = call->node->graph->module->opset < 21;
    return require_parameters(call, (size_t)(per_group ? groups : channels));
}

static void normalize_groups(const qm_call *call, size_t members)
{
    const qm_around view = channels_of(call->in[X]);
    const size_t sharing = view.size / qm_tensor_count(call->in[SCALE]);
    for (size_t first = 0; first < view.outer * view.size; first += members) {
        const moments m =
            measure(qm_floats_in(call, X) + first * view.inner, 1, members * view.inner, 0);
        for (size_t plane = first; plane < first + members; plane++)
            apply(call, transform_of(call, m, plane % view.size / sharing), plane, view.inner);
    }
}

static qm_status instance_norm(const qm_call *call)
{
    normalize_groups(call, 1);
    return QM_OK;
}

static qm_status group_norm(const qm_call *call)
{
    const size_t groups = (size_t)qm_attr_int(call->node, "num_groups", 1);
    normalize_groups(call, qm_dim(call->in[X], 1) / groups);
    return QM_OK;
}

static qm_status lrn_shape(const qm_call *call)
{
    QM_REQUIRE(call, qm_attr_int(call->node, "size", 0) >= 1, "size must be at least 1");
    QM_TRY(qm_require_rank_between(call, X, 2, QM_MAX_RANK));
    return require_parameters(call, 0);
}

static qm_status lrn(const qm_call *call)
{
    const qm_around view = channels_of(call->in[X]);
    const size_t size = qm_to_size(qm_attr_int(call->node, "size", 1));
    const float alpha = qm_attr_float(call->node, "alpha", 1e-4F) / (float)size;
    const float beta = qm_attr_float(call->node, "beta", 0.75F);
    const float bias = qm_attr_float(call->node, "bias", 1);
    const float *x = call->in[X]->data;
    float *y = call->out[0].data;
    for (size_t plane = 0; plane < view.outer * view.size; plane++, y += view.inner) {
        const size_t c = plane % view.size;
        const size_t first = plane - QM_MIN(c, (size - 1) / 2);
        const size_t last = plane + QM_MIN(view.size - 1 - c, size / 2);
        memset(y, 0, view.inner * sizeof *y);
        for (size_t near = first; near <= last; near++)
            for (size_t i = 0; i < view.inner; i++)
                y[i] += x[near * view.inner + i] * x[near * view.inner + i];
        for (size_t i = 0; i < view.inner; i++)
            y[i] = x[plane * view.inner + i] * powf(bias + alpha * y[i], -beta);
    }
    return QM_OK;
}

const qm_op qm_channel_norm_ops[] = {
    QM_OP(BatchNormalization, 5, 5, batch_norm_shape, batch_norm, .optional_outputs = 2,
          .in_float32 = true, .type = batch_norm_type, .rank = qm_rank_of_input),
    QM_OP(InstanceNormalization, 3, 3, instance_norm_shape, instance_norm, .in_float32 = true,
          .rank = qm_rank_of_input),
    QM_OP(GroupNormalization, 3, 3, group_norm_shape, group_norm, .in_float32 = true,
          .rank = qm_rank_of_input),
    QM_OP(LRN, 1, 1, lrn_shape, lrn, .in_float32 = true, .rank = qm_rank_of_input),
    {0},
};
