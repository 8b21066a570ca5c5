/* The record file of Huawei's AMCT: protobuf text, with the scales of each node's input and weights
 * under the node's name. */
#include "export/job.h"

static bool has_record(const qm_float_model *model, const qm_node *node)
{
    return qm_activation_encoding(model, qm_node_input(node, 0)) &&
           (qm_node_is(node, "AveragePool") || qm_has_coded_weights(model, node));
}

static qm_status check_layer(const qm_float_model *model, const qm_node *node, qm_error *err)
{
    if (!qm_has_coded_weights(model, node))
        return QM_OK;
    if (!has_record(model, node))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its weights are quantized, but its input is not");
    if (qm_encoding_of(model, qm_node_input(node, 1))->count > 1 && !strstr(node->op, "Conv"))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "a matrix product takes one scale for its weights");
    return QM_OK;
}

static void print_record(FILE *stream, const qm_float_model *model, const qm_node *node)
{
    const qm_encoding *input = qm_encoding_of(model, qm_node_input(node, 0)),
                      *weights = qm_encoding_of(model, qm_node_input(node, 1));
    const size_t count = weights ? weights->count : 0;
    (void)fprintf(stream, "record {\n  key: \"%s\"\n  value {\n", node->name);
    (void)fprintf(stream, "    scale_d: %.9g\n    offset_d: %d\n", input->maps->scale,
                  (int)qm_signed_code(input, input->maps->zero_point));
    for (size_t i = 0; i < count; i++)
        (void)fprintf(stream, "    scale_w: %.9g\n", weights->maps[i].scale);
    for (size_t i = 0; i < count; i++)
        (void)fputs("    offset_w: 0\n", stream);
    (void)fputs("  }\n}\n", stream);
}

static void print_records(FILE *stream, const void *subject)
{
    const qm_float_model *model = subject;
    QM_EACH_NODE (node, model->graph)
        if (has_record(model, node))
            print_record(stream, model, node);
}

qm_status qm_write_ascend(qm_export_job *job)
{
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){.symmetric_weights = true}));
    QM_EACH_NODE (node, job->floats.graph)
        QM_TRY(qm_node_locate(node, check_layer(&job->floats, node, job->err), job->err));
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){.words = true, .forbidden = "\"\\"}));
    QM_TRY(qm_job_write_floats(job));
    return qm_job_print(job, "record", ".record.txt", print_records, &job->floats);
}
