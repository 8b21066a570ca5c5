#include "base/magic.h"
#include "onnx/metadata.h"
#include "onnx/onnx.h"
#include "onnx/reader.h"

/* A failed download often leaves the server's answer. Models have control characters among their
 * first bytes, as the tags of their version and their opsets. */
static qm_status refuse_text(qm_bytes file, qm_error *err)
{
    enum { QUOTED = 60 };
    size_t start = 0, end;
    if (!qm_is_text(file))
        return QM_OK;
    while (start < file.size && (file.data[start] <= ' ' || file.data[start] > '~'))
        start++;
    for (end = start; end < QM_MIN(file.size, start + QUOTED); end++)
        if (file.data[end] < ' ' || file.data[end] > '~')
            break;
    return QM_FAIL(err, QM_ERR_FORMAT, "not an ONNX model but text, which starts with '%.*s'",
                   (int)(end - start), (const char *)file.data + start);
}

/* Names the files that people mistake for ONNX models. */
static qm_status refuse_other_formats(qm_bytes file, qm_error *err)
{
    if (file.size == 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "the file is empty");
    const qm_file_format format = qm_file_format_of(file);
    if (format.name)
        return QM_FAIL(err, QM_ERR_FORMAT, "not an ONNX model but %s%s", format.name,
                       format.is_model ? "; convert the model to ONNX" : "");
    return refuse_text(file, err);
}

static qm_status read_header(qm_module *module, const QmPb__Model *fields, qm_error *err)
{
    qm_opset *opsets = qm_module_alloc(module, fields->n_opset_import, sizeof *opsets);
    qm_property *properties = qm_module_alloc(module, fields->n_metadata_props, sizeof *properties);
    QM_TRY(qm_module_status(module, err));
    for (size_t i = 0; i < fields->n_opset_import; i++) {
        const QmPb__Opset *opset = fields->opset_import[i];
        if (qm_is_default_domain(opset->domain))
            module->opset = opset->version;
        else
            opsets[module->other_opset_count++] = (qm_opset){opset->domain, opset->version};
    }
    if (module->opset == 0 && module->other_opset_count == 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "it names no opset; the file is truncated or not ONNX");
    for (size_t i = 0; i < fields->n_metadata_props; i++)
        properties[i] = (qm_property){qm_text_or_empty(fields->metadata_props[i]->key),
                                      qm_text_or_empty(fields->metadata_props[i]->value)};
    module->other_opsets = opsets;
    module->properties = properties;
    module->property_count = fields->n_metadata_props;
    /* From version 4 on, constants need not be listed among the inputs, and we never list them. */
    module->ir_version = QM_MAX(fields->ir_version, 4);
    module->unknown_fields = fields;
    return QM_OK;
}

static qm_status read_model(qm_reader *reader, qm_bytes file)
{
    QM_TRY(refuse_other_formats(file, reader->err));
    qm_status status;
    const QmPb__Model *fields = qm_wire_decode(&qm_pb__model__descriptor, file,
                                               1U << QM_MODEL_GRAPH | 1U << QM_MODEL_FUNCTION,
                                               &reader->module->arena, &status, reader->err);
    if (!fields)
        return status;
    qm_bytes graph, rest = file;
    if (!qm_wire_next(&rest, QM_MODEL_GRAPH, &graph))
        return QM_FAIL(reader->err, QM_ERR_FORMAT,
                       "it holds no graph; the file is truncated or not ONNX");
    if (qm_wire_next(&rest, QM_MODEL_GRAPH, &(qm_bytes){0}))
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "it holds two graphs; were two files joined?");
    QM_TRY(read_header(reader->module, fields, reader->err));
    QM_TRY(qm_index_functions(reader, file));
    QM_TRY(qm_check_extent(reader, graph));
    QM_TRY(qm_read_main_graph(reader, graph));
    if (reader->module->graph->outputs.count == 0)
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "the graph has no outputs");
    QM_TRY(qm_inline_functions(reader));
    return qm_metadata_read(reader->module, reader->err);
}

static qm_status read_file(qm_reader *reader, const char *path)
{
    qm_bytes file;
    if (reader->lent) {
        file = *reader->lent;
        reader->module->file_bytes = file.size;
    } else {
        QM_TRY(qm_reader_map(reader, path, &file));
    }
    QM_TRY_AT(read_model(reader, file), reader->err, "%s", path);
    return QM_OK;
}

static qm_status read_module(const char *path, const qm_bytes *lent, qm_module **out, qm_error *err)
{
    QM_TRY(qm_module_create(path, out, err));
    qm_reader reader = {*out, .lent = lent, .err = err};
    const qm_status status = read_file(&reader, path);
    qm_map_free(&reader.external_files);
    qm_map_free(&reader.functions);
    if (status != QM_OK) {
        qm_module_release(*out);
        *out = NULL;
    }
    return status;
}

qm_status qm_onnx_read(const char *path, qm_module **out, qm_error *err)
{
    return read_module(path, NULL, out, err);
}

qm_status qm_onnx_parse(qm_bytes bytes, const char *name, qm_module **out, qm_error *err)
{
    return read_module(name, &bytes, out, err);
}
