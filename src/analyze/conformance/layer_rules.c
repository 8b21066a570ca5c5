#include <math.h>

#include "analyze/conformance/rules.h"
#include "quant/pairs.h"
#include "quant/round_weights.h"
#include "quant/units.h"
#include "quant/weights.h"

/* Room for a check of the weights. */
static void *scratch(qm_arena *arena, size_t count, size_t size, qm_findings *findings)
{
    void *memory = qm_arena_alloc(arena, count, size);
    if (!memory)
        qm_add_finding(findings, NULL);
    return memory;
}

static void check_groups(const qm_layer *layer, const qm_encoding *weight, qm_findings *findings)
{
    const int64_t groups =
        qm_node_is(layer->node, "Conv") ? qm_attr_int(layer->node, "group", 1) : 1;
    const size_t sharers = groups > 1 ? QM_MAX(layer->channels / (size_t)groups, 1) : 1;
    for (size_t c = 0; c < layer->channels; c++)
        if (qm_map_at(weight, c).scale != qm_map_at(weight, c - c % sharers).scale)
            qm_add_finding(findings, "its weight must have one scale for each group");
}

static void check_pairs(const qm_layer *layer, const qm_encoding *weight, qm_arena *arena,
                        qm_findings *findings)
{
    enum { SAFE_SUM = 128 };
    qm_value codes = {.tensor = {QM_FLOAT32, layer->shape,
                                 scratch(arena, layer->count, sizeof(float), findings)}};
    if (!codes.tensor.data)
        return;
    qm_convert(QM_FLOAT32, codes.tensor.data, weight->dtype, weight->codes->data, layer->count);
    qm_layer as_floats = *layer;
    qm_bounds sums = {0};
    as_floats.weight = &codes;
    qm_cover_pairs(&as_floats, &(qm_format){.max = INT8_MAX}, &sums, 1);
    if (sums.max > SAFE_SUM)
        QM_FIND(findings,
                "two neighbouring weights must add up to at most %d, but reach %.0f; x86 without "
                "VNNI can overflow",
                SAFE_SUM, sums.max);
}

static void check_bias_unit(const qm_layer *layer, const qm_encoding *bias, qm_affine input,
                            const qm_encoding *weight, qm_findings *findings)
{
    for (size_t c = 0; c < layer->channels; c++) {
        const qm_affine map = qm_map_at(bias, c);
        const float unit = input.scale * qm_map_at(weight, c).scale;
        if (!(fabsf(map.scale / unit - 1) < 1e-5F) || map.zero_point != 0)
            qm_add_finding(findings,
                           "its bias must have the scale input * weight, and the zero point 0");
    }
}

static void check_bias_bits(const qm_tensor *codes, const qm_format *format, qm_findings *findings)
{
    for (size_t i = 0; i < qm_tensor_count(codes); i++)
        if (qm_round_significant(qm_tensor_double(codes, i), format) != qm_tensor_double(codes, i))
            QM_FIND(findings, "its bias must be a code of %d bits and a shift",
                    format->significant_bits);
}

static void check_accumulator(const qm_layer *layer, const qm_config *config,
                              const qm_encoding parts[3], qm_arena *arena, qm_findings *findings)
{
    const qm_encoding *input = &parts[0], *weight = &parts[1], *bias = &parts[2];
    if (!input->scales)
        return;
    const int32_t zero = qm_map_at(input, 0).zero_point;
    double *sums = scratch(arena, 3 * layer->channels, sizeof *sums, findings), widest = 0;
    if (!sums)
        return;
    double *starts = sums + 2 * layer->channels;
    for (size_t c = 0; bias->dtype == QM_INT32 && c < layer->channels; c++)
        starts[c] = qm_tensor_double(bias->codes, c % qm_tensor_count(bias->codes));
    qm_widest_sums(layer, weight->codes, weight->zero_points,
                   (qm_bounds){(float)(input->lowest - zero), (float)(input->highest - zero)},
                   starts, sums);
    for (size_t c = 0; c < layer->channels; c++)
        widest = fmax(widest, sums[c]);
    if (widest >= ldexp(1, config->accumulator_bits - 1))
        QM_FIND(findings, "its sums must fit in %d bits, but can reach %.0f",
                config->accumulator_bits, widest);
}

void qm_check_layer(const qm_unit *unit, const qm_config *config, qm_findings *findings)
{
    const qm_layer *layer = &unit->layer;
    const qm_use *input_use = qm_layer_input(unit), *bias_use = qm_find_bias(unit);
    const qm_encoding none = {.dtype = QM_UNDEFINED};
    const qm_encoding parts[] = {input_use ? qm_encoding_before(input_use->value) : none,
                                 qm_encoding_before(layer->weight),
                                 bias_use ? qm_encoding_before(bias_use->value) : none};
    const qm_encoding *input = &parts[0], *weight = &parts[1], *bias = &parts[2];
    const bool has_bias = bias_use && qm_check_format("bias", bias, &config->bias, findings);
    if (!qm_check_format("weight", weight, &config->weight, findings) || !weight->scales)
        return;
    if (qm_scale_count(weight) > 1 && !weight->block && weight->axis != layer->axis)
        QM_FIND(findings,
                "its weight must have its scales along axis %d, the output channels, but has them "
                "along axis %d",
                layer->axis, weight->axis);
    if (config->weight.per_group)
        check_groups(layer, weight, findings);
    if (has_bias && bias->scales && input->scales)
        check_bias_unit(layer, bias, qm_map_at(input, 0), weight, findings);
    if (has_bias && config->bias.significant_bits)
        check_bias_bits(bias->codes, &config->bias, findings);
    qm_arena arena = {0};
    if (config->weight.safe_pairs)
        check_pairs(layer, weight, &arena, findings);
    if (config->accumulator_bits)
        check_accumulator(layer, config, parts, &arena, findings);
    qm_arena_free(&arena);
}
