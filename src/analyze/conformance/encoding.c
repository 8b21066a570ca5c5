#include "analyze/conformance/encoding.h"

#include <math.h>

#include "quant/guards.h"

static bool is_half(const qm_value *value)
{
    return value->tensor.dtype == QM_FLOAT16 || value->tensor.dtype == QM_BFLOAT16;
}

/* A Clip that keeps codes to a narrower range than their type's. It belongs to no platform. */
static bool narrows(const qm_node *node)
{
    return qm_node_is(node, "Clip") && !node->placement.platform;
}

bool qm_only_converts(const qm_node *node)
{
    return qm_node_is(node, "QuantizeLinear") || qm_node_is(node, "DequantizeLinear") ||
           qm_is_guard(node) ||
           (qm_node_is(node, "Cast") &&
            (is_half(node->outputs[0]) || is_half(qm_node_input(node, 0))));
}

static qm_encoding read_conversion(const qm_node *conversion, const qm_value *codes)
{
    const qm_format full = qm_format_of(codes->tensor.dtype);
    const int64_t axis = qm_attr_int(conversion, "axis", 1);
    qm_encoding e = {full.dtype,
                     qm_value_constant(codes),
                     qm_value_constant(qm_node_input(conversion, 1)),
                     qm_value_constant(qm_node_input(conversion, 2)),
                     (int)(axis < 0 ? axis + codes->tensor.shape.rank : axis),
                     qm_attr_int(conversion, "block_size", 0),
                     full.min,
                     full.max,
                     codes->is_output || codes->kind == QM_VALUE_INPUT};
    if (qm_scale_count(&e) == 0)
        e.scales = NULL;
    if (e.codes) {
        e.lowest = INFINITY;
        e.highest = -INFINITY;
    }
    for (size_t i = 0, count = e.codes ? qm_tensor_count(e.codes) : 0; i < count; i++) {
        const double code = qm_tensor_double(e.codes, i);
        e.lowest = QM_MIN(e.lowest, code);
        e.highest = QM_MAX(e.highest, code);
    }
    return e;
}

static void clamp_codes(qm_encoding *e, const qm_node *clamp, qm_affine map)
{
    const qm_format full = qm_format_of(e->dtype);
    float low, high;
    if (clamp && !qm_dtype_is_float(e->dtype) && qm_clamp_bounds(clamp, &low, &high)) {
        e->lowest = fmax(e->lowest, qm_encode(low, map, &full));
        e->highest = fmin(e->highest, qm_encode(high, map, &full));
    }
}

static const qm_node *source_of(const qm_value *value)
{
    while (qm_is_guard(value->producer))
        value = qm_node_input(value->producer, 0);
    return value->producer;
}

/* Narrows the range by the clamps on the way to the codes. */
static void look_back(qm_encoding *e, const qm_value *codes)
{
    const qm_node *source = codes->producer;
    if (qm_node_is(source, "Clip")) {
        clamp_codes(e, source, (qm_affine){1, 0});
        source = qm_node_input(source, 0)->producer;
    }
    if (qm_node_is(source, "QuantizeLinear") && qm_scale_count(e) == 1)
        clamp_codes(e, source_of(qm_node_input(source, 0)), qm_map_at(e, 0));
}

qm_encoding qm_encoding_before(const qm_value *value)
{
    const qm_node *source = source_of(value);
    if (!source || !qm_only_converts(source) || qm_node_is(source, "QuantizeLinear"))
        return (qm_encoding){QM_FLOAT32, .codes = qm_value_constant(value)};
    const qm_value *codes = qm_node_input(source, 0);
    qm_encoding e = read_conversion(source, codes);
    look_back(&e, codes);
    return e;
}

static const qm_node *reader_that(const qm_value *value, bool (*test)(const qm_node *))
{
    QM_EACH_USE (use, value)
        if (qm_use_index(use) == 0 && test(use->node))
            return use->node;
    return NULL;
}

static bool encodes(const qm_node *node)
{
    return qm_node_is(node, "QuantizeLinear") ||
           (qm_node_is(node, "Cast") && is_half(node->outputs[0]));
}

static bool decodes(const qm_node *node)
{
    return qm_node_is(node, "DequantizeLinear");
}

qm_encoding qm_encoding_after(const qm_value *value)
{
    const qm_node *guard = reader_that(value, qm_is_guard);
    const qm_node *encoder = reader_that(guard ? guard->outputs[0] : value, encodes);
    if (!encoder)
        return (qm_encoding){.dtype = QM_FLOAT32};
    const qm_value *codes = encoder->outputs[0];
    qm_encoding e = read_conversion(encoder, codes);
    look_back(&e, codes);
    clamp_codes(&e, qm_value_sole_reader(codes), (qm_affine){1, 0});
    const qm_node *decoder = reader_that(codes, decodes);
    const qm_node *next = decoder ? qm_value_sole_reader(decoder->outputs[0]) : NULL;
    if (narrows(next) && qm_scale_count(&e) == 1)
        clamp_codes(&e, next, qm_map_at(&e, 0));
    return e;
}
