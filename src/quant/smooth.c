#include "quant/smooth.h"

#include "graph/edit.h"
#include "quant/bias_correction.h"
#include "quant/smooth_factors.h"

/* Calibration follows, so a peak that these miss never means clipping. */
enum { MOST_SAMPLES = 32 };
/* How many times less noise is worth an edit: of a normalization's weights, or a Mul at run time.
 */
static const double least_free_gain = 1.1, least_paid_gain = 2;

/* Weights that two layers share would be stored twice if they got different factors. */
static bool has_own_weights(const qm_layer *layer)
{
    QM_EACH_USE (use, layer->weight)
        if (use->node != layer->node && use->node->definition->weight_axis)
            return false;
    return true;
}

/* The unit, if this use is the input of a quantized matrix product with a scale for each output. */
static qm_unit *product_reading(const qm_dispatch *dispatch, const qm_use *use, qm_channels *input)
{
    qm_unit *unit = qm_decision_of(dispatch, use->node)->unit;
    return unit && unit->root == use->node && qm_use_index(use) == 0 && unit->has_weights &&
                   unit->config.weight.per_channel &&
                   !qm_dtype_is_float(unit->config.input.dtype) &&
                   qm_means_for(&unit->layer, input) && input->on_last_axis &&
                   has_own_weights(&unit->layer)
               ? unit
               : NULL;
}

static bool is_vector(const qm_value *value, size_t length)
{
    const qm_tensor *tensor = qm_value_constant(value);
    return tensor && tensor->dtype == QM_FLOAT32 &&
           qm_shape_equal(&tensor->shape, &(qm_shape){1, {(int64_t)length}});
}

static size_t data_readers(const qm_value *value)
{
    size_t count = 0;
    QM_EACH_USE (use, value)
        count += use->node->definition->flow != QM_FLOW_MEASURES;
    return count;
}

/* The normalization whose result becomes this value and nothing else, if it can take the factors.
 */
static qm_node *find_norm(const qm_value *value, size_t channels)
{
    qm_node *source = value->producer;
    if (!source || source->outputs[0] != value || value->is_output)
        return NULL;
    const qm_value *input = qm_node_input(source, 0), *shift = qm_node_input(source, 2);
    if (source->definition->flow == QM_FLOW_VIEW)
        return data_readers(input) == 1 ? find_norm(input, channels) : NULL;
    return (qm_node_is(source, "LayerNormalization") || qm_node_is(source, "RMSNormalization")) &&
                   is_vector(qm_node_input(source, 1), channels) &&
                   (!shift || is_vector(shift, channels))
               ? source
               : NULL;
}

static void fold_into_norm(qm_node *norm, qm_value *value, const float *factors, size_t channels)
{
    for (size_t input = 1; qm_node_input(norm, input); input++) {
        float *numbers = qm_node_edit_constant(norm, input);
        for (size_t c = 0; numbers && c < channels; c++)
            numbers[c] /= factors[c];
    }
    for (qm_node *node = NULL; node != norm; value = qm_node_input(node, 0)) {
        node = value->producer;
        qm_value_rename(value, QM_SMOOTHED_SUFFIX);
    }
}

static qm_status add_multiplication(qm_dispatch *dispatch, qm_value **value, const float *factors,
                                    size_t channels, qm_error *err)
{
    qm_graph *graph = dispatch->graph;
    qm_value *input = *value;
    const qm_tensor vector = {QM_FLOAT32, {1, {(int64_t)channels}}, NULL};
    qm_value *gains = qm_graph_add_constant(graph, input->name, "_gains", &vector);
    for (size_t c = 0; gains && c < channels; c++)
        ((float *)gains->tensor.data)[c] = 1 / factors[c];
    *value = qm_graph_add_value(graph, input->name, QM_SMOOTHED_SUFFIX);
    qm_node *node =
        qm_graph_add_node(graph, input->producer->next, "Mul", QM_INPUTS(input, gains), *value);
    return qm_dispatch_adopt(dispatch, node, "it damps the largest channels of a product's input",
                             err);
}

static void scale_weights(qm_unit *unit, const float *factors)
{
    const qm_layer *layer = &unit->layer;
    float *weights = qm_node_edit_constant(unit->root, 1);
    for (int64_t row = 0; weights && row < layer->shape.dims[0]; row++)
        for (int64_t column = 0; column < layer->shape.dims[1]; column++)
            *weights++ *= factors[layer->axis ? row : column];
    qm_layer_of(unit->root, &unit->layer);
}

static qm_status smooth_value(qm_dispatch *dispatch, qm_value *value, const qm_channels *seen,
                              qm_error *err)
{
    qm_layer *layers = QM_NEW(&dispatch->arena, qm_layer, value->use_count);
    float *factors = QM_NEW(&dispatch->arena, float, seen->channels);
    if (!layers || !factors)
        return QM_NOMEM(err);
    size_t count = 0;
    QM_EACH_USE (use, value) {
        qm_channels input;
        const qm_unit *unit = product_reading(dispatch, use, &input);
        if (unit && input.channels == seen->channels)
            layers[count++] = unit->layer;
    }
    double gain;
    QM_TRY(qm_smoothing_factors(seen, layers, count, factors, &gain, err));
    qm_node *norm = count == data_readers(value) ? find_norm(value, seen->channels) : NULL;
    if (gain < (norm ? least_free_gain : least_paid_gain))
        return QM_OK;
    if (norm)
        fold_into_norm(norm, value, factors, seen->channels);
    else
        QM_TRY(add_multiplication(dispatch, &value, factors, seen->channels, err));
    for (size_t i = 0; i < count; i++) {
        qm_node_set_input(layers[i].node, 0, value);
        scale_weights(qm_decision_of(dispatch, layers[i].node)->unit, factors);
    }
    return qm_module_status(dispatch->graph->module, err);
}

/* Sets up the statistics of a value, if it is made in float and a product reads it. */
static qm_status prepare(qm_dispatch *dispatch, const qm_value *value, qm_channels *seen,
                         qm_error *err)
{
    if (!value->producer || qm_decision_of(dispatch, value->producer)->kind != QM_FLOAT)
        return QM_OK;
    QM_EACH_USE (use, value) {
        if (!product_reading(dispatch, use, seen))
            continue;
        seen->peaks = QM_NEW(&dispatch->arena, float, seen->channels);
        seen->squares = QM_NEW(&dispatch->arena, double, seen->channels);
        return seen->peaks && seen->squares ? QM_OK : QM_NOMEM(err);
    }
    return QM_OK;
}

qm_status qm_smooth(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    const size_t count = graph->value_ids;
    qm_channels *seen = QM_NEW(&dispatch->arena, qm_channels, count);
    bool *watched = QM_NEW(&dispatch->arena, bool, count);
    if (!seen || !watched)
        return QM_NOMEM(err);
    for (const qm_value *value = graph->values; value; value = value->next) {
        QM_TRY(prepare(dispatch, value, &seen[value->id], err));
        watched[value->id] = seen[value->id].peaks != NULL;
    }
    if (!memchr(watched, true, count) || !calibration->data)
        return QM_OK;
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, qm_channels_see, seen},
                            calibration, "smoothing", MOST_SAMPLES, err));
    for (qm_value *value = graph->values; value; value = value->next)
        if (value->id < count && seen[value->id].count > 0)
            QM_TRY(smooth_value(dispatch, value, &seen[value->id], err));
    return QM_OK;
}
