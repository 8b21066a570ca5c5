/* TensorRT: QDQ in the form that it fuses and, for version 10 and older, a calibration cache. */
#include <inttypes.h>

#include "export/glue.h"
#include "export/job.h"
#include "graph/edit.h"
#include "passes/passes.h"

static bool has_zero_offset(const qm_node *decoder)
{
    const qm_value *zero_point = qm_node_input(decoder, 2);
    const qm_tensor *zeros = qm_value_constant(zero_point);
    for (size_t i = 0; zeros && i < qm_tensor_count(zeros); i++)
        if (qm_tensor_double(zeros, i) != 0)
            return false;
    return zeros || !zero_point;
}

static qm_status check_decoder(const qm_node *decoder, qm_error *err)
{
    const qm_value *codes = qm_node_input(decoder, 0);
    const qm_dtype dtype = codes->tensor.dtype;
    const bool stored = qm_value_constant(codes);
    if (dtype != QM_INT8 && dtype != QM_FLOAT8E4M3FN &&
        !(stored && (dtype == QM_INT4 || dtype == QM_INT32)))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its codes are %s", qm_dtype_name(dtype));
    return has_zero_offset(decoder) ? QM_OK
                                    : QM_FAIL(err, QM_ERR_UNSUPPORTED, "its zero point is not 0");
}

/* TensorRT rounds a bias itself, and has no DequantizeLinear of int32. */
static void decode_bias(qm_node *decoder)
{
    const qm_tensor *codes = &qm_node_input(decoder, 0)->tensor;
    const qm_value *scale = qm_node_input(decoder, 1);
    if (codes->dtype != QM_INT32 || !qm_value_constant(scale))
        return;
    qm_value *decoded = decoder->outputs[0];
    qm_value *bias = qm_graph_add_constant(decoder->graph, decoded->name, "_bias",
                                           &(qm_tensor){decoded->tensor.dtype, codes->shape, NULL});
    for (size_t i = 0; bias && i < qm_tensor_count(codes); i++)
        qm_store_double(bias->tensor.dtype, bias->tensor.data, i,
                        (float)qm_tensor_int(codes, i) * qm_of_channel(scale, i));
    qm_value_replace_uses(decoded, bias);
}

/* Rounding before a clamp and again after it is the same as only after it, which TensorRT fuses. */
static void skip_early_rounding(qm_node *decoder)
{
    const qm_node *encoder = qm_encoder_before(decoder),
                  *clamp = qm_value_sole_reader(decoder->outputs[0]);
    float low, high;
    if (!encoder || !clamp || !qm_clamp_bounds(clamp, &low, &high))
        return;
    const qm_node *later = qm_value_sole_reader(clamp->outputs[0]);
    if (qm_node_is(later, "QuantizeLinear") && qm_same_map(encoder, later))
        qm_value_replace_uses(decoder->outputs[0], qm_node_input(encoder, 0));
}

/* Sets whether all codes are those that a calibration cache can describe. */
static qm_status adapt(qm_module *module, bool *int8_only, qm_error *err)
{
    QM_TRY(qm_simplify(module, err));
    qm_drop_guards(module->graph);
    *int8_only = true;
    QM_EACH_NODE (node, module->graph) {
        if (!qm_node_is(node, "DequantizeLinear")) {
            QM_TRY(qm_node_locate(node, qm_require_standard(node, err), err));
            continue;
        }
        QM_TRY(qm_node_locate(node, check_decoder(node, err), err));
        const qm_value *codes = qm_node_input(node, 0);
        *int8_only &= (codes->tensor.dtype == QM_INT8 || codes->tensor.dtype == QM_INT32) &&
                      !qm_attr_int(node, "block_size", 0) && codes->kind != QM_VALUE_INPUT;
        decode_bias(node);
        skip_early_rounding(node);
    }
    for (size_t i = 0; i < module->graph->outputs.count; i++)
        *int8_only &= !qm_node_is(module->graph->outputs.items[i]->producer, "QuantizeLinear");
    qm_graph_sweep(module->graph);
    return qm_module_status(module, err);
}

static const char usual_header[] = "TRT-8601-EntropyCalibration2";

static qm_status check_header(const char *header, qm_error *err)
{
    int length = 0;
    (void)sscanf(header, "TRT-%*[0-9]-%*[A-Za-z0-9]%n", &length);
    if (length == 0 || header[length])
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "the cache header '%s' must name a version and a calibrator, as %s does",
                       header, usual_header);
    return QM_OK;
}

static void print_cache(FILE *stream, const void *subject)
{
    const qm_export_job *job = subject;
    const qm_float_model *model = &job->floats;
    (void)fprintf(stream, "%s\n", job->cache_header ? job->cache_header : usual_header);
    for (const qm_value *value = model->graph->values; value; value = value->next) {
        const qm_encoding *encoding = qm_activation_encoding(model, value);
        uint32_t bits;
        if (!encoding)
            continue;
        memcpy(&bits, &encoding->maps->scale, sizeof bits);
        (void)fprintf(stream, "%s: %08" PRIx32 "\n", value->name, bits);
    }
}

static json_t *describe_ranges(const qm_float_model *model)
{
    json_t *ranges = json_object();
    for (const qm_value *value = model->graph->values; value; value = value->next) {
        const qm_encoding *encoding = qm_activation_encoding(model, value);
        if (encoding)
            ranges = qm_json_put(ranges, value->name,
                                 json_real((double)encoding->maps->scale * INT8_MAX));
    }
    return json_pack("{so}", "act_quant_info", ranges);
}

qm_status qm_write_tensorrt(qm_export_job *job)
{
    bool int8_only;
    if (job->cache_header)
        QM_TRY(check_header(job->cache_header, job->err));
    QM_TRY(adapt(job->qdq, &int8_only, job->err));
    if (!int8_only)
        return QM_OK;
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){0}));
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){.words = true, .forbidden = ":"}));
    QM_TRY(qm_job_write_floats(job));
    QM_TRY(qm_job_print(job, "cache", ".cache", print_cache, job));
    return qm_job_write_json(job, "ranges", ".ranges.json", describe_ranges(&job->floats));
}
