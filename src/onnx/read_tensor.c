#include <errno.h>
#include <stdlib.h>

#include "onnx/onnx.h"
#include "onnx/packing.h"
#include "onnx/reader.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as ONNX stores them");

qm_status qm_reader_map(qm_reader *reader, const char *path, qm_bytes *out)
{
    QM_TRY(qm_file_map(path, out, reader->err));
    const qm_mapped_file file = {qm_arena_string(&reader->module->arena, path), *out};
    if (!file.path || !QM_PUSH(reader->module->files, file)) {
        qm_file_unmap(out);
        return QM_NOMEM(reader->err);
    }
    reader->module->file_bytes += out->size;
    return QM_OK;
}

qm_status qm_read_dtype(int32_t number, qm_dtype *out, qm_error *err)
{
    static const char *const others[] = {
        [0] = "undefined", [8] = "string", [14] = "complex64", [15] = "complex128"};
    if (qm_dtype_size((qm_dtype)number) > 0) {
        *out = (qm_dtype)number;
        return QM_OK;
    }
    if ((size_t)number < QM_COUNT(others))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "type %s is not supported", others[number]);
    return QM_FAIL(err, QM_ERR_UNSUPPORTED, "type number %d is not supported", number);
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
        qm_module *module = reader->module;
        const int folder_length = (int)(qm_path_name(module->path) - module->path);
        const char *path =
            qm_arena_printf(&module->arena, "%.*s%s", folder_length, module->path, location);
        file = QM_NEW(&module->arena, qm_bytes, 1);
        if (!path || !file || !qm_map_put(&reader->external_files, location, file))
            return QM_NOMEM(reader->err);
        QM_TRY_AT(qm_reader_map(reader, path, file), reader->err, "external data");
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

static qm_status find_external(qm_reader *reader, const QmPb__Tensor *fields, size_t length,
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
    if (offset > file.size || length > file.size - offset)
        return QM_FAIL(reader->err, QM_ERR_FORMAT,
                       "needs %zu bytes at offset %zu of '%s', which has only %zu; it is truncated",
                       length, offset, location, file.size);
    *out = (qm_bytes){file.data + offset, length};
    return QM_OK;
}

static qm_status take_packed(qm_reader *reader, const uint8_t *stream, qm_tensor *tensor)
{
    tensor->data = qm_module_alloc(reader->module, qm_tensor_bytes(tensor), 1);
    QM_TRY(qm_module_status(reader->module, reader->err));
    qm_unpack(tensor, stream);
    return QM_OK;
}

static qm_status take_raw(qm_reader *reader, qm_bytes raw, qm_tensor *tensor)
{
    if (raw.size != qm_stored_bytes(tensor))
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "has %zu bytes, but %s %s needs %zu", raw.size,
                       qm_dtype_name(tensor->dtype), qm_shape_text(&tensor->shape).text,
                       qm_stored_bytes(tensor));
    if (qm_is_packed(tensor->dtype))
        return take_packed(reader, raw.data, tensor);
    if ((uintptr_t)raw.data % qm_dtype_size(tensor->dtype) == 0) {
        tensor->data = (void *)raw.data;
        return QM_OK;
    }
    /* Protobuf aligns nothing. Dropping the pages keeps the weights from being held twice. */
    tensor->data = qm_arena_copy(&reader->module->arena, raw.data, raw.size, 1);
    if (!reader->lent)
        qm_file_release(raw);
    return tensor->data ? QM_OK : QM_NOMEM(reader->err);
}

/* The repeated field in which ONNX keeps numbers of this type. */
static qm_tensor typed_field(const QmPb__Tensor *fields, qm_dtype dtype)
{
    switch (dtype) {
    case QM_FLOAT32:
        return (qm_tensor){dtype, {1, {(int64_t)fields->n_float_data}}, fields->float_data};
    case QM_FLOAT64:
        return (qm_tensor){dtype, {1, {(int64_t)fields->n_double_data}}, fields->double_data};
    case QM_INT64:
        return (qm_tensor){dtype, {1, {(int64_t)fields->n_int64_data}}, fields->int64_data};
    case QM_UINT32:
    case QM_UINT64:
        return (qm_tensor){QM_UINT64, {1, {(int64_t)fields->n_uint64_data}}, fields->uint64_data};
    default:
        return (qm_tensor){QM_INT32, {1, {(int64_t)fields->n_int32_data}}, fields->int32_data};
    }
}

static qm_status take_typed(qm_reader *reader, const QmPb__Tensor *fields, qm_tensor *tensor)
{
    const qm_tensor stored = typed_field(fields, tensor->dtype);
    /* Each number holds a byte of the packed stream, unless the elements would straddle bytes. */
    const bool packed = qm_is_packed(tensor->dtype) && 8 % qm_dtype_bits(tensor->dtype) == 0;
    const size_t count = packed ? qm_stored_bytes(tensor) : qm_tensor_count(tensor);
    if (qm_tensor_count(&stored) != count)
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "has %zu elements, but shape %s needs %zu",
                       qm_tensor_count(&stored), qm_shape_text(&tensor->shape).text, count);
    if (stored.data && stored.dtype == tensor->dtype) {
        tensor->data = stored.data;
        return QM_OK;
    }
    tensor->data = qm_module_alloc(reader->module, qm_tensor_bytes(tensor), 1);
    QM_TRY(qm_module_status(reader->module, reader->err));
    /* The small floats are stored as their bits. */
    const size_t size = qm_dtype_size(tensor->dtype);
    const qm_dtype as = size == 1 ? QM_UINT8 : size == 2 ? QM_UINT16 : tensor->dtype;
    qm_convert(as, tensor->data, stored.dtype, stored.data, count);
    return packed ? take_packed(reader, tensor->data, tensor) : QM_OK;
}

static qm_status read_contents(qm_reader *reader, qm_bytes message, const QmPb__Tensor *fields,
                               qm_tensor *out)
{
    QM_TRY(qm_read_dtype(fields->data_type, &out->dtype, reader->err));
    out->shape = (qm_shape){.rank = (int)QM_MIN(fields->n_dims, INT32_MAX)};
    for (size_t i = 0; i < QM_MIN(fields->n_dims, QM_MAX_RANK); i++)
        out->shape.dims[i] = fields->dims[i];
    QM_TRY(qm_shape_check(&out->shape, reader->err));

    qm_bytes raw;
    if (fields->data_location == QM_DATA_LOCATION_EXTERNAL)
        QM_TRY(find_external(reader, fields, qm_stored_bytes(out), &raw));
    else if (!qm_wire_next(&message, QM_TENSOR_RAW_DATA, &raw))
        return take_typed(reader, fields, out);
    return take_raw(reader, raw, out);
}

qm_status qm_read_tensor(qm_reader *reader, qm_bytes message, qm_tensor *out,
                         const QmPb__Tensor **fields)
{
    qm_status status;
    *fields = qm_wire_decode(&qm_pb__tensor__descriptor, message, 1U << QM_TENSOR_RAW_DATA,
                             &reader->module->arena, &status, reader->err);
    if (!*fields)
        return status;
    QM_TRY_AT(read_contents(reader, message, *fields, out), reader->err, "tensor '%s'",
              qm_text_or_empty((*fields)->name));
    return QM_OK;
}

static qm_status read_tensor_file(qm_reader *reader, qm_tensor *out, char **name)
{
    const char *path = reader->module->path;
    qm_bytes file;
    qm_tensor borrowed;
    const QmPb__Tensor *fields;
    QM_TRY(qm_reader_map(reader, path, &file));
    QM_TRY_AT(qm_read_tensor(reader, file, &borrowed, &fields), reader->err, "%s", path);
    QM_TRY(qm_tensor_copy(out, &borrowed, reader->err));
    *name = strdup(qm_text_or_empty(fields->name));
    if (*name)
        return QM_OK;
    free(out->data);
    out->data = NULL;
    return QM_NOMEM(reader->err);
}

qm_status qm_onnx_read_tensor(const char *path, qm_tensor *out, char **name, qm_error *err)
{
    *out = (qm_tensor){0};
    *name = NULL;
    qm_reader reader = {.err = err};
    QM_TRY(qm_module_create(path, &reader.module, err));
    const qm_status status = read_tensor_file(&reader, out, name);
    qm_map_free(&reader.external_files);
    qm_module_release(reader.module);
    return status;
}
