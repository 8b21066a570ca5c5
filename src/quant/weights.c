#include "quant/weights.h"

#include <math.h>

#include "graph/edit.h"
#include "quant/conversions.h"
#include "quant/round_weights.h"
#include "quant/units.h"

typedef struct {
    const qm_unit *unit;
    const qm_layer *layer;
    qm_graph *graph;
    qm_affine input;
    qm_reconstruction *reconstruction;
    double *bias; /* by channel */
    qm_shape bias_shape;
    qm_arena scratch;
} job;

/* A scalar for a count of 1, since runtimes take a vector to mean one value for each channel. */
static qm_value *add_parameters(qm_graph *graph, const char *stem, const char *suffix,
                                qm_dtype dtype, size_t count)
{
    return qm_graph_add_constant(graph, stem, suffix,
                                 &(qm_tensor){dtype, {count > 1, {(int64_t)count}}, NULL});
}

static size_t map_count(const qm_unit *unit)
{
    return unit->config.weight.per_channel ? (size_t)unit->layer.shape.dims[unit->layer.axis] : 1;
}

static qm_status quantize_weight(job *j, const qm_channels *means, bool has_bias, qm_error *err)
{
    const qm_layer *layer = j->layer;
    const qm_format *format = &j->unit->config.weight;
    const char *name = layer->weight->name;
    const size_t count = map_count(j->unit);
    qm_value *codes = qm_graph_add_constant(j->graph, name, "_quantized",
                                            &(qm_tensor){format->dtype, layer->shape, NULL});
    qm_value *scale = add_parameters(j->graph, name, "_scale", QM_FLOAT32, count);
    qm_value *zero_point = add_parameters(j->graph, name, "_zero_point", format->dtype, count);
    float *rounded = QM_NEW(&j->scratch, float, layer->count);
    if (!codes || !scale || !zero_point || !rounded)
        return QM_NOMEM(err);
    const qm_rounding_job rounding = {j->unit,
                                      j->input,
                                      means,
                                      j->bias,
                                      codes->tensor,
                                      scale->tensor,
                                      zero_point->tensor,
                                      .rounded = rounded};
    QM_TRY(j->reconstruction ? qm_reconstruct(j->reconstruction, &rounding, has_bias, err)
                             : qm_round_weights(&rounding, err));
    qm_node_set_input(layer->node, 1,
                      qm_add_decoder(layer->node, name, codes, qm_has_scale(format) ? scale : NULL,
                                     zero_point, layer->axis));
    return qm_module_status(j->graph->module, err);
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
        const float step = j->input.scale * (float)qm_tensor_double(weight_scale, c % scales);
        const double code = qm_round_significant(j->bias[c] / step, &j->unit->config.bias);
        if (!(fabs(code) <= INT32_MAX))
            return NULL;
        ((float *)scale->tensor.data)[c % count] = step;
        ((int32_t *)codes->tensor.data)[c] = (int32_t)code;
    }
    return qm_add_decoder(layer->node, stem, codes, scale, NULL, j->bias_shape.rank - 1);
}

static qm_value *add_float_bias(const job *j, const char *stem)
{
    const qm_dtype asked = j->unit->config.bias.dtype,
                   dtype = asked == QM_INT32 ? QM_FLOAT32 : asked;
    const double largest = qm_dtype_largest(dtype);
    qm_value *value = add_bias(j, stem, "_adjusted", dtype);
    for (size_t c = 0; value && c < j->layer->channels; c++)
        qm_store_double(dtype, value->tensor.data, c, fmin(fmax(j->bias[c], -largest), largest));
    return dtype == QM_FLOAT32 ? value : qm_add_decoder(j->layer->node, stem, value, NULL, NULL, 0);
}

qm_use *qm_find_bias(const qm_unit *unit)
{
    qm_node *root = unit->root;
    if (unit->layer.bias || !qm_node_is(root, "MatMul") || root == unit->last)
        return unit->layer.bias ? &root->operands[2] : NULL;
    qm_node *add = qm_value_sole_reader(root->outputs[0]);
    if (!qm_node_is(add, "Add"))
        return NULL;
    qm_use *use = &add->operands[qm_node_input(add, 0) == root->outputs[0]];
    const qm_tensor *bias = qm_stored_tensor(use->value);
    const size_t channels = unit->layer.channels;
    return bias && bias->shape.rank > 0 && qm_tensor_count(bias) == channels &&
                   bias->shape.dims[bias->shape.rank - 1] == (int64_t)channels
               ? use
               : NULL;
}

static qm_status quantize_layer(job *j, const qm_channels *means, qm_error *err)
{
    const qm_layer *layer = j->layer;
    const qm_use *use = qm_find_bias(j->unit);
    const qm_tensor *bias = use ? qm_value_constant(use->value) : NULL;
    j->bias = QM_NEW(&j->scratch, double, layer->channels);
    if (!j->bias)
        return QM_NOMEM(err);
    /* An Add's leading ones may give its result more axes. */
    j->bias_shape =
        bias && use->node != layer->node ? bias->shape : (qm_shape){1, {(int64_t)layer->channels}};
    for (size_t c = 0; bias && c < layer->channels; c++)
        j->bias[c] = qm_tensor_double(bias, c % qm_tensor_count(bias));
    /* A layer without a bias gains one for the correction, if it has an input for that. */
    const bool has_bias = bias || (!use && means->count > 0 && !qm_node_is(layer->node, "MatMul"));
    if (qm_value_constant(layer->weight))
        QM_TRY(quantize_weight(j, means, has_bias, err));
    if (!has_bias)
        return QM_OK;
    const char *stem =
        use ? use->value->name : qm_arena_printf(&j->scratch, "%s_bias", layer->weight->name);
    if (!stem)
        return QM_NOMEM(err);
    qm_value *value = j->unit->config.bias.dtype == QM_INT32 ? add_integer_bias(j, stem) : NULL;
    qm_node_set_input(use ? use->node : layer->node, use ? qm_use_index(use) : 2,
                      value ? value : add_float_bias(j, stem));
    return QM_OK;
}

qm_layer_facts qm_facts_of_layer(const qm_unit *unit, const qm_sites *sites)
{
    const qm_use *input = qm_layer_input(unit);
    const qm_site *site = input ? qm_site_of(sites, input->value, &unit->config.input) : NULL;
    return (qm_layer_facts){site ? site->affine : (qm_affine){1, 0},
                            &sites->statistics[qm_node_input(unit->root, 0)->id].means};
}

qm_status qm_quantize_layer(const qm_unit *unit, qm_layer_facts facts,
                            qm_reconstruction *reconstruction, qm_error *err)
{
    job j = {unit, &unit->layer, unit->root->graph, facts.input, .reconstruction = reconstruction};
    const qm_status status = quantize_layer(&j, facts.means, err);
    qm_arena_free(&j.scratch);
    return status;
}

static qm_tensor scratch_tensor(qm_arena *arena, qm_dtype dtype, size_t count)
{
    return (qm_tensor){
        dtype, {1, {(int64_t)count}}, qm_arena_alloc(arena, count, qm_dtype_size(dtype))};
}

qm_status qm_preview_layer(const qm_unit *unit, qm_layer_facts facts, float *weights, float *bias,
                           qm_error *err)
{
    const qm_layer *layer = &unit->layer;
    const qm_dtype dtype = unit->config.weight.dtype;
    qm_arena arena = {0};
    const qm_rounding_job rounding = {unit,
                                      facts.input,
                                      facts.means,
                                      QM_NEW(&arena, double, layer->channels),
                                      scratch_tensor(&arena, dtype, layer->count),
                                      scratch_tensor(&arena, QM_FLOAT32, map_count(unit)),
                                      scratch_tensor(&arena, dtype, map_count(unit)),
                                      .rounded = weights};
    qm_status status =
        rounding.bias && rounding.codes.data && rounding.scales.data && rounding.zero_points.data
            ? QM_OK
            : QM_NOMEM(err);
    if (status == QM_OK && bias)
        qm_convert(QM_FLOAT64, rounding.bias, QM_FLOAT32, bias, layer->channels);
    if (status == QM_OK)
        status = qm_round_weights(&rounding, err);
    if (status == QM_OK && bias)
        qm_convert(QM_FLOAT32, bias, QM_FLOAT64, rounding.bias, layer->channels);
    qm_arena_free(&arena);
    return status;
}
