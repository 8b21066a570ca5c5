#include "ops/layer.h"

#include <math.h>

bool qm_layer_of(qm_node *node, qm_layer *layer)
{
    const qm_tensor *stored = qm_stored_tensor(qm_node_input(node, 1));
    if (!node->definition->weight_axis || !stored || stored->shape.rank < 2 ||
        qm_tensor_count(stored) == 0)
        return false;
    const qm_shape *shape = &stored->shape;
    const int axis = node->definition->weight_axis(node);
    const int64_t groups = qm_node_is(node, "ConvTranspose") ? qm_attr_int(node, "group", 1) : 1;
    if (axis < 0 || axis >= shape->rank || groups < 1 || shape->dims[0] % groups != 0)
        return false;
    *layer = (qm_layer){.node = node,
                        .weight = qm_node_input(node, 1),
                        .bias = qm_node_input(node, 2),
                        .shape = *shape,
                        .axis = axis,
                        .channels = (size_t)(shape->dims[axis] * groups),
                        .count = qm_shape_count(shape),
                        .run = qm_shape_span(shape, axis + 1, shape->rank),
                        .groups_share_scales = groups > 1};
    return true;
}

size_t qm_layer_channel(const qm_layer *layer, size_t index)
{
    const size_t per_group = (size_t)layer->shape.dims[layer->axis];
    const size_t in_group = index / layer->run % per_group;
    if (!layer->groups_share_scales)
        return in_group;
    return index / (layer->count / (layer->channels / per_group)) * per_group + in_group;
}

bool qm_layer_has_channel_bias(const qm_layer *layer)
{
    const qm_tensor *bias = qm_stored_tensor(layer->bias);
    if (!bias || bias->shape.rank > 2)
        return false;
    const size_t count = qm_tensor_count(bias);
    return count == 1 ||
           (count == layer->channels && bias->shape.dims[bias->shape.rank - 1] == (int64_t)count);
}

bool qm_moves_elements(const qm_node *node)
{
    if (qm_node_is(node, "Resize"))
        return qm_same(qm_attr_string(node, "mode", "nearest"), "nearest") &&
               !qm_same(qm_attr_string(node, "coordinate_transformation_mode", ""),
                        "tf_crop_and_resize");
    const qm_flow flow = node->definition->flow;
    return (flow == QM_FLOW_SELECTS || flow == QM_FLOW_VIEW) && !qm_node_is(node, "Dropout");
}

bool qm_is_odd_pool(const qm_node *node)
{
    return qm_node_is(node, "AveragePool") &&
           (qm_attr_ints(node, "dilations").count > 0 ||
            (qm_attr_int(node, "ceil_mode", 0) && qm_attr_int(node, "count_include_pad", 0)));
}

bool qm_is_mask(const qm_value *value)
{
    const float mildest_mask = -1e4F; /* BERT's */
    const qm_tensor *tensor = qm_value_constant(value);
    const size_t count = tensor && tensor->dtype == QM_FLOAT32 ? qm_tensor_count(tensor) : 0;
    for (size_t i = 0; i < count; i++)
        if (((const float *)tensor->data)[i] <= mildest_mask)
            return true;
    return false;
}

bool qm_tensor_affine(const qm_node *node, qm_affine *affine)
{
    const qm_value *zero_point = qm_node_input(node, 2);
    const qm_tensor *scale = qm_value_constant(qm_node_input(node, 1)),
                    *zero = qm_value_constant(zero_point);
    if (!scale || scale->dtype != QM_FLOAT32 || qm_tensor_count(scale) != 1 ||
        (zero_point && (!zero || qm_tensor_count(zero) != 1)))
        return false;
    *affine =
        (qm_affine){(float)qm_tensor_double(scale, 0), zero ? (int32_t)qm_tensor_int(zero, 0) : 0};
    return isnormal(affine->scale) && affine->scale > 0;
}

bool qm_converts_by_channel(const qm_node *conversion, int axis, size_t count)
{
    const int rank = qm_node_input(conversion, 0)->tensor.shape.rank;
    const qm_tensor *scale = qm_value_constant(qm_node_input(conversion, 1));
    const qm_value *zero_point = qm_node_input(conversion, 2);
    if (!scale || scale->dtype != QM_FLOAT32 || qm_attr_int(conversion, "block_size", 0) ||
        (zero_point && (!qm_value_constant(zero_point) ||
                        qm_tensor_count(&zero_point->tensor) != qm_tensor_count(scale))))
        return false;
    for (size_t c = 0; c < qm_tensor_count(scale); c++)
        if (!(qm_tensor_double(scale, c) > 0) || isinf(qm_tensor_double(scale, c)))
            return false;
    const int64_t stated = qm_attr_int(conversion, "axis", 1);
    return qm_tensor_count(scale) == 1 ||
           (qm_tensor_count(scale) == count && (stated == axis || stated == axis - rank));
}

static bool read_bound(const qm_value *value, float *bound)
{
    const qm_tensor *tensor = qm_value_constant(value);
    if (!tensor || qm_tensor_count(tensor) != 1)
        return !value;
    *bound = (float)qm_tensor_double(tensor, 0);
    return true;
}

bool qm_clamp_bounds(const qm_node *node, float *low, float *high)
{
    *low = qm_node_is(node, "Relu") ? 0 : -INFINITY;
    *high = INFINITY;
    return (qm_node_is(node, "Relu") || qm_node_is(node, "Clip")) &&
           read_bound(qm_node_input(node, 1), low) && read_bound(qm_node_input(node, 2), high) &&
           *low <= *high;
}
