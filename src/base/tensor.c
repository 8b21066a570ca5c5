#include "base/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

/* See docs/limits.md. An empty tensor costs no memory, but loops still run along its other axes. */
static const int64_t max_elements = QM_MIN((int64_t)1 << 36, PTRDIFF_MAX / 64),
                     max_if_empty = 1 << 30;

size_t qm_shape_span(const qm_shape *shape, int first, int end)
{
    size_t count = 1;
    for (int i = first; i < end; i++)
        count *= (size_t)shape->dims[i];
    return count;
}

size_t qm_shape_count(const qm_shape *shape)
{
    return qm_shape_span(shape, 0, shape->rank);
}

bool qm_shape_equal(const qm_shape *a, const qm_shape *b)
{
    return qm_shape_fits(a, b) && qm_shape_fits(b, a);
}

bool qm_shape_fits(const qm_shape *shape, const qm_shape *pattern)
{
    if (pattern->rank == QM_UNKNOWN)
        return true;
    if (shape->rank != pattern->rank)
        return false;
    for (int i = 0; i < shape->rank; i++)
        if (pattern->dims[i] != QM_UNKNOWN && pattern->dims[i] != shape->dims[i])
            return false;
    return true;
}

qm_status qm_shape_check(const qm_shape *shape, qm_error *err)
{
    if (shape->rank < 0 || shape->rank > QM_MAX_RANK)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "rank %d is outside 0 to %d", shape->rank,
                       QM_MAX_RANK);
    int64_t count = 1, limit = max_elements;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0)
            return QM_FAIL(err, QM_ERR_FORMAT, "dimension %d is negative (%" PRId64 ")", i,
                           shape->dims[i]);
        if (shape->dims[i] == 0)
            limit = QM_MIN(limit, max_if_empty);
        if (__builtin_mul_overflow(count, QM_MAX(shape->dims[i], 1), &count) || count > limit)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "shape %s is too large; the limit is %" PRId64 " elements",
                           qm_shape_text(shape).text, limit);
    }
    return QM_OK;
}

qm_shape_string qm_shape_text(const qm_shape *shape)
{
    if (shape->rank < 0 || shape->rank > QM_MAX_RANK)
        return (qm_shape_string){"[...]"};
    qm_shape_string out = {"["};
    size_t length = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (i > 0)
            out.text[length++] = ',';
        if (shape->dims[i] == QM_UNKNOWN)
            out.text[length++] = '?';
        else
            length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%" PRId64,
                                       shape->dims[i]);
    }
    out.text[length] = ']';
    return out;
}

qm_status qm_tensor_alloc(qm_tensor *tensor, qm_error *err)
{
    tensor->data = NULL;
    QM_TRY(qm_shape_check(&tensor->shape, err));
    tensor->data = qm_alloc_aligned(qm_tensor_bytes(tensor));
    if (!tensor->data)
        return QM_FAIL(err, QM_ERR_NOMEM, "out of memory for a %s tensor of shape %s",
                       qm_dtype_name(tensor->dtype), qm_shape_text(&tensor->shape).text);
    return QM_OK;
}

qm_status qm_tensor_copy(qm_tensor *copy, const qm_tensor *source, qm_error *err)
{
    *copy = *source;
    QM_TRY(qm_tensor_alloc(copy, err));
    qm_convert(copy->dtype, copy->data, source->dtype, source->data, qm_tensor_count(source));
    return QM_OK;
}

qm_status qm_port_check(const qm_port *port, const qm_tensor *tensor, qm_error *err)
{
    QM_TRY_AT(qm_shape_check(&tensor->shape, err), err, "input '%s'", port->name);
    if (tensor->dtype != port->dtype)
        return QM_FAIL(err, QM_ERR_DATA, "input '%s' takes %s, but the data is %s", port->name,
                       qm_dtype_name(port->dtype), qm_dtype_name(tensor->dtype));
    if (!qm_shape_fits(&tensor->shape, &port->shape))
        return QM_FAIL(err, QM_ERR_DATA, "input '%s' takes shape %s, but the data has shape %s",
                       port->name, qm_shape_text(&port->shape).text,
                       qm_shape_text(&tensor->shape).text);
    if (!tensor->data && qm_tensor_count(tensor) > 0)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' has no data", port->name);
    return QM_OK;
}
