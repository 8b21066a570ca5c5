#include "quant/conversions.h"

#include "graph/edit.h"

static void add_cast(qm_node *before, qm_graph *graph, qm_value *from, qm_value *to, qm_dtype dtype)
{
    qm_attr_set_int(qm_graph_add_node(graph, before, "Cast", QM_INPUTS(from), to), "to", dtype);
}

qm_value *qm_add_decoder(qm_node *before, const char *stem, qm_value *codes, qm_value *scale,
                         qm_value *zero_point, int axis)
{
    qm_graph *graph = before->graph;
    qm_value *decoded = qm_graph_add_value(graph, stem, "_dequantized");
    if (!scale) {
        add_cast(before, graph, codes, decoded, QM_FLOAT32);
        return decoded;
    }
    qm_node *decoder = qm_graph_add_node(graph, before, "DequantizeLinear",
                                         QM_INPUTS(codes, scale, zero_point), decoded);
    if (scale->tensor.shape.rank > 0)
        qm_attr_set_int(decoder, "axis", axis);
    return decoded;
}

static qm_value *add_codes(qm_graph *graph, const char *stem, qm_dtype dtype)
{
    qm_value *codes = qm_graph_add_value(graph, stem, "_quantized");
    if (codes)
        codes->tensor.dtype = dtype;
    return codes;
}

qm_node *qm_add_pair(qm_node *before, const char *stem, qm_value *from, qm_value *to,
                     qm_value *scale, qm_value *zero_point)
{
    if (!from || !zero_point)
        return NULL;
    qm_graph *graph = from->graph;
    qm_value *codes = add_codes(graph, stem, zero_point->tensor.dtype);
    qm_node *encoder = qm_graph_add_node(graph, before, "QuantizeLinear",
                                         QM_INPUTS(from, scale, zero_point), codes);
    qm_node *decoder = qm_graph_add_node(graph, before, "DequantizeLinear",
                                         QM_INPUTS(codes, scale, zero_point), to);
    if (zero_point->tensor.shape.rank > 0) {
        qm_attr_set_int(encoder, "axis", 1);
        qm_attr_set_int(decoder, "axis", 1);
    }
    return encoder;
}

static void add_parameters(qm_site *site)
{
    qm_site *leader = site->leader;
    const qm_value *value = leader->value;
    if (!leader->scale && qm_has_scale(&site->format)) {
        leader->scale = qm_graph_add_scalar(value->graph, value->name, "_scale", QM_FLOAT32,
                                            site->affine.scale);
        leader->zero_point = qm_graph_add_scalar(value->graph, value->name, "_zero_point",
                                                 site->format.dtype, site->affine.zero_point);
    }
    site->scale = leader->scale;
    site->zero_point = leader->zero_point;
}

static qm_value *add_by_channel(const qm_site *site, const char *suffix, qm_dtype dtype,
                                const float *factors, double number)
{
    const qm_tensor zeros = {dtype, {1, {(int64_t)site->channels}}, NULL};
    qm_value *vector = qm_graph_add_constant(site->value->graph, site->value->name, suffix, &zeros);
    for (size_t c = 0; vector && c < site->channels; c++)
        qm_store_double(dtype, vector->tensor.data, c, factors ? factors[c] * number : number);
    return vector;
}

void qm_add_site_pair(qm_site *site, qm_node *before, qm_value *from, qm_value *to)
{
    const char *name = site->value->name;
    site->decoded = to;
    if (!qm_has_scale(&site->format)) {
        qm_value *codes = add_codes(site->value->graph, name, site->format.dtype);
        add_cast(before, site->value->graph, from, codes, site->format.dtype);
        add_cast(before, site->value->graph, codes, to, QM_FLOAT32);
        return;
    }
    add_parameters(site);
    qm_node *encoder = !site->shares
                           ? qm_add_pair(before, name, from, to, site->scale, site->zero_point)
                           : qm_add_pair(before, name, from, to,
                                         add_by_channel(site, "_scales", QM_FLOAT32, site->shares,
                                                        site->affine.scale),
                                         add_by_channel(site, "_zero_points", site->format.dtype,
                                                        NULL, site->affine.zero_point));
    if (encoder && !qm_encodes_as_onnx(&site->placement->arithmetic))
        encoder->placement = *site->placement;
    if (encoder && encoder->next && site->shares)
        site->decoded = qm_add_decoder(encoder->next, name, encoder->outputs[0], site->scale,
                                       site->zero_point, 0);
}

/* QuantizeLinear saturates at the ends of its type only, so fewer codes need a Clip. After a unit
 * it stands between two pairs, where it does not hide the first from the operator before it. */
void qm_round_site(qm_site *site, qm_node *before, qm_value *from, qm_value *to)
{
    qm_graph *graph = site->value->graph;
    const char *name = site->value->name;
    const qm_format full = qm_format_of(site->format.dtype);
    if (site->format.min > full.min || site->format.max < full.max) {
        qm_value *wide = site->produced ? qm_graph_add_value(graph, name, "_unclipped") : from,
                 *clipped = qm_graph_add_value(graph, name, "_clipped");
        qm_value *low = qm_graph_add_scalar(graph, name, "_low", QM_FLOAT32,
                                            qm_decode(site->format.min, site->affine));
        qm_value *high = qm_graph_add_scalar(graph, name, "_high", QM_FLOAT32,
                                             qm_decode(site->format.max, site->affine));
        if (site->produced)
            qm_add_site_pair(site, before, from, wide);
        qm_graph_add_node(graph, before, "Clip", QM_INPUTS(wide, low, high), clipped);
        from = clipped;
    }
    qm_add_site_pair(site, before, from, to);
}

void qm_store_site(qm_site *site)
{
    const qm_value *value = site->value;
    const qm_tensor zeros = {site->format.dtype, value->tensor.shape, NULL};
    qm_value *codes = qm_graph_add_constant(value->graph, value->name, "_quantized", &zeros);
    for (size_t i = 0, count = qm_tensor_count(&zeros); codes && i < count; i++)
        qm_store_double(zeros.dtype, codes->tensor.data, i,
                        qm_code_for(((const float *)value->tensor.data)[i], site->affine,
                                    &site->format, site->placement->arithmetic.rounding));
    add_parameters(site);
    site->decoded =
        qm_add_decoder(value->graph->first, value->name, codes, site->scale, site->zero_point, 0);
}

int64_t qm_opset_for(const qm_format *format)
{
    enum { WITH_FLOAT8 = 19, WITH_4_AND_16_BITS = 21 };
    const size_t bits = qm_dtype_bits(format->dtype);
    if (qm_dtype_is_float(format->dtype))
        return bits == 8 ? WITH_FLOAT8 : 0;
    return bits == 8 ? 0 : WITH_4_AND_16_BITS;
}
