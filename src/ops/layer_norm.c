/* Normalizations over chosen axes: the trailing ones for LayerNormalization and RMSNormalization,
 * and any for MeanVarianceNormalization. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/rows.h"

enum { X, SCALE, BIAS };
enum { Y, MEAN, INVERSE_DEVIATION };

static qm_status rows_shape(const qm_call *call)
{
    int axis;
    QM_TRY(qm_require_first_output(call));
    QM_TRY(qm_call_axis(call, -1, &axis));
    qm_shape shape = call->in[X]->shape;
    for (size_t i = 0; i < call->node->input_count; i++) {
        QM_TRY(qm_require_any_float(call, i));
        if (call->in[i])
            QM_TRY(qm_require_broadcast(call, &call->in[i]->shape, &shape));
    }
    call->out[Y].shape = shape;
    for (int a = axis; a < shape.rank; a++)
        shape.dims[a] = 1;
    for (size_t i = MEAN; i < call->node->output_count; i++)
        call->out[i].shape = shape;
    return QM_OK;
}

/* A scale or a bias, as rows. Nearly always one row serves all, and the stride is 0. */
typedef struct {
    const float *values;
    size_t stride;
} parameter;

static qm_status read_parameter(const qm_call *call, size_t input, int axis, parameter *out)
{
    const qm_shape *shape = &call->in[X]->shape;
    const qm_tensor *tensor = call->in[input];
    const size_t length = qm_shape_span(shape, axis, shape->rank);
    const bool varies =
        qm_shape_span(&tensor->shape, 0, tensor->shape.rank - (shape->rank - axis)) != 1;
    out->stride = varies ? length : 0;
    out->values = qm_broadcast_floats(call, tensor, shape, varies ? qm_shape_count(shape) : length);
    return out->values ? QM_OK : QM_NOMEM(call->err);
}

static void scale_row(float *restrict y, const float *restrict x, const float *restrict scale,
                      float mean, float factor, size_t length)
{
    for (size_t i = 0; i < length; i++)
        y[i] = (x[i] - mean) * factor * scale[i];
}

static qm_status normalize_rows(const qm_call *call, bool centred, float *means, float *factors)
{
    int axis;
    parameter scale, bias = {0};
    QM_TRY(qm_call_axis(call, -1, &axis));
    QM_TRY(read_parameter(call, SCALE, axis, &scale));
    if (centred && call->in[BIAS])
        QM_TRY(read_parameter(call, BIAS, axis, &bias));
    const qm_around view = qm_around_axis(call->in[X], axis);
    const size_t length = view.size * view.inner;
    const double share = 1 / (double)length, epsilon = qm_attr_float(call->node, "epsilon", 1e-5F);
    const float *x = call->in[X]->data;
    float *y = call->out[Y].data;
    for (size_t row = 0; row < view.outer; row++, x += length, y += length) {
        const float mean = centred ? (float)(qm_sum_floats(x, length) * share) : 0;
        const float factor = (float)(1 / sqrt(qm_sum_squares(x, length, mean) * share + epsilon));
        scale_row(y, x, scale.values + row * scale.stride, mean, factor, length);
        if (bias.values)
            qm_add_scaled(y, bias.values + row * bias.stride, 1, length);
        if (means)
            means[row] = mean;
        if (factors)
            factors[row] = factor;
    }
    return QM_OK;
}

static qm_status layer_norm(const qm_call *call)
{
    return normalize_rows(call, true, qm_floats_out(call, MEAN),
                          qm_floats_out(call, INVERSE_DEVIATION));
}

static qm_status rms_norm(const qm_call *call)
{
    return normalize_rows(call, false, NULL, NULL);
}

static qm_dtype layer_norm_type(const qm_node *node, size_t output)
{
    if (output == Y)
        return qm_node_input(node, X)->tensor.dtype;
    return qm_attr_int(node, "stash_type", QM_FLOAT32) == QM_BFLOAT16 ? QM_BFLOAT16 : QM_FLOAT32;
}

static qm_dtype rms_norm_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, SCALE)->tensor.dtype;
}

/* The input's shape with 1 along the axes that are reduced. */
static qm_status statistics_shape(const qm_call *call, qm_shape *shape)
{
    const int rank = call->in[X]->shape.rank;
    qm_list list = {3, {0, 2, 3}};
    qm_axes axes = qm_first_axes(rank);
    if (qm_attr_find(call->node, "axes"))
        QM_TRY(qm_attr_list(call, "axes", &list));
    if (list.count > 0)
        QM_TRY(qm_resolve_axes(call, &list, rank, &axes));
    *shape = qm_reduced_shape(&call->in[X]->shape, &axes, true);
    return QM_OK;
}

static qm_status mean_variance_shape(const qm_call *call)
{
    qm_shape statistics;
    QM_TRY(qm_require_floats(call, 1));
    QM_TRY(statistics_shape(call, &statistics));
    return qm_shape_of_input(call);
}

static qm_status mean_variance_norm(const qm_call *call)
{
    qm_shape statistics;
    QM_TRY(statistics_shape(call, &statistics));
    const size_t count = qm_tensor_count(call->in[X]), groups = qm_shape_count(&statistics);
    const double share = (double)groups / (double)count;
    const double epsilon = qm_attr_float(call->node, "epsilon", 1e-9F);
    const float *x = call->in[X]->data;
    float *y = call->out[Y].data;
    size_t *group = QM_NEW(call->scratch, size_t, count);
    double *mean = QM_NEW(call->scratch, double, groups);
    double *variance = QM_NEW(call->scratch, double, groups);
    if (!group || !mean || !variance)
        return QM_NOMEM(call->err);

    for (size_t i = 0; i < count; i++) {
        group[i] = qm_broadcast_index(&statistics, &call->in[X]->shape, i);
        mean[group[i]] += x[i] * share;
    }
    for (size_t i = 0; i < count; i++) {
        y[i] = x[i] - (float)mean[group[i]];
        variance[group[i]] += (double)y[i] * y[i] * share;
    }
    for (size_t i = 0; i < count; i++)
        y[i] = (float)(y[i] / (sqrt(variance[group[i]]) + epsilon));
    return QM_OK;
}

const qm_op qm_layer_norm_ops[] = {
    QM_OP(LayerNormalization, 2, 3, rows_shape, layer_norm, .optional_outputs = 2,
          .in_float32 = true, .type = layer_norm_type, .rank = qm_rank_of_input),
    QM_OP(RMSNormalization, 2, 2, rows_shape, rms_norm, .in_float32 = true, .type = rms_norm_type,
          .rank = qm_rank_of_input),
    QM_OP(MeanVarianceNormalization, 1, 1, mean_variance_shape, mean_variance_norm,
          .in_float32 = true, .rank = qm_rank_of_input),
    {0},
};
