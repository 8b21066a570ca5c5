/* What the operators on float32 tensors share: checks, views and small loops. */
#ifndef QM_OPS_FLOATS_H
#define QM_OPS_FLOATS_H

#include "ops/rules.h"

/* Which of `names` a string attribute holds. The first is the default. */
qm_status qm_attr_choice(const qm_call *call, const char *attribute, const char *const *names,
                         size_t count, size_t *index);

/* For an operator whose later outputs are optional, but whose first is not. */
qm_status qm_require_first_output(const qm_call *call);
/* Each accepts an input that is left out. */
qm_status qm_require_any_float(const qm_call *call, size_t input);
qm_status qm_require_rank_between(const qm_call *call, size_t input, int least, int most);
qm_status qm_require_dims(const qm_call *call, size_t input, qm_shape shape);

/* NULL for an input or an output that is left out. */
static inline const float *qm_floats_in(const qm_call *call, size_t input)
{
    return call->in[input] ? call->in[input]->data : NULL;
}

static inline float *qm_floats_out(const qm_call *call, size_t output)
{
    return call->out[output].dtype == QM_UNDEFINED ? NULL : call->out[output].data;
}

static inline size_t qm_dim(const qm_tensor *tensor, int axis)
{
    return (size_t)tensor->shape.dims[axis < 0 ? axis + tensor->shape.rank : axis];
}

/* A tensor seen as [outer, size, inner] around one of its axes. */
typedef struct {
    size_t outer, size, inner;
} qm_around;

qm_around qm_around_axis(const qm_tensor *tensor, int axis);

/* A lane is the elements along that axis; there are outer * inner of them. */
static inline size_t qm_lane_element(qm_around around, size_t lane, size_t position)
{
    return (lane / around.inner * around.size + position) * around.inner + lane % around.inner;
}

/* The first `count` elements of a tensor broadcast to `to`. NULL if there is no memory. */
const float *qm_broadcast_floats(const qm_call *call, const qm_tensor *tensor, const qm_shape *to,
                                 size_t count);

double qm_sum_floats(const float *x, size_t count);
/* The sum of (x[i] - centre)^2. */
double qm_sum_squares(const float *x, size_t count, float centre);
/* y[i] += factor * x[i] */
void qm_add_scaled(float *restrict y, const float *restrict x, float factor, size_t count);
/* Over `count` elements that are `stride` apart. `y` may be `x`. */
void qm_softmax(const float *x, float *y, size_t count, size_t stride);
void qm_log_softmax(const float *x, float *y, size_t count, size_t stride);

#endif
