/* What the operators on float32 tensors share: checks and views. */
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

/* Every input is left out or has the float type of input 0, but for those in the mask `others`. */
qm_status qm_require_floats_except(const qm_call *call, uint32_t others);
/* The one integer that an input holds. If it is left out, *value stays as it is. */
qm_status qm_read_scalar(const qm_call *call, size_t input, int64_t least, int64_t *value);

/* A shape from its dimensions, of which qm_require_dims() lets QM_ANY be anything. */
#define QM_ANY SIZE_MAX
#define QM_DIMS(...) qm_shape_from((size_t[]){__VA_ARGS__}, QM_COUNT(((size_t[]){__VA_ARGS__})))
qm_shape qm_shape_from(const size_t *dims, size_t rank);

/* The value of an input that is an index, refused unless it is below `limit`. */
qm_status qm_read_index(const qm_call *call, size_t input, size_t element, size_t limit,
                        size_t *index);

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

/* Maps a lane: `count` elements that are `stride` apart. */
typedef void qm_lane_fn(const float *x, float *y, size_t count, size_t stride);
void qm_map_lanes(const qm_tensor *x, int axis, qm_lane_fn *apply, float *y);

#endif
