#include "quant/bias_correction.h"

#include "ops/window.h"

bool qm_means_for(const qm_layer *layer, qm_channels *means)
{
    const qm_node *node = layer->node;
    const int64_t groups = qm_attr_int(node, "group", 1);
    const bool is_conv = qm_node_is(node, "Conv");
    if (!qm_value_constant(layer->weight) || qm_attr_int(node, "transA", 0) || groups < 1 ||
        layer->channels % (size_t)groups != 0 || qm_node_is(node, "ConvTranspose"))
        return false;
    *means = (qm_channels){.channels = is_conv ? (size_t)(layer->shape.dims[1] * groups)
                                               : layer->count / layer->channels,
                           .on_last_axis = !is_conv};
    return true;
}

/* How many of the output positions, a stride apart from 0, lie before `end`. */
static int64_t positions_before(const qm_window_axis *axis, int64_t end)
{
    return QM_MIN((QM_MAX(end, 0) + axis->stride - 1) / axis->stride, axis->out);
}

/* The share of output positions at which a tap reads the input and not its padding. */
static double coverage(const qm_window *window, size_t tap)
{
    double share = 1;
    for (int a = QM_WIDTH; a >= 0; a--) {
        const qm_window_axis *axis = &window->axes[a];
        const int64_t offset = (int64_t)tap % axis->kernel * axis->dilation - axis->pad_before;
        const int64_t inside =
            positions_before(axis, axis->in - offset) - positions_before(axis, -offset);
        share *= (double)inside / (double)QM_MAX(axis->out, 1);
        tap /= (size_t)axis->kernel;
    }
    return share;
}

static void correct_conv(const qm_layer *layer, const qm_channels *means, const float *rounded,
                         double *bias)
{
    const qm_tensor input = {QM_FLOAT32, means->shape, NULL}, *inputs[] = {&input};
    qm_window window;
    if (qm_window_of(&(qm_call){.node = layer->node, .in = inputs}, &layer->weight->tensor,
                     &window) != QM_OK)
        return;
    const float *exact = layer->weight->tensor.data;
    const size_t planes = (size_t)layer->shape.dims[1],
                 per_group = layer->channels / (means->channels / planes);
    for (size_t tap = 0; tap < window.taps; tap++) {
        const double weight = coverage(&window, tap) / (double)means->count;
        for (size_t filter = 0, i = tap; filter < layer->channels; filter++) {
            const double *sums = means->sums + filter / per_group * planes;
            double shift = 0;
            for (size_t c = 0; c < planes; c++, i += window.taps)
                shift += (rounded[i] - exact[i]) * sums[c];
            bias[filter] -= weight * shift;
        }
    }
}

static void correct_matrix(const qm_layer *layer, const qm_channels *means, const float *rounded,
                           double *bias)
{
    const float *exact = layer->weight->tensor.data;
    const size_t columns = (size_t)layer->shape.dims[1];
    const double weight = 1 / (double)means->count;
    for (size_t row = 0, i = 0; row < (size_t)layer->shape.dims[0]; row++)
        for (size_t column = 0; column < columns; column++, i++)
            bias[layer->axis ? column : row] -=
                (rounded[i] - exact[i]) * means->sums[layer->axis ? row : column] * weight;
}

void qm_correct_bias(const qm_layer *layer, const qm_channels *means, const float *rounded,
                     double *bias)
{
    qm_channels wanted;
    if (means->count == 0 || !qm_means_for(layer, &wanted) || wanted.channels != means->channels ||
        wanted.on_last_axis != means->on_last_axis)
        return;
    (qm_node_is(layer->node, "Conv") ? correct_conv : correct_matrix)(layer, means, rounded, bias);
}
