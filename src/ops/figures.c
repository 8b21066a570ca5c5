/* Regular figures: sequences, one-hot rows, diagonals and triangles. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/view.h"

/* Unsigned, since the distance between two int64 may not be one. */
static int64_t integer_steps(int64_t start, int64_t limit, int64_t delta)
{
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    const uint64_t distance = (uint64_t)QM_MAX(start, limit) - (uint64_t)QM_MIN(start, limit);
    const uint64_t steps = (distance - 1) / (delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta) + 1;
    return (int64_t)QM_MIN(steps, INT64_MAX);
}

static int64_t real_steps(double start, double limit, double delta)
{
    const double steps = ceil((limit - start) / delta);
    return steps > 0 ? qm_load_int(QM_FLOAT64, &steps, 0) : 0;
}

static qm_status range_shape(const qm_call *call)
{
    const qm_tensor *start = call->in[0], *limit = call->in[1], *delta = call->in[2];
    for (size_t input = 0; input < 3; input++) {
        QM_TRY(qm_require_type(call, input, start->dtype));
        QM_TRY(qm_require_count(call, input, 1));
    }
    QM_REQUIRE(call, qm_tensor_double(delta, 0) != 0, "the step is 0");
    const int64_t steps = qm_dtype_is_float(start->dtype)
                              ? real_steps(qm_tensor_double(start, 0), qm_tensor_double(limit, 0),
                                           qm_tensor_double(delta, 0))
                              : integer_steps(qm_tensor_int(start, 0), qm_tensor_int(limit, 0),
                                              qm_tensor_int(delta, 0));
    call->out[0].shape = (qm_shape){1, {steps}};
    return QM_OK;
}

static qm_status range(const qm_call *call)
{
    const qm_tensor *y = call->out;
    const size_t count = qm_tensor_count(y);
    if (qm_dtype_is_float(y->dtype)) {
        const double start = qm_tensor_double(call->in[0], 0),
                     delta = qm_tensor_double(call->in[2], 0);
        for (size_t i = 0; i < count; i++)
            qm_store_double(y->dtype, y->data, i, start + (double)i * delta);
    } else {
        const uint64_t start = (uint64_t)qm_tensor_int(call->in[0], 0),
                       delta = (uint64_t)qm_tensor_int(call->in[2], 0);
        for (size_t i = 0; i < count; i++)
            qm_store_int(y->dtype, y->data, i, (int64_t)(start + i * delta));
    }
    return QM_OK;
}

static qm_status one_hot_axis(const qm_call *call, int *out)
{
    return qm_resolve_axis(call, qm_attr_int(call->node, "axis", -1), call->in[0]->shape.rank + 1,
                           out);
}

static qm_status one_hot_shape(const qm_call *call)
{
    const qm_shape *indices = &call->in[0]->shape;
    int axis;
    QM_TRY(qm_require_room(call, indices->rank + 1));
    QM_TRY(one_hot_axis(call, &axis));
    QM_TRY(qm_require_count(call, 1, 1));
    QM_TRY(qm_require_count(call, 2, 2));
    qm_shape shape = {0};
    qm_shape_append(&shape, indices, 0, axis);
    shape.dims[shape.rank++] = qm_tensor_int(call->in[1], 0);
    qm_shape_append(&shape, indices, axis, indices->rank);
    call->out[0].shape = shape;
    return QM_OK;
}

/* An index outside the depth is allowed, and leaves its row off. */
static qm_status one_hot(const qm_call *call)
{
    const qm_tensor *y = call->out, *values = call->in[2];
    const size_t size = qm_dtype_size(y->dtype);
    int axis;
    QM_TRY(one_hot_axis(call, &axis));
    const qm_around around = qm_around_axis(y, axis);
    const int64_t depth = y->shape.dims[axis];
    qm_view_fill(qm_view_of(y), values);
    for (size_t lane = 0; lane < around.outer * around.inner; lane++) {
        const int64_t index = qm_tensor_int(call->in[0], lane);
        if (index < -depth || index >= depth)
            continue;
        const size_t at =
            qm_lane_element(around, lane, (size_t)(index < 0 ? index + depth : index));
        memcpy((char *)y->data + at * size, (const char *)values->data + size, size);
    }
    return QM_OK;
}

static qm_dtype one_hot_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, 2)->tensor.dtype;
}

static int one_hot_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node);
    return rank == QM_UNKNOWN ? rank : rank + 1;
}

/* Diagonals beyond these miss the matrix just the same, and nearer ones are safe to add to. */
static int64_t clamp_diagonal(const qm_tensor *matrices, int64_t k)
{
    const int64_t rows = (int64_t)qm_dim(matrices, -2), columns = (int64_t)qm_dim(matrices, -1);
    return QM_MIN(QM_MAX(k, -rows), columns);
}

static qm_status eye_shape(const qm_call *call)
{
    QM_TRY(qm_require_rank_between(call, 0, 2, 2));
    return qm_shape_of_input(call);
}

static qm_status eye(const qm_call *call)
{
    const qm_tensor *y = call->out;
    const int64_t rows = y->shape.dims[0], columns = y->shape.dims[1];
    const int64_t k = clamp_diagonal(y, qm_attr_int(call->node, "k", 0));
    qm_view_fill(qm_view_of(y), NULL);
    for (int64_t row = QM_MAX(-k, 0); row < rows && row + k < columns; row++)
        qm_store_int(y->dtype, y->data, (size_t)(row * columns + row + k), 1);
    return QM_OK;
}

static qm_dtype eye_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_attr_dtype(node, "dtype", qm_node_input(node, 0)->tensor.dtype);
}

static qm_status triangle_shape(const qm_call *call)
{
    QM_TRY(qm_require_rank_between(call, 0, 2, QM_MAX_RANK));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, 1));
    return qm_shape_of_input(call);
}

static qm_status triangle(const qm_call *call)
{
    const qm_tensor *y = call->out;
    const bool upper = qm_attr_int(call->node, "upper", 1);
    const int64_t k = clamp_diagonal(y, call->in[1] ? qm_tensor_int(call->in[1], 0) : 0);
    const size_t rows = qm_dim(y, -2), columns = qm_dim(y, -1), size = qm_dtype_size(y->dtype);
    QM_TRY(qm_copy_input(call));
    for (size_t row = 0, all_rows = qm_tensor_count(y) / columns; row < all_rows; row++) {
        const int64_t diagonal = (int64_t)(row % rows) + k;
        const size_t border = QM_MIN((size_t)QM_MAX(diagonal + !upper, 0), columns);
        const size_t first = upper ? 0 : border, end = upper ? border : columns;
        memset((char *)y->data + (row * columns + first) * size, 0, (end - first) * size);
    }
    return QM_OK;
}

const qm_op qm_figures_ops[] = {
    QM_OP(Range, 3, 3, range_shape, range, .shape_inputs = QM_INPUT(0) | QM_INPUT(1) | QM_INPUT(2),
          .rank = qm_rank_one),
    QM_OP(OneHot, 3, 3, one_hot_shape, one_hot, .shape_inputs = QM_INPUT(1),
          .index_inputs = QM_INPUT(0) | QM_INPUT(2), .type = one_hot_type, .rank = one_hot_rank),
    QM_OP(EyeLike, 1, 1, eye_shape, eye, QM_FLOW_MEASURES, .type = eye_type, .rank = qm_rank_two),
    QM_OP(Trilu, 1, 2, triangle_shape, triangle, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input),
    {0},
};
