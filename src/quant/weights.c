#include "quant/weights.h"

#include <math.h>

#include "graph/edit.h"

/* Half of int32; the other half is left for the sum of products. */
static const double largest_bias_code = 0x1p30;

qm_value *qm_add_decoder(qm_node *before, const char *stem, qm_value *codes, qm_value *scale,
                         qm_value *zero_point, int axis)
{
    qm_graph *graph = before->graph;
    qm_value *decoded = qm_graph_add_value(graph, stem, "_dequantized");
    qm_node *decoder = qm_graph_add_node(graph, before, "DequantizeLinear",
                                         QM_INPUTS(codes, scale, zero_point), decoded);
    if (scale && scale->tensor.shape.rank > 0)
        qm_attr_set_int(decoder, "axis", axis);
    return decoded;
}

/* A scalar for a count of 1, since runtimes take a vector to mean one value for each channel. */
static qm_value *add_parameters(const qm_value *of, const char *suffix, qm_dtype dtype,
                                size_t count)
{
    const qm_tensor zeros = {dtype, {count > 1, {(int64_t)count}}, NULL};
    return qm_graph_add_constant(of->graph, of->name, suffix, &zeros);
}

static double bias_of(const qm_layer *layer, size_t channel)
{
    const qm_tensor *bias = qm_value_constant(layer->bias);
    return bias ? qm_tensor_double(bias, channel % qm_tensor_count(bias)) : 0;
}

static void find_ranges(const qm_layer *layer, qm_bounds *ranges, size_t count)
{
    const qm_kernels kernels = qm_kernels_for(layer->run < 16 ? QM_ISA_SCALAR : qm_isa_best());
    const float *weights = layer->weight->tensor.data;
    for (size_t start = 0; start < layer->count; start += layer->run)
        kernels.range(layer->run, weights + start, &ranges[start / layer->run % count]);
}

/* A channel's scale also sets the unit of its bias, which must fit in 32 bits. So a channel of tiny
 * or zero weights gets the scale that its bias needs. */
static void choose_maps(const qm_unit *unit, const qm_site *input, const qm_bounds *ranges,
                        qm_affine *maps, size_t count)
{
    const qm_layer *layer = &unit->layer;
    for (size_t i = 0; i < count; i++) {
        float least = 0;
        for (size_t c = i; unit->config.bias.dtype == QM_INT32 && c < layer->channels; c += count)
            least = fmaxf(
                least, (float)(fabs(bias_of(layer, c)) / input->affine.scale / largest_bias_code));
        maps[i] = qm_affine_for_range(&unit->config.weight, ranges[i].min, ranges[i].max);
        if (maps[i].scale < least || (ranges[i].min == ranges[i].max && isnormal(least)))
            maps[i].scale = least;
    }
}

static void quantize_weight(const qm_unit *unit, const qm_site *input)
{
    const qm_layer *layer = &unit->layer;
    const qm_format *format = &unit->config.weight;
    const qm_value *weight = layer->weight;
    qm_graph *graph = weight->graph;
    const size_t count = format->per_channel ? (size_t)layer->shape.dims[layer->axis] : 1;
    qm_bounds *ranges = qm_module_alloc(graph->module, count, sizeof *ranges);
    qm_affine *maps = qm_module_alloc(graph->module, count, sizeof *maps);
    qm_value *codes = qm_graph_add_constant(graph, weight->name, "_quantized",
                                            &(qm_tensor){format->dtype, layer->shape, NULL});
    qm_value *scale = add_parameters(weight, "_scale", QM_FLOAT32, count);
    qm_value *zero_point = add_parameters(weight, "_zero_point", format->dtype, count);
    if (!ranges || !maps || !codes || !scale || !zero_point)
        return;
    find_ranges(layer, ranges, count);
    choose_maps(unit, input, ranges, maps, count);
    for (size_t i = 0; i < count; i++) {
        ((float *)scale->tensor.data)[i] = maps[i].scale;
        qm_store_int(format->dtype, zero_point->tensor.data, i, maps[i].zero_point);
    }
    const float *numbers = weight->tensor.data;
    uint8_t *bytes = codes->tensor.data;
    for (size_t start = 0; start < layer->count; start += layer->run) {
        const qm_affine map = maps[start / layer->run % count];
        for (size_t i = start; i < start + layer->run; i++)
            bytes[i] = (uint8_t)qm_encode(numbers[i], map, format);
    }
    qm_node_set_input(
        unit->root, 1,
        qm_add_decoder(unit->root, weight->name, codes, scale, zero_point, layer->axis));
}

/* Runtimes use the codes and assume this scale, so it must be exactly input * weight. */
static void quantize_bias(const qm_unit *unit, const qm_site *input)
{
    const qm_layer *layer = &unit->layer;
    const qm_node *decoder = qm_node_input(unit->root, 1)->producer;
    const qm_tensor *weight_scale = decoder ? qm_value_constant(qm_node_input(decoder, 1)) : NULL;
    if (!weight_scale || layer->channels % QM_MAX(qm_tensor_count(weight_scale), 1) != 0 ||
        qm_tensor_count(weight_scale) == 0)
        return;
    const size_t scales = qm_tensor_count(weight_scale), count = scales > 1 ? layer->channels : 1;
    const qm_tensor zeros = {QM_INT32, {1, {(int64_t)layer->channels}}, NULL};
    qm_value *codes =
        qm_graph_add_constant(layer->bias->graph, layer->bias->name, "_quantized", &zeros);
    qm_value *scale = add_parameters(layer->bias, "_scale", QM_FLOAT32, count);
    if (!codes || !scale)
        return;
    for (size_t c = 0; c < layer->channels; c++) {
        const float step = input->affine.scale * (float)qm_tensor_double(weight_scale, c % scales);
        const double code = nearbyint(bias_of(layer, c) / step);
        if (!(fabs(code) <= INT32_MAX))
            return; /* only with learned scales, which must not change: the bias stays float */
        ((float *)scale->tensor.data)[c % count] = step;
        ((int32_t *)codes->tensor.data)[c] = (int32_t)code;
    }
    qm_node_set_input(unit->root, 2,
                      qm_add_decoder(unit->root, layer->bias->name, codes, scale, NULL, 0));
}

void qm_quantize_layer(const qm_unit *unit, const qm_site *input)
{
    if (qm_value_constant(unit->layer.weight))
        quantize_weight(unit, input);
    if (qm_value_constant(unit->layer.bias) && unit->config.bias.dtype == QM_INT32)
        quantize_bias(unit, input);
}
