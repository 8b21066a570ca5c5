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

/* Many tensors can point at the same external bytes. */
static qm_status count_copy(qm_reader *reader, size_t bytes)
{
    enum { FREE_BYTES = 512 << 20, BYTES_PER_FILE_BYTE = 32 };
    reader->copied_bytes += bytes;
    if (reader->copied_bytes >
        FREE_BYTES + (uint64_t)BYTES_PER_FILE_BYTE * reader->module->file_bytes)
        return QM_FAIL(reader->err, QM_ERR_UNSUPPORTED,
                       "the tensors repeat their files' bytes more than %d times",
                       BYTES_PER_FILE_BYTE);
    return QM_OK;
}

static qm_status take_packed(qm_reader *reader, const uint8_t *stream, qm_tensor *tensor)
{
    QM_TRY(count_copy(reader, qm_tensor_bytes(tensor)));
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
    QM_TRY(count_copy(reader, raw.size));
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
        QM_TRY(qm_find_external(reader, fields, qm_stored_bytes(out), &raw));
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
