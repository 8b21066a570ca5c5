/* Finds the data that tensors keep in other files, and sees that those are the model's own. */
#include <errno.h>
#include <stdlib.h>

#include "base/magic.h"
#include "base/os.h"
#include "onnx/reader.h"

static qm_status resolve(const char *path, qm_os_path *out, qm_error *err)
{
    if (!qm_os_resolve(path, out))
        return QM_FAIL(err, QM_ERR_IO, "%s: cannot open: %s", path, strerror(errno));
    return QM_OK;
}

/* The folder is the first `length` characters, with or without a separator at their end. */
static bool is_below(const char *path, const char *folder, size_t length)
{
    return strncmp(path, folder, length) == 0 &&
           (strchr(qm_os_separators, folder[length - 1]) || strchr(qm_os_separators, path[length]));
}

/* Archives and repositories can hold links to anywhere. So the data must really lie in the model's
 * folder or, if the model is a link too, as in Hugging Face's cache, in that of its target. */
static qm_status check_links(const qm_module *module, const char *folder, const char *path,
                             qm_error *err)
{
    qm_os_path data, own;
    QM_TRY(resolve(path, &data, err));
    QM_TRY(resolve(folder[0] ? folder : ".", &own, err));
    if (is_below(data.text, own.text, strlen(own.text)))
        return QM_OK;
    QM_TRY(resolve(module->path, &own, err));
    if (is_below(data.text, own.text, (size_t)(qm_path_name(own.text) - own.text)))
        return QM_OK;
    return QM_FAIL(err, QM_ERR_FORMAT,
                   "%s: a link leads out of the model's folder, to %s; if that is meant, copy the "
                   "file in",
                   path, data.text);
}

static qm_status map_external(qm_reader *reader, const char *location, qm_bytes *out)
{
    qm_module *module = reader->module;
    const char *folder = qm_arena_printf(
        &module->arena, "%.*s", (int)(qm_path_name(module->path) - module->path), module->path);
    const char *path = folder ? qm_arena_printf(&module->arena, "%s%s", folder, location) : NULL;
    if (!path)
        return QM_NOMEM(reader->err);
    QM_TRY(check_links(module, folder, path, reader->err));
    return qm_reader_map(reader, path, out);
}

static qm_status open_external(qm_reader *reader, const char *location, qm_bytes *out)
{
    if (reader->lent)
        return QM_FAIL(reader->err, QM_ERR_UNSUPPORTED,
                       "its data is in the file '%s', so the model must be loaded by its path",
                       location);
    qm_bytes *file = qm_map_get(&reader->external_files, location);
    if (!file) {
        if (!qm_path_stays_inside(location))
            return QM_FAIL(reader->err, QM_ERR_FORMAT,
                           "external data '%s' lies outside the model's folder", location);
        file = QM_NEW(&reader->module->arena, qm_bytes, 1);
        if (!file || !qm_map_put(&reader->external_files, location, file))
            return QM_NOMEM(reader->err);
        QM_TRY_AT(map_external(reader, location, file), reader->err, "external data");
    }
    *out = *file;
    return QM_OK;
}

static qm_status read_number(const char *key, const char *text, size_t *out, qm_error *err)
{
    char *end;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0 || number > PTRDIFF_MAX)
        return QM_FAIL(err, QM_ERR_FORMAT, "external data has the %s '%s'", key, text);
    *out = (size_t)number;
    return QM_OK;
}

qm_status qm_find_external(qm_reader *reader, const QmPb__Tensor *fields, size_t length,
                           qm_bytes *out)
{
    const char *location = NULL;
    size_t offset = 0;
    for (size_t i = 0; i < fields->n_external_data; i++) {
        const char *key = qm_text_or_empty(fields->external_data[i]->key);
        const char *value = qm_text_or_empty(fields->external_data[i]->value);
        if (qm_same(key, "location"))
            location = value;
        else if (qm_same(key, "offset"))
            QM_TRY(read_number(key, value, &offset, reader->err));
        else if (qm_same(key, "length"))
            QM_TRY(read_number(key, value, &length, reader->err));
    }
    if (!location)
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "external data has no location");
    qm_bytes file;
    QM_TRY(open_external(reader, location, &file));
    if (offset > file.size || length > file.size - offset) {
        const char *format = qm_file_format_of(file).name;
        return QM_FAIL(reader->err, QM_ERR_FORMAT,
                       "needs %zu bytes at offset %zu of '%s', which has only %zu; it is %s",
                       length, offset, location, file.size, format ? format : "truncated");
    }
    *out = (qm_bytes){file.data + offset, length};
    return QM_OK;
}
