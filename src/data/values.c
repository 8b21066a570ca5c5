#include "data/values.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "scheme/format.h"

static bool is_integer(qm_dtype dtype)
{
    return qm_dtype_size(dtype) > 0 && !qm_dtype_is_float(dtype) && dtype != QM_BOOL;
}

/* The coordinates of an element, as "[0,2,17]". */
static qm_shape_string element_text(const qm_shape *shape, size_t index)
{
    qm_shape place = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        place.dims[axis] = (int64_t)(index % (size_t)shape->dims[axis]);
        index /= (size_t)shape->dims[axis];
    }
    return qm_shape_text(&place);
}

qm_status qm_values_check_type(const qm_port *port, qm_dtype dtype, qm_error *err)
{
    if (dtype == port->dtype || (is_integer(dtype) && is_integer(port->dtype)) ||
        (qm_dtype_is_float(dtype) && qm_dtype_is_float(port->dtype)) ||
        qm_values_need_encoding(port, dtype))
        return QM_OK;
    return QM_FAIL(err, QM_ERR_DATA, "input '%s' takes %s, but the data is %s", port->name,
                   qm_dtype_name(port->dtype), qm_dtype_name(dtype));
}

qm_status qm_values_check_fit(const qm_port *port, const qm_tensor *tensor, qm_error *err)
{
    QM_TRY(qm_values_check_type(port, tensor->dtype, err));
    return qm_port_check(&(qm_port){port->name, tensor->dtype, .shape = port->shape}, tensor, err);
}

/* Doubles round past 2^53, but no integer that wrapped lands that near to where it was. */
static qm_status check_unchanged(const qm_port *port, const qm_tensor *before,
                                 const qm_tensor *after, qm_error *err)
{
    const size_t count = qm_tensor_count(before);
    for (size_t i = 0; i < count; i++)
        if (qm_tensor_double(before, i) != qm_tensor_double(after, i))
            return QM_FAIL(err, QM_ERR_DATA,
                           "input '%s' takes %s, which cannot hold the %s value %.0f of element %s",
                           port->name, qm_dtype_name(after->dtype), qm_dtype_name(before->dtype),
                           qm_tensor_double(before, i), element_text(&before->shape, i).text);
    return QM_OK;
}

qm_status qm_values_encode(const qm_port *port, const qm_tensor *numbers, qm_tensor *codes,
                           qm_error *err)
{
    const qm_affine affine = {port->scale, port->zero_point};
    const qm_format format = qm_format_of(port->dtype);
    *codes = (qm_tensor){port->dtype, numbers->shape, NULL};
    QM_TRY(qm_values_check_finite(port, numbers, err));
    QM_TRY(qm_tensor_alloc(codes, err));
    for (size_t i = 0, count = qm_tensor_count(numbers); i < count; i++)
        ((uint8_t *)codes->data)[i] =
            (uint8_t)qm_encode((float)qm_tensor_double(numbers, i), affine, &format);
    return QM_OK;
}

qm_status qm_values_decode(const qm_port *port, const qm_tensor *codes, qm_tensor *numbers,
                           qm_error *err)
{
    const qm_affine affine = {port->scale, port->zero_point};
    *numbers = (qm_tensor){QM_FLOAT32, codes->shape, NULL};
    QM_TRY(qm_tensor_alloc(numbers, err));
    for (size_t i = 0, count = qm_tensor_count(codes); i < count; i++)
        ((float *)numbers->data)[i] = qm_decode((int32_t)qm_tensor_int(codes, i), affine);
    return QM_OK;
}

static qm_status cast(const qm_port *port, const qm_tensor *from, qm_tensor *to, qm_error *err)
{
    *to = (qm_tensor){port->dtype, from->shape, NULL};
    QM_TRY(qm_tensor_alloc(to, err));
    qm_convert(port->dtype, to->data, from->dtype, from->data, qm_tensor_count(from));
    return is_integer(port->dtype) ? check_unchanged(port, from, to, err) : QM_OK;
}

qm_status qm_values_convert(const qm_port *port, qm_tensor *tensor, qm_error *err)
{
    if (tensor->dtype == port->dtype)
        return QM_OK;
    QM_TRY(qm_values_check_type(port, tensor->dtype, err));
    qm_tensor converted;
    const qm_status status = qm_values_need_encoding(port, tensor->dtype)
                                 ? qm_values_encode(port, tensor, &converted, err)
                                 : cast(port, tensor, &converted, err);
    free(tensor->data);
    *tensor = converted;
    return status;
}

/* The usual case, in a form that vectorizes. */
static bool all_finite(const float *values, size_t count)
{
    int finite = 1;
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) <= FLT_MAX;
    return finite;
}

qm_status qm_values_check_finite(const qm_port *port, const qm_tensor *tensor, qm_error *err)
{
    const size_t count = qm_tensor_count(tensor);
    if (!qm_dtype_is_float(tensor->dtype) ||
        (tensor->dtype == QM_FLOAT32 && all_finite(tensor->data, count)))
        return QM_OK;
    for (size_t i = 0; i < count; i++) {
        const double value = qm_tensor_double(tensor, i);
        if (!isfinite(value))
            return QM_FAIL(err, QM_ERR_DATA, "input '%s' (%s): element %s is %s", port->name,
                           qm_dtype_name(tensor->dtype), element_text(&tensor->shape, i).text,
                           isnan(value) ? "NaN" : "infinite");
    }
    return QM_OK;
}
