#include "data/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

qm_status qm_npy_start(qm_npy *array, qm_error *err)
{
    QM_TRY(qm_npy_header_read(&array->stream, &array->header, err));
    array->held = (qm_tensor){array->header.dtype, array->header.shape, NULL};
    const size_t bytes = qm_tensor_bytes(&array->held);
    QM_TRY(qm_stream_require(&array->stream, bytes, err));
    /* NumPy passes over such bytes, but they mean lost samples or a wrong header. */
    if (array->stream.left > bytes)
        return QM_FAIL(err, QM_ERR_FORMAT,
                       "has %" PRIu64 " bytes after its array of shape %s; it is damaged, or "
                       "several arrays were saved to it",
                       array->stream.left - bytes, qm_shape_text(&array->held.shape).text);
    return QM_OK;
}

static void swap_bytes(uint8_t *elements, size_t count, size_t size)
{
    for (uint8_t *element = elements; count > 0; count--, element += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            const uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

/* Where Fortran order keeps the next element. Steps on in row-major order. */
static size_t take_fortran_index(qm_npy *array)
{
    const qm_shape *shape = &array->header.shape;
    int64_t index = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        index = index * shape->dims[axis] + array->next[axis];
    for (int axis = shape->rank - 1; axis >= 0 && ++array->next[axis] == shape->dims[axis]; axis--)
        array->next[axis] = 0;
    return (size_t)index;
}

static qm_status read_held(qm_npy *array, uint8_t *elements, size_t count, qm_error *err)
{
    qm_tensor *held = &array->held;
    if (!held->data) {
        QM_TRY(qm_tensor_alloc(held, err));
        QM_TRY(qm_stream_read(&array->stream, held->data, qm_tensor_bytes(held), err));
    }
    const size_t size = qm_dtype_size(held->dtype);
    for (size_t i = 0; i < count; i++)
        memcpy(elements + i * size, (uint8_t *)held->data + take_fortran_index(array) * size, size);
    return QM_OK;
}

qm_status qm_npy_read(qm_npy *array, void *elements, size_t count, qm_error *err)
{
    const size_t size = qm_dtype_size(array->header.dtype);
    /* A scalar is held too, which lets it be read again for every sample. */
    if (array->header.fortran || array->header.shape.rank == 0)
        QM_TRY(read_held(array, elements, count, err));
    else
        QM_TRY(qm_stream_read(&array->stream, elements, count * size, err));
    if (array->header.swapped)
        swap_bytes(elements, count, size);
    return QM_OK;
}

void qm_npy_close(qm_npy *array)
{
    qm_stream_close(&array->stream);
    free(array->held.data);
    *array = (qm_npy){0};
}
