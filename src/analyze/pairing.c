#include "analyze/pairing.h"

#include <math.h>

#include "ops/layer.h"
#include "quant/equalize.h"
#include "quant/saturation.h"
#include "quant/smooth.h"

/* NULL unless the main graph still computes, or takes, a value of this name. */
static const qm_value *find_live(const qm_module *module, const char *name)
{
    const qm_value *value = qm_map_get(&module->names, name);
    while (value && value->kind == QM_VALUE_CAPTURE &&
           value->operand < value->graph->owner->operand_count)
        value = value->graph->owner->operands[value->operand].value;
    return value && value->graph == module->graph &&
                   (value->producer || value->kind == QM_VALUE_INPUT)
               ? value
               : NULL;
}

/* The value that was equalized or smoothed to become `name`. */
static const qm_value *find_unscaled(const qm_module *original, const char *name, qm_arena *arena,
                                     qm_rescaling *how)
{
    const char *suffix = strrchr(name, '_');
    if (!suffix || !(qm_same(suffix, QM_EQUALIZED_SUFFIX) || qm_same(suffix, QM_SMOOTHED_SUFFIX)))
        return NULL;
    const char *stem = qm_arena_printf(arena, "%.*s", (int)(suffix - name), name);
    const qm_value *found = stem ? find_live(original, stem) : NULL;
    if (found)
        *how = qm_same(suffix, QM_EQUALIZED_SUFFIX) ? QM_ALONG_AXIS_1 : QM_ALONG_LAST_AXIS;
    return found;
}

/* qmill leaves a tensor's name on the far side of its conversions; other tools on the near side. */
static const qm_value *find_original(const qm_module *original, const qm_node *encoder,
                                     qm_arena *arena, qm_rescaling *rescaled)
{
    QM_EACH_USE (use, encoder->outputs[0]) {
        if (!qm_node_is(use->node, "DequantizeLinear"))
            continue;
        const char *name = use->node->outputs[0]->name;
        const qm_value *found = find_live(original, name);
        if (!found)
            found = find_unscaled(original, name, arena, rescaled);
        if (found)
            return found;
    }
    const char *name = qm_node_input(encoder, 0)->name;
    const qm_value *found = find_live(original, name);
    return found ? found : find_unscaled(original, name, arena, rescaled);
}

static qm_bounds counted_range(const qm_value *value, qm_affine affine, qm_dtype dtype)
{
    const qm_saturation saturation = qm_saturation_of(value, INFINITY);
    const qm_format format = qm_format_of(dtype);
    const qm_bounds coded = {qm_decode(format.min, affine), qm_decode(format.max, affine)};
    qm_bounds bounds = saturation.bounds;
    /* With an addend, where saturation starts differs from element to element. */
    if (isfinite(bounds.min))
        bounds.min = saturation.addend ? coded.min : fminf(bounds.min, coded.min);
    if (isfinite(bounds.max))
        bounds.max = saturation.addend ? coded.max : fmaxf(bounds.max, coded.max);
    return bounds;
}

bool qm_find_counterparts(const qm_node *encoder, const qm_module *original,
                          const qm_module *quantized, qm_arena *arena, qm_counterparts *out)
{
    *out = (qm_counterparts){0};
    if (!qm_node_is(encoder, "QuantizeLinear") || !qm_node_input(encoder, 0) ||
        !encoder->output_count || !encoder->outputs[0] || !qm_tensor_affine(encoder, &out->affine))
        return false;
    out->original = find_original(original, encoder, arena, &out->rescaled);
    out->codes = find_live(quantized, encoder->outputs[0]->name);
    if (!out->original || !out->codes || !qm_dtype_is_float(out->original->tensor.dtype) ||
        qm_dtype_is_float(out->codes->tensor.dtype))
        return false;
    /* The engine may have shifted the codes to another type. */
    const qm_value *zero_point = qm_node_input(encoder, 2);
    const qm_dtype stored = zero_point ? zero_point->tensor.dtype
                                       : (qm_dtype)qm_attr_int(encoder, "output_dtype", QM_UINT8);
    out->format = qm_format_of(out->codes->tensor.dtype);
    out->affine.zero_point += out->format.min - qm_format_of(stored).min;
    out->counted = counted_range(out->original, out->affine, out->format.dtype);
    const qm_node *reader = qm_value_sole_reader(out->original);
    out->leak = qm_node_is(reader, "LeakyRelu") ? qm_attr_float(reader, "alpha", 0.01F) : 1;
    return true;
}

const qm_node *qm_maker_of(const qm_value *value)
{
    const qm_node *node = value->producer;
    if ((qm_node_is(node, "Relu") || qm_node_is(node, "Clip")) &&
        qm_node_input(node, 0)->producer && qm_value_sole_reader(qm_node_input(node, 0)))
        node = qm_node_input(node, 0)->producer;
    for (size_t i = 0; qm_node_is(node, "Add") && i < 2; i++)
        if (qm_node_is(qm_node_input(node, i)->producer, "MatMul") &&
            qm_value_constant(qm_node_input(node, 1 - i)))
            return qm_node_input(node, i)->producer;
    return node;
}
