/* Tengine's table for its uint8 tool: a line of name, scale and zero point for each activation. */
#include "export/job.h"

/* The tool makes codes of every tensor, so those that only move codes about take their scale. */
static void spread_encodings(qm_float_model *model)
{
    QM_EACH_NODE (node, model->graph) {
        const qm_encoding *encoding = qm_activation_encoding(model, qm_node_input(node, 0));
        const bool passes = qm_node_is(node, "MaxPool") || qm_node_is(node, "Relu") ||
                            (qm_moves_elements(node) && !qm_node_is(node, "Concat"));
        for (size_t i = 0; encoding && passes && i < node->output_count; i++)
            if (node->outputs[i] && node->outputs[i]->tensor.dtype == QM_FLOAT32 &&
                !qm_encoding_of(model, node->outputs[i]))
                qm_set_encoding(model, node->outputs[i], encoding);
    }
}

static qm_status note_missing(qm_export_job *job)
{
    const qm_value *first = NULL;
    size_t count = 0;
    for (const qm_value *value = job->floats.graph->values; value; value = value->next) {
        if (qm_value_constant(value) || value->tensor.dtype != QM_FLOAT32 ||
            qm_encoding_of(&job->floats, value))
            continue;
        first = first ? first : value;
        count++;
    }
    if (!first)
        return QM_OK;
    job->note = qm_arena_printf(job->arena,
                                "Tengine needs a scale for every tensor, but %zu stayed float, "
                                "such as '%s'; a recipe can move their nodes to an fp32 part",
                                count, first->name);
    return job->note ? QM_OK : QM_NOMEM(job->err);
}

static void print_table(FILE *stream, const void *subject)
{
    const qm_float_model *model = subject;
    for (const qm_value *value = model->graph->values; value; value = value->next) {
        const qm_encoding *encoding = qm_activation_encoding(model, value);
        if (encoding)
            (void)fprintf(stream, "%s %.9g %d\n", value->name, encoding->maps->scale,
                          (int)qm_unsigned_code(encoding, encoding->maps->zero_point));
    }
}

qm_status qm_write_tengine(qm_export_job *job)
{
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){.one_weight_scale = true}));
    spread_encodings(&job->floats);
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){.words = true}));
    QM_TRY(note_missing(job));
    QM_TRY(qm_job_write_floats(job));
    return qm_job_print(job, "table", ".table", print_table, &job->floats);
}
