#include "analyze/pairing.h"

#include <math.h>

#include "engine/integer/integer.h"
#include "ops/layer.h"
#include "quant/equalize.h"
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

/* For names that are put together on the way. */
typedef struct {
    qm_arena arena;
    bool exhausted;
} scratch;

static const qm_value *find_spliced(const qm_module *module, const char *stem, size_t length,
                                    const char *suffix, scratch *memory)
{
    const char *name = qm_arena_printf(&memory->arena, "%.*s%s", (int)length, stem, suffix);
    memory->exhausted |= !name;
    return name ? find_live(module, name) : NULL;
}

/* The value that was equalized or smoothed to become `name`. */
static const qm_value *find_unscaled(const qm_module *original, const char *name, scratch *memory,
                                     qm_rescaling *how)
{
    const char *suffix = strrchr(name, '_');
    if (!suffix || !(qm_same(suffix, QM_EQUALIZED_SUFFIX) || qm_same(suffix, QM_SMOOTHED_SUFFIX)))
        return NULL;
    const qm_value *found = find_spliced(original, name, (size_t)(suffix - name), "", memory);
    if (found)
        *how = qm_same(suffix, QM_EQUALIZED_SUFFIX) ? QM_ALONG_AXIS_1 : QM_ALONG_LAST_AXIS;
    return found;
}

/* A Sum of one input keeps ONNX Runtime from fusing across it. */
static const qm_value *past_guard(const qm_value *value)
{
    return qm_node_is(value->producer, "Sum") && value->producer->input_count == 1
               ? qm_node_input(value->producer, 0)
               : value;
}

/* The Clip by which a format has fewer codes than its type, or NULL. */
static const qm_node *clip_before(const qm_node *encoder)
{
    const qm_value *input = past_guard(qm_node_input(encoder, 0));
    return qm_node_is(input->producer, "Clip") && strstr(input->name, "_clipped") ? input->producer
                                                                                  : NULL;
}

/* qmill leaves a tensor's name on the far side of its conversions; other tools on the near side. */
static const qm_value *find_original(const qm_module *original, const qm_node *encoder,
                                     scratch *memory, qm_rescaling *rescaled)
{
    QM_EACH_USE (use, encoder->outputs[0]) {
        if (!qm_node_is(use->node, "DequantizeLinear"))
            continue;
        const char *name = use->node->outputs[0]->name;
        const qm_value *found = find_live(original, name);
        if (!found)
            found = find_unscaled(original, name, memory, rescaled);
        if (found)
            return found;
    }
    const qm_value *input = past_guard(qm_node_input(encoder, 0));
    const qm_node *clip = clip_before(encoder);
    const char *name = clip ? past_guard(qm_node_input(clip, 0))->name : input->name;
    const qm_value *found = find_live(original, name);
    return found ? found : find_unscaled(original, name, memory, rescaled);
}

/* The engine keeps signed codes as unsigned ones, under another name. */
static const qm_value *find_codes(const qm_module *quantized, const char *name, qm_dtype stored,
                                  scratch *memory)
{
    const qm_value *found =
        stored == QM_INT8 || stored == QM_INT4
            ? find_spliced(quantized, name, strlen(name), QM_UNSIGNED_SUFFIX, memory)
            : NULL;
    return found ? found : find_live(quantized, name);
}

/* The engine may have widened the codes, and shifted them to an unsigned type. */
static void set_format(qm_counterparts *out, const qm_node *encoder, qm_dtype stored)
{
    qm_format format = qm_format_of(stored);
    format.dtype = out->codes->tensor.dtype;
    const int32_t shift = format.dtype == QM_UINT8 && format.min < 0 ? -INT8_MIN : 0;
    format.min += shift;
    format.max += shift;
    out->affine.zero_point += shift;
    out->format = format;
    const qm_node *clip = clip_before(encoder);
    float low, high;
    if (clip && qm_clamp_bounds(clip, &low, &high)) {
        out->format.min = qm_encode(low, out->affine, &format);
        out->format.max = qm_encode(high, out->affine, &format);
    }
}

static qm_bounds coded_range(const qm_format *format, qm_affine affine)
{
    if (!qm_dtype_is_float(format->dtype))
        return (qm_bounds){qm_decode(format->min, affine), qm_decode(format->max, affine)};
    const float largest = (float)qm_dtype_largest(format->dtype) * affine.scale;
    return (qm_bounds){-largest, largest};
}

static qm_bounds counted_range(const qm_value *value, qm_bounds coded)
{
    const qm_saturation saturation = qm_saturation_of(value, INFINITY);
    qm_bounds bounds = saturation.bounds;
    /* With an addend, where saturation starts differs from element to element. */
    if (isfinite(bounds.min))
        bounds.min = saturation.addend ? coded.min : fminf(bounds.min, coded.min);
    if (isfinite(bounds.max))
        bounds.max = saturation.addend ? coded.max : fmaxf(bounds.max, coded.max);
    return bounds;
}

static bool pair_up(const qm_node *encoder, const qm_module *original, const qm_module *quantized,
                    scratch *memory, qm_counterparts *out)
{
    if (!qm_node_is(encoder, "QuantizeLinear") || !qm_node_input(encoder, 0) ||
        !encoder->output_count || !encoder->outputs[0] || !qm_tensor_affine(encoder, &out->affine))
        return false;
    const qm_value *zero_point = qm_node_input(encoder, 2);
    const qm_dtype stored = zero_point ? zero_point->tensor.dtype
                                       : (qm_dtype)qm_attr_int(encoder, "output_dtype", QM_UINT8);
    out->original = find_original(original, encoder, memory, &out->rescaled);
    out->codes = find_codes(quantized, encoder->outputs[0]->name, stored, memory);
    if (!out->original || !out->codes || !qm_dtype_is_float(out->original->tensor.dtype))
        return false;
    set_format(out, encoder, stored);
    out->coded = coded_range(&out->format, out->affine);
    out->counted = counted_range(out->original, out->coded);
    /* A channel's factor passes through no other curve. */
    const qm_node *reader = qm_value_sole_reader(out->original);
    if (!out->rescaled || qm_node_is(reader, "LeakyRelu") || qm_node_is(reader, "PRelu"))
        out->response = qm_response_of(out->original);
    return true;
}

qm_status qm_find_counterparts(const qm_node *encoder, const qm_module *original,
                               const qm_module *quantized, qm_counterparts *out, qm_error *err)
{
    scratch memory = {0};
    *out = (qm_counterparts){0};
    if (!pair_up(encoder, original, quantized, &memory, out))
        out->codes = NULL;
    qm_arena_free(&memory.arena);
    return memory.exhausted ? QM_NOMEM(err) : QM_OK;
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
