#include "export/export.h"

#include "base/plain_locale.h"
#include "export/manifest.h"
#include "export/parts.h"
#include "target/target.h"

/* QDQ is the model itself, which every part has. */
static qm_format_writer *const writers[QM_EXPORT_FORMAT_COUNT] = {
    [QM_EXPORT_TENSORRT] = qm_write_tensorrt,
    [QM_EXPORT_NCNN] = qm_write_ncnn,
    [QM_EXPORT_MNN] = qm_write_mnn,
    [QM_EXPORT_TENGINE] = qm_write_tengine,
    [QM_EXPORT_ENCODINGS] = qm_write_encodings,
    [QM_EXPORT_ASCEND] = qm_write_ascend,
    [QM_EXPORT_PPLNN] = qm_write_pplnn,
    [QM_EXPORT_NXP] = qm_write_nxp,
    [QM_EXPORT_OPENVINO] = qm_write_openvino,
    [QM_EXPORT_RKNN] = qm_write_rknn};

static const qm_name_rule any_utf8 = {0};

typedef struct {
    const qm_export_options *options;
    size_t format; /* the one that the options name */
    qm_module *module;
    qm_part_list parts;
    qm_folder folder;
    json_t *described; /* the parts that are written */
    qm_arena *arena;
    qm_error *err;
} exporter;

static bool is_quantized(const qm_module *module)
{
    static const char *const marks[] = {"uantize", "QLinear", "QGemm", "Integer", "NBits"};
    for (const qm_graph *graph = module->graph; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            if (node->placement.platform)
                return true;
            for (size_t i = 0; i < QM_COUNT(marks); i++)
                if (strstr(node->op, marks[i]))
                    return true;
        }
    }
    return false;
}

/* A part that a recipe kept in float stays plain ONNX. */
static qm_export_format format_of(const exporter *e, const qm_placement *placement)
{
    const bool is_float =
        placement->platform && qm_platform_named(placement->platform) != QM_ON_TARGET;
    return e->options->format && !is_float ? (qm_export_format)e->format : placement->export;
}

static qm_status write_part(exporter *e, const qm_placement *placement, qm_export_job *job,
                            qm_part_report *report)
{
    const qm_export_format format = format_of(e, placement);
    if (writers[format])
        QM_TRY_AT(writers[format](job), e->err, "%s: cannot be exported as %s", e->module->path,
                  qm_export_format_names[format]);
    QM_TRY(qm_job_write_qdq(job));

    const char **files = QM_NEW(e->arena, const char *, job->file_count);
    for (size_t i = 0; files && i < job->file_count; i++)
        files[i] = job->files[i].name;
    const char *platform = placement->platform ? placement->platform : "";
    *report = (qm_part_report){
        qm_arena_string(e->arena, qm_fitting_name(e->module, platform, &any_utf8)),
        qm_export_format_names[format], files, job->file_count, job->note ? job->note : ""};
    if (!files || !report->platform)
        return QM_NOMEM(e->err);
    e->described = qm_json_append(e->described, qm_manifest_part(job, report));
    return QM_OK;
}

static qm_status write_parts(exporter *e, qm_export_report *report)
{
    const size_t count = e->parts.count;
    qm_part_report *reports = QM_NEW(e->arena, qm_part_report, count);
    const qm_part_report **list = QM_NEW(e->arena, const qm_part_report *, count);
    if (!reports || !list)
        return QM_NOMEM(e->err);
    for (size_t i = 0; i < count; i++) {
        char numbered[32];
        (void)snprintf(numbered, sizeof numbered, "part%zu", i + 1);
        const qm_export_part *part = &e->parts.items[i];
        qm_export_job job = {.qdq = part->module,
                             .stem = count > 1 ? numbered : "model",
                             .cache_header = e->options->cache_header,
                             .folder = &e->folder,
                             .arena = e->arena,
                             .err = e->err};
        const qm_status status = write_part(e, &part->placement, &job, &reports[i]);
        qm_float_model_close(&job.floats);
        QM_TRY(status);
        list[i] = &reports[i];
        QM_TRY(qm_progress_report(&e->options->progress, "exporting", i + 1, count, e->err));
    }
    *report = (qm_export_report){list, count};
    return QM_OK;
}

static qm_status write_manifest(exporter *e)
{
    qm_export_job job = {
        .stem = "manifest", .folder = &e->folder, .arena = e->arena, .err = e->err};
    return qm_job_write_json(&job, "manifest", ".json",
                             qm_manifest(e->module->graph, json_incref(e->described)));
}

static qm_status open_folder(exporter *e, const char *path)
{
    QM_TRY(qm_folder_open(&e->folder, path, e->err));
    for (const qm_module *module = e->module; module; module = module->origin)
        for (size_t i = 0; i < module->files.count; i++)
            QM_TRY(qm_folder_protect(&e->folder, module->files.items[i].path, e->err));
    return QM_OK;
}

static qm_status run_stages(exporter *e, qm_module *source, const char *path,
                            qm_export_report *report)
{
    if (e->options->format && qm_choose(e->options->format, qm_export_format_names,
                                        QM_EXPORT_FORMAT_COUNT, &e->format, e->err) != QM_OK)
        return QM_ERR_ARGUMENT;
    if (!is_quantized(source))
        return QM_FAIL(e->err, QM_ERR_ARGUMENT, "%s: nothing in it is quantized", source->path);
    QM_TRY(qm_module_clone(source, &e->module, e->err));
    qm_fit_tensor_names(e->module->graph, &any_utf8);
    qm_fit_node_names(e->module->graph, &any_utf8);
    QM_TRY(qm_module_status(e->module, e->err));
    QM_TRY_AT(qm_cut_into_parts(e->module, &e->parts, e->err), e->err, "%s", source->path);
    QM_TRY(open_folder(e, path));
    QM_TRY(write_parts(e, report));
    QM_TRY(write_manifest(e));
    return qm_folder_commit(&e->folder, e->err);
}

qm_status qm_export_module(qm_module *source, const char *path, const qm_export_options *options,
                           qm_export_report *report, qm_arena *arena, qm_error *err)
{
    locale_t callers;
    QM_TRY(qm_plain_locale_begin(&callers, err));
    exporter e = {.options = options, .described = json_array(), .arena = arena, .err = err};
    const qm_status status = run_stages(&e, source, path, report);
    json_decref(e.described);
    qm_folder_close(&e.folder);
    qm_parts_free(&e.parts);
    qm_module_release(e.module);
    qm_plain_locale_end(callers);
    return status;
}
