#include "export/job.h"

#include <stdlib.h>

#include "base/memory_stream.h"
#include "graph/edit.h"
#include "onnx/onnx.h"

qm_status qm_job_open_floats(qm_export_job *job, const qm_capacity *capacity)
{
    QM_TRY(qm_float_model_open(&job->floats, job->qdq, job->err));
    return qm_require_capacity(&job->floats, capacity, job->err);
}

qm_status qm_job_fit_names(qm_export_job *job, const qm_name_rule *rule)
{
    qm_fit_tensor_names(job->floats.graph, rule);
    qm_fit_node_names(job->floats.graph, rule);
    return qm_float_model_settle(&job->floats, job->err);
}

static qm_status add_file(qm_export_job *job, const char *role, const char *suffix,
                          const char **path)
{
    const char *name = qm_arena_printf(job->arena, "%s%s", job->stem, suffix);
    *path = name ? qm_folder_stage(job->folder, name) : NULL;
    if (!*path)
        return QM_NOMEM(job->err);
    job->files[job->file_count++] = (qm_part_file){role, name};
    return QM_OK;
}

qm_status qm_job_print(qm_export_job *job, const char *role, const char *suffix, qm_print_fn *print,
                       const void *subject)
{
    const char *path;
    QM_TRY(add_file(job, role, suffix, &path));
    qm_draft draft;
    qm_status status = qm_draft_open(&draft, path, job->err);
    if (status == QM_OK) {
        print(draft.stream, subject);
        status = qm_draft_commit(&draft, job->err);
    }
    qm_draft_close(&draft);
    return status;
}

static void print_line(FILE *stream, const void *text)
{
    (void)fprintf(stream, "%s\n", (const char *)text);
}

/* json_dumps() drops a key when it has no memory for it. */
static char *text_of(const json_t *document)
{
    qm_memory_stream stream;
    if (qm_memory_stream_open(&stream, NULL) != QM_OK)
        return NULL;
    const bool dumped = json_dumpf(document, stream.file, JSON_INDENT(2)) == 0;
    char *text = qm_memory_stream_close(&stream);
    if (dumped)
        return text;
    free(text);
    return NULL;
}

qm_status qm_job_write_json(qm_export_job *job, const char *role, const char *suffix,
                            json_t *document)
{
    char *text = document ? text_of(document) : NULL;
    json_decref(document);
    const qm_status status =
        text ? qm_job_print(job, role, suffix, print_line, text) : QM_NOMEM(job->err);
    free(text);
    return status;
}

static qm_status write_onnx(qm_export_job *job, const char *role, const char *suffix,
                            const qm_module *module)
{
    const char *path;
    QM_TRY(qm_module_status(module, job->err));
    QM_TRY(add_file(job, role, suffix, &path));
    return qm_onnx_write(module, path, false, job->err);
}

/* ONNX lets them be left out, as they are for biases, but RKNN's importer fails then. */
static void spell_out_zero_points(qm_graph *graph)
{
    QM_EACH_NODE (node, graph) {
        const qm_tensor *codes = qm_value_constant(qm_node_input(node, 0)),
                        *scale = qm_value_constant(qm_node_input(node, 1));
        if (qm_node_is(node, "DequantizeLinear") && codes && scale && !qm_node_input(node, 2))
            qm_node_set_input(
                node, 2,
                qm_graph_add_constant(graph, qm_node_input(node, 0)->name, "_zero_point",
                                      &(qm_tensor){codes->dtype, scale->shape, NULL}));
    }
}

qm_status qm_job_write_qdq(qm_export_job *job)
{
    spell_out_zero_points(job->qdq->graph);
    return write_onnx(job, "qdq", ".onnx", job->qdq);
}

qm_status qm_job_write_floats(qm_export_job *job)
{
    return write_onnx(job, "float", ".float.onnx", job->floats.module);
}
