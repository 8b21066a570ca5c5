/* Qualcomm's encodings, version 0.6.1, which AIMET and the converters of QNN and SNPE read. There,
 * x = scale * (code + offset), and codes are unsigned. */
#include "export/job.h"

static json_t *describe(const qm_encoding *encoding)
{
    const int bits = (int)qm_dtype_bits(encoding->dtype);
    const bool symmetric = qm_is_symmetric(encoding);
    json_t *channels = json_array();
    for (size_t i = 0; i < encoding->count; i++) {
        const double scale = encoding->maps[i].scale;
        const int offset = -qm_unsigned_code(encoding, encoding->maps[i].zero_point);
        channels = qm_json_append(
            channels,
            json_pack("{si ss ss sf sf si sf}", "bitwidth", bits, "dtype", "int", "is_symmetric",
                      symmetric ? "True" : "False", "min", scale * offset, "max",
                      scale * (offset + (1 << bits) - 1), "offset", offset, "scale", scale));
    }
    return channels;
}

/* Every other constant counts as an activation. */
static bool is_parameter(const qm_value *value)
{
    QM_EACH_USE (use, value)
        if (qm_value_constant(value) && use->node->definition->flow == QM_FLOW_COMPUTES)
            return true;
    return false;
}

static json_t *describe_all(const qm_float_model *model, bool parameters)
{
    json_t *tensors = json_object();
    for (const qm_value *value = model->graph->values; value; value = value->next) {
        const qm_encoding *encoding = qm_encoding_of(model, value);
        if (encoding && is_parameter(value) == parameters)
            tensors = qm_json_put(tensors, value->name, describe(encoding));
    }
    return tensors;
}

qm_status qm_write_encodings(qm_export_job *job)
{
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){.any_width = true}));
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){0}));
    QM_TRY(qm_job_write_floats(job));
    return qm_job_write_json(job, "encodings", ".encodings",
                             json_pack("{ss so so}", "version", "0.6.1", "activation_encodings",
                                       describe_all(&job->floats, false), "param_encodings",
                                       describe_all(&job->floats, true)));
}
