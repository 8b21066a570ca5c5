#include "analyze/conformance/rules.h"
#include "quant/units.h"

/* The first of the tensors that must share their parameters. */
typedef struct {
    bool seen;
    float scale;
    double lowest; /* the number that the type's lowest code stands for, in steps */
} common_map;

static void check_shared(const char *what, const qm_encoding *e, common_map *common,
                         qm_findings *findings)
{
    if (qm_scale_count(e) != 1)
        return;
    const qm_affine map = qm_map_at(e, 0);
    const common_map own = {true, map.scale, (double)qm_format_of(e->dtype).min - map.zero_point};
    if (!common->seen)
        *common = own;
    else if (own.scale != common->scale || own.lowest != common->lowest)
        QM_FIND(findings, "%s must share one scale and zero point", what);
}

static void check_inputs(const qm_unit *unit, const qm_format *format, common_map *common,
                         qm_findings *findings)
{
    for (size_t i = 0; format->dtype != QM_FLOAT32 && i < unit->node_count; i++) {
        for (size_t k = 0; k < unit->nodes[i]->input_count; k++) {
            const qm_use *use = &unit->nodes[i]->operands[k];
            if (!qm_takes_input_format(unit, use))
                continue;
            const qm_encoding e = qm_encoding_before(use->value);
            if (qm_check_format("input", &e, format, findings) && unit->offer->shared_inputs)
                check_shared("its inputs", &e, common, findings);
        }
    }
}

void qm_check_activations(const qm_unit *unit, const qm_config *config, qm_findings *findings)
{
    const qm_output_rule rule = unit->offer->output;
    common_map common = {0};
    check_inputs(unit, &config->input, &common, findings);
    for (size_t i = 0; config->output.dtype != QM_FLOAT32 && i < unit->last->output_count; i++) {
        const qm_value *output = unit->last->outputs[i];
        if (!output || output->tensor.dtype != QM_FLOAT32 || qm_value_use_count(output) == 0)
            continue;
        const qm_encoding e = qm_encoding_after(output);
        if (rule == QM_OUTPUT_OWN_IF_NEEDED && (e.dtype == QM_FLOAT32 || e.at_port))
            continue;
        if (qm_check_format("output", &e, &config->output, findings) && rule == QM_OUTPUT_SHARED)
            check_shared("its input and output", &e, &common, findings);
    }
}
