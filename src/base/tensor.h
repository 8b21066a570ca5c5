/* Shapes and tensors. */
#ifndef QM_BASE_TENSOR_H
#define QM_BASE_TENSOR_H

#include "base/dtype.h"
#include "base/error.h"

/* The product of dims[first..end). The shape has passed qm_shape_check(). */
size_t qm_shape_span(const qm_shape *shape, int first, int end);
size_t qm_shape_count(const qm_shape *shape);
bool qm_shape_equal(const qm_shape *a, const qm_shape *b);
/* Whether `shape` is one of those that `pattern`, with its unknowns, allows. */
bool qm_shape_fits(const qm_shape *shape, const qm_shape *pattern);

/* Refuses a bad rank, a negative dimension, and a shape too large to count safely: after it, no
 * product of dimensions overflows, even when multiplied by an element size. */
qm_status qm_shape_check(const qm_shape *shape, qm_error *err);

/* For messages: qm_shape_text(&shape).text is "[?,3,224,224]". */
typedef struct {
    char text[QM_MAX_RANK * 21 + 3];
} qm_shape_string;
qm_shape_string qm_shape_text(const qm_shape *shape);

static inline size_t qm_tensor_count(const qm_tensor *tensor)
{
    return qm_shape_count(&tensor->shape);
}

static inline size_t qm_tensor_bytes(const qm_tensor *tensor)
{
    return qm_tensor_count(tensor) * qm_dtype_size(tensor->dtype);
}

static inline double qm_tensor_double(const qm_tensor *tensor, size_t index)
{
    return qm_load_double(tensor->dtype, tensor->data, index);
}

static inline int64_t qm_tensor_int(const qm_tensor *tensor, size_t index)
{
    return qm_load_int(tensor->dtype, tensor->data, index);
}

/* Checks the shape and gives the tensor uninitialized data, to be released with free(). */
qm_status qm_tensor_alloc(qm_tensor *tensor, qm_error *err);
qm_status qm_tensor_copy(qm_tensor *copy, const qm_tensor *source, qm_error *err);

/* Whether the ports have one type, and an element means the same in both. */
static inline bool qm_same_codes(const qm_port *a, const qm_port *b)
{
    return a->dtype == b->dtype && a->scale == b->scale && a->zero_point == b->zero_point;
}

/* Refuses a tensor that `port` cannot take, naming the port and both types or shapes. */
qm_status qm_port_check(const qm_port *port, const qm_tensor *tensor, qm_error *err);

#endif
