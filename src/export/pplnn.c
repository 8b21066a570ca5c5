/* The quantization file of ppl.nn. Its reader takes the scale from the two ends of the range, so
 * those span all codes of the type. */
#include "export/job.h"

typedef enum { SCALE, ZERO_POINT, LOWEST, HIGHEST } field;

/* All are reals, since the reader would take an integer's bits for those of a double. */
static json_t *describe_channel(const qm_encoding *encoding, size_t channel, field which)
{
    const double scale = encoding->maps[channel].scale, zero = encoding->maps[channel].zero_point;
    const double numbers[] = {scale, zero, scale * ((double)qm_dtype_min(encoding->dtype) - zero),
                              scale * ((double)qm_dtype_max(encoding->dtype) - zero)};
    return json_real(numbers[which]);
}

static json_t *describe_field(const qm_encoding *encoding, field which)
{
    if (encoding->count == 1)
        return describe_channel(encoding, 0, which);
    json_t *channels = json_array();
    for (size_t i = 0; i < encoding->count; i++)
        channels = qm_json_append(channels, describe_channel(encoding, i, which));
    return channels;
}

static json_t *describe_tensors(const qm_float_model *model)
{
    json_t *tensors = json_object();
    for (const qm_value *value = model->graph->values; value; value = value->next) {
        const qm_encoding *e = qm_encoding_of(model, value);
        if (!e)
            continue;
        json_t *tensor = json_pack(
            "{si sb sb sb so so so so si si}", "bit_width", (int)qm_dtype_bits(e->dtype),
            "per_channel", e->count > 1, "quant_flag", true, "sym", qm_is_symmetric(e), "scale",
            describe_field(e, SCALE), "zero_point", describe_field(e, ZERO_POINT), "tensor_min",
            describe_field(e, LOWEST), "tensor_max", describe_field(e, HIGHEST), "q_min",
            (int)e->min, "q_max", (int)e->max);
        tensors = qm_json_put(tensors, value->name, tensor);
    }
    return tensors;
}

/* Whether its activations, and its weights if it has any, all have codes. */
static bool runs_on_codes(const qm_float_model *model, const qm_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        const bool is_weight = i == 1 && node->definition->weight_axis;
        if (input && input->tensor.dtype == QM_FLOAT32 &&
            (is_weight || !qm_value_constant(input)) && !qm_encoding_of(model, input))
            return false;
    }
    return qm_has_coded_weights(model, node) || qm_encoding_of(model, node->outputs[0]);
}

static json_t *describe_nodes(const qm_float_model *model)
{
    json_t *nodes = json_object();
    QM_EACH_NODE (node, model->graph)
        if (runs_on_codes(model, node))
            nodes = qm_json_put(nodes, node->name, json_pack("{ss}", "data_type", "INT8"));
    return nodes;
}

qm_status qm_write_pplnn(qm_export_job *job)
{
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){0}));
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){0}));
    QM_TRY(qm_job_write_floats(job));
    return qm_job_write_json(job, "table", ".json",
                             json_pack("{so so}", "quant_info", describe_tensors(&job->floats),
                                       "op_info", describe_nodes(&job->floats)));
}
