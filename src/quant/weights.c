#include "quant/weights.h"

#include <math.h>

#include "graph/edit.h"
#include "quant/balance.h"
#include "quant/bias_correction.h"
#include "quant/pairs.h"

/* Half of int32; the other half is left for the sum of products. */
static const double largest_bias_code = 0x1p30;

typedef struct {
    const qm_unit *unit;
    const qm_layer *layer;
    qm_graph *graph;
    const qm_site *input;
    double *bias; /* by channel */
    qm_shape bias_shape;
    qm_arena scratch;
} job;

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
static qm_value *add_parameters(qm_graph *graph, const char *stem, const char *suffix,
                                qm_dtype dtype, size_t count)
{
    return qm_graph_add_constant(graph, stem, suffix,
                                 &(qm_tensor){dtype, {count > 1, {(int64_t)count}}, NULL});
}

/* A channel's scale also sets the unit of its bias, which must fit in 32 bits. So a channel of tiny
 * or zero weights gets the scale that its bias needs. */
static qm_affine *choose_maps(job *j, size_t count)
{
    const qm_layer *layer = j->layer;
    qm_bounds *ranges = QM_NEW(&j->scratch, qm_bounds, count);
    qm_affine *maps = QM_NEW(&j->scratch, qm_affine, count);
    if (!ranges || !maps)
        return NULL;
    qm_range_fn *widen =
        qm_kernels_for(layer->run < QM_CACHE_LINE ? QM_ISA_SCALAR : qm_isa_best()).range;
    for (size_t start = 0; start < layer->count; start += layer->run)
        widen(layer->run, (const float *)layer->weight->tensor.data + start,
              &ranges[start / layer->run % count]);
    if (j->unit->config.weight.safe_pairs)
        qm_cover_pairs(layer, &j->unit->config.weight, ranges, count);

    for (size_t i = 0; i < count; i++) {
        float least = 0;
        for (size_t c = i; j->unit->config.bias.dtype == QM_INT32 && c < layer->channels;
             c += count)
            least = fmaxf(least,
                          (float)(fabs(j->bias[c]) / j->input->affine.scale / largest_bias_code));
        maps[i] = qm_affine_for_range(&j->unit->config.weight, ranges[i].min, ranges[i].max);
        if (maps[i].scale < least || (ranges[i].min == ranges[i].max && isnormal(least)))
            maps[i].scale = least;
    }
    return maps;
}

static void round_run(const float *exact, size_t count, qm_affine map, qm_format format,
                      uint8_t *codes, float *rounded)
{
    for (size_t i = 0; i < count; i++) {
        const int32_t code = qm_encode(exact[i], map, &format);
        codes[i] = (uint8_t)code;
        rounded[i] = qm_decode(code, map);
    }
}

static bool quantize_weight(job *j, const qm_channels *means)
{
    const qm_layer *layer = j->layer;
    const qm_format *format = &j->unit->config.weight;
    const char *name = layer->weight->name;
    const size_t count = format->per_channel ? (size_t)layer->shape.dims[layer->axis] : 1;
    const qm_affine *maps = choose_maps(j, count);
    float *rounded = QM_NEW(&j->scratch, float, layer->count);
    qm_value *codes = qm_graph_add_constant(j->graph, name, "_quantized",
                                            &(qm_tensor){format->dtype, layer->shape, NULL});
    qm_value *scale = add_parameters(j->graph, name, "_scale", QM_FLOAT32, count);
    qm_value *zero_point = add_parameters(j->graph, name, "_zero_point", format->dtype, count);
    if (!maps || !rounded || !codes || !scale || !zero_point)
        return false;
    for (size_t i = 0; i < count; i++) {
        ((float *)scale->tensor.data)[i] = maps[i].scale;
        qm_store_int(format->dtype, zero_point->tensor.data, i, maps[i].zero_point);
    }
    /* Without means, no refinement is wanted. */
    const size_t taps = means->count > 0 && qm_node_is(layer->node, "Conv")
                            ? qm_shape_span(&layer->shape, 2, layer->shape.rank)
                            : 1;
    const float *exact = layer->weight->tensor.data;
    uint8_t *bytes = codes->tensor.data;
    for (size_t at = 0, i = 0; at < layer->count; at += layer->run, i = i + 1 < count ? i + 1 : 0) {
        round_run(exact + at, layer->run, maps[i], *format, bytes + at, rounded + at);
        for (size_t k = at; taps > 1 && k < at + layer->run; k += taps)
            qm_balance_kernel(exact + k, taps, maps[i], format, bytes + k, rounded + k);
    }
    qm_correct_bias(layer, means, rounded, j->bias);
    qm_node_set_input(layer->node, 1,
                      qm_add_decoder(layer->node, name, codes, scale, zero_point, layer->axis));
    return true;
}

static qm_value *add_bias(const job *j, const char *stem, const char *suffix, qm_dtype dtype)
{
    return qm_graph_add_constant(j->graph, stem, suffix, &(qm_tensor){dtype, j->bias_shape, NULL});
}

/* Runtimes use the codes and assume their scale, so it must be exactly input * weight. NULL where
 * learned scales, which must not change, do not let the bias fit. */
static qm_value *add_integer_bias(const job *j, const char *stem)
{
    const qm_layer *layer = j->layer;
    const qm_node *decoder = qm_node_input(layer->node, 1)->producer;
    const qm_tensor *weight_scale = decoder ? qm_value_constant(qm_node_input(decoder, 1)) : NULL;
    const size_t scales = weight_scale ? qm_tensor_count(weight_scale) : 0;
    if (scales == 0 || layer->channels % scales != 0)
        return NULL;
    const size_t count = scales > 1 ? layer->channels : 1;
    qm_value *codes = add_bias(j, stem, "_quantized", QM_INT32);
    qm_value *scale = add_parameters(j->graph, stem, "_scale", QM_FLOAT32, count);
    for (size_t c = 0; codes && scale && c < layer->channels; c++) {
        const float step =
            j->input->affine.scale * (float)qm_tensor_double(weight_scale, c % scales);
        const double code = nearbyint(j->bias[c] / step);
        if (!(fabs(code) <= INT32_MAX))
            return NULL;
        ((float *)scale->tensor.data)[c % count] = step;
        ((int32_t *)codes->tensor.data)[c] = (int32_t)code;
    }
    return qm_add_decoder(layer->node, stem, codes, scale, NULL, j->bias_shape.rank - 1);
}

/* The operand that holds the layer's bias. That of a MatMul belongs to an Add in its unit. */
static qm_use *find_bias(const qm_unit *unit)
{
    qm_node *root = unit->root;
    if (unit->layer.bias || !qm_node_is(root, "MatMul") || root == unit->last)
        return unit->layer.bias ? &root->operands[2] : NULL;
    qm_node *add = qm_value_sole_reader(root->outputs[0]);
    if (!qm_node_is(add, "Add"))
        return NULL;
    qm_use *use = &add->operands[qm_node_input(add, 0) == root->outputs[0]];
    const qm_tensor *bias = qm_value_constant(use->value);
    const size_t channels = unit->layer.channels;
    return bias && bias->shape.rank > 0 && qm_tensor_count(bias) == channels &&
                   bias->shape.dims[bias->shape.rank - 1] == (int64_t)channels
               ? use
               : NULL;
}

static bool quantize_layer(job *j, const qm_channels *means)
{
    const qm_layer *layer = j->layer;
    const qm_use *use = find_bias(j->unit);
    const qm_tensor *bias = use ? qm_value_constant(use->value) : NULL;
    j->bias = QM_NEW(&j->scratch, double, layer->channels);
    if (!j->bias)
        return false;
    /* An Add's leading ones may give its result more axes. */
    j->bias_shape =
        bias && use->node != layer->node ? bias->shape : (qm_shape){1, {(int64_t)layer->channels}};
    for (size_t c = 0; bias && c < layer->channels; c++)
        j->bias[c] = qm_tensor_double(bias, c % qm_tensor_count(bias));
    if (qm_value_constant(layer->weight) && !quantize_weight(j, means))
        return false;

    /* A layer without a bias gains one for the correction, if it has an input for that. */
    if (!bias && (use || means->count == 0 || qm_node_is(layer->node, "MatMul")))
        return true;
    const char *stem =
        use ? use->value->name : qm_arena_printf(&j->scratch, "%s_bias", layer->weight->name);
    qm_node *holder = use ? use->node : layer->node;
    if (!stem)
        return false;
    qm_value *value = j->unit->config.bias.dtype == QM_INT32 ? add_integer_bias(j, stem) : NULL;
    if (!value && (value = add_bias(j, stem, "_adjusted", QM_FLOAT32)))
        qm_convert(QM_FLOAT32, value->tensor.data, QM_FLOAT64, j->bias, layer->channels);
    qm_node_set_input(holder, use ? qm_use_index(use) : 2, value);
    return true;
}

void qm_quantize_layer(const qm_unit *unit, const qm_sites *sites)
{
    const qm_value *input = qm_node_input(unit->root, 0);
    job j = {unit, &unit->layer, unit->root->graph,
             .input = qm_site_of(sites, input, &unit->config.input)};
    if (!quantize_layer(&j, &sites->statistics[input->id].means))
        j.graph->module->out_of_memory = true;
    qm_arena_free(&j.scratch);
}
