#include "passes/scale_codes.h"

#include <math.h>
#include <stdlib.h>

#include "graph/edit.h"

/* Half of int32, with room to spare for rounding; the rest is for the sum of products. */
static const double largest_bias_code = 0x1p29;
/* Its product with an input's scale is still a normal float. */
static const double smallest_scale = 0x1p-60;

/* A code becomes new_zero + (code - zero) * gain. */
typedef struct {
    int32_t zero, new_zero;
    double gain, scale;
} change;

bool qm_can_scale_codes(const qm_layer *layer)
{
    const qm_node *decoder = layer->weight->producer;
    if (!decoder || !qm_value_sole_reader(layer->weight) || layer->groups_share_scales)
        return false;
    return qm_is_byte_code(qm_stored_tensor(layer->weight)->dtype) &&
           qm_converts_by_channel(decoder, layer->axis, layer->channels);
}

static int32_t zero_point_of(const qm_layer *layer, size_t channel)
{
    return (int32_t)qm_of_channel(qm_node_input(layer->weight->producer, 2), channel);
}

static qm_format format_of(const qm_layer *layer)
{
    return qm_format_of(qm_stored_tensor(layer->weight)->dtype);
}

bool qm_can_negate_codes(const qm_layer *layer, size_t channel)
{
    const qm_format format = format_of(layer);
    return abs(format.min + format.max - 2 * zero_point_of(layer, channel)) == 1;
}

/* Infinite if the input does not come as codes. */
static double input_scale_of(const qm_layer *layer)
{
    const qm_node *source = qm_node_input(layer->node, 0)->producer;
    while (source && qm_moves_elements(source))
        source = qm_node_input(source, 0)->producer;
    qm_affine input;
    return qm_node_is(source, "DequantizeLinear") && qm_tensor_affine(source, &input) ? input.scale
                                                                                      : INFINITY;
}

static change plan_change(const qm_layer *layer, size_t channel, double factor, double least)
{
    const int32_t zero = zero_point_of(layer, channel);
    const double old = qm_of_channel(qm_node_input(layer->weight->producer, 1), channel);
    const double scale = fmax(factor == 0 ? old : old * fabs(factor), least);
    return (change){zero, zero, old * factor / scale, scale};
}

static int64_t changed(const change *c, int64_t code)
{
    return c->new_zero + (int64_t)nearbyint((double)(code - c->zero) * c->gain);
}

/* A code such as -128 has no opposite. Then the whole channel, and its zero point, move by one. */
static void make_room(const qm_layer *layer, change *changes)
{
    const qm_tensor *codes = qm_stored_tensor(layer->weight);
    const qm_format format = format_of(layer);
    for (size_t i = 0; i < layer->count; i++) {
        change *c = &changes[qm_layer_channel(layer, i)];
        const int64_t code = changed(c, qm_tensor_int(codes, i));
        if (code < format.min || code > format.max)
            c->new_zero = format.min + format.max - c->zero;
    }
}

static qm_value *add_by_channel(const qm_layer *layer, const char *suffix, qm_dtype dtype)
{
    const qm_tensor zeros = {dtype, {1, {(int64_t)layer->channels}}, NULL};
    return qm_graph_add_constant(layer->node->graph, layer->weight->name, suffix, &zeros);
}

void qm_scale_codes(const qm_layer *layer, const double *factors, const float *bias)
{
    qm_node *decoder = layer->weight->producer;
    const qm_dtype dtype = format_of(layer).dtype;
    change *changes = qm_module_alloc(decoder->graph->module, layer->channels, sizeof *changes);
    qm_value *scale = add_by_channel(layer, "_scale", QM_FLOAT32);
    qm_value *zero_point = add_by_channel(layer, "_zero_point", dtype);
    void *codes = qm_node_edit_constant(decoder, 0);
    if (!changes || !scale || !zero_point || !codes)
        return;
    const double bias_room = input_scale_of(layer) * largest_bias_code;
    for (size_t c = 0; c < layer->channels; c++)
        changes[c] =
            plan_change(layer, c, factors[c], fmax(smallest_scale, fabsf(bias[c]) / bias_room));
    make_room(layer, changes);
    for (size_t i = 0; i < layer->count; i++)
        qm_store_int(dtype, codes, i,
                     changed(&changes[qm_layer_channel(layer, i)], qm_load_int(dtype, codes, i)));
    for (size_t c = 0; c < layer->channels; c++) {
        qm_store_int(dtype, zero_point->tensor.data, c, changes[c].new_zero);
        qm_store_double(QM_FLOAT32, scale->tensor.data, c, changes[c].scale);
    }
    qm_node_set_input(decoder, 1, scale);
    qm_node_set_input(decoder, 2, zero_point);
    qm_attr_set_int(decoder, "axis", layer->axis);
}
