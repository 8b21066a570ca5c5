/* Cutting tensors into parts, and joining parts. */
#include "ops/families.h"
#include "ops/lists.h"
#include "ops/view.h"

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t low, int64_t high)
{
    const int64_t from_start = bound < 0 ? bound + size : bound;
    return QM_MIN(QM_MAX(from_start, low), high);
}

static qm_range clamp_range(int64_t start, int64_t end, int64_t step, int64_t size)
{
    if (step > 0) {
        start = clamp_bound(start, size, 0, size);
        end = clamp_bound(end, size, 0, size);
        return (qm_range){start, end > start ? (end - start - 1) / step + 1 : 0, step};
    }
    start = clamp_bound(start, size, 0, size - 1);
    end = clamp_bound(end, size, -1, size - 1);
    return (qm_range){start, end < start ? (end - start + 1) / step + 1 : 0, step};
}

qm_status qm_slice_ranges(const qm_call *call, qm_range *ranges)
{
    const qm_shape *x = &call->in[0]->shape;
    qm_list starts, ends, list, steps;
    QM_TRY(qm_input_list(call, 1, &starts));
    QM_TRY(qm_input_list(call, 2, &ends));
    QM_TRY(qm_input_list(call, 3, &list));
    QM_TRY(qm_input_list(call, 4, &steps));
    QM_REQUIRE(call, starts.count <= x->rank, "there are %d starts for a rank of %d", starts.count,
               x->rank);
    for (size_t input = 2; input <= 4; input++)
        QM_TRY(qm_require_count(call, input, (size_t)starts.count));
    qm_axes axes = qm_first_axes(starts.count);
    if (call->in[3])
        QM_TRY(qm_resolve_axes(call, &list, x->rank, &axes));

    for (int axis = 0; axis < x->rank; axis++)
        ranges[axis] = (qm_range){0, x->dims[axis], 1};
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.items[i];
        const int64_t step = call->in[4] ? steps.items[i] : 1;
        QM_REQUIRE(call, step != 0, "the step of axis %d is 0", axis);
        ranges[axis] = clamp_range(starts.items[i], ends.items[i], step, x->dims[axis]);
    }
    return QM_OK;
}

static qm_status slice_shape(const qm_call *call)
{
    qm_range ranges[QM_MAX_RANK] = {0};
    QM_TRY(qm_slice_ranges(call, ranges));
    qm_shape *shape = &call->out[0].shape;
    *shape = call->in[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = ranges[axis].count;
    return QM_OK;
}

static qm_status slice(const qm_call *call)
{
    qm_range ranges[QM_MAX_RANK] = {0};
    QM_TRY(qm_slice_ranges(call, ranges));
    qm_view view = qm_view_of(call->in[0]);
    for (int axis = 0; axis < view.shape.rank; axis++)
        view = qm_view_slice(view, axis, ranges[axis].start, ranges[axis].count, ranges[axis].step);
    qm_view_copy(qm_view_of(call->out), view);
    return QM_OK;
}

/* Without stated sizes, the parts are equal but for a shorter last one. */
static int64_t part_size(const qm_call *call, int axis, size_t part)
{
    if (call->in[1])
        return qm_tensor_int(call->in[1], part);
    const size_t whole = (size_t)call->in[0]->shape.dims[axis];
    const size_t each = qm_divide_up(whole, call->node->output_count);
    return (int64_t)QM_MIN(each, whole - QM_MIN(whole, each * part));
}

static qm_status split_shape(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    const size_t parts = call->node->output_count;
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, parts));
    QM_REQUIRE(call, qm_attr_int(call->node, "num_outputs", (int64_t)parts) == (int64_t)parts,
               "'num_outputs' is not the number of outputs, %zu", parts);
    int64_t left = x->shape.dims[axis];
    for (size_t i = 0; i < parts && left >= 0; i++) {
        const int64_t size = part_size(call, axis, i);
        call->out[i].shape = x->shape;
        call->out[i].shape.dims[axis] = size;
        left = size < 0 ? -1 : left - size;
    }
    QM_REQUIRE(call, left == 0, "the parts do not add up to axis %d of shape %s", axis,
               QM_SHAPE_OF(x));
    return QM_OK;
}

static qm_status split(const qm_call *call)
{
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    const qm_view whole = qm_view_of(call->in[0]);
    int64_t start = 0;
    for (size_t i = 0; i < call->node->output_count; i++) {
        const int64_t size = part_size(call, axis, i);
        if (call->out[i].dtype != QM_UNDEFINED)
            qm_view_copy(qm_view_of(&call->out[i]), qm_view_slice(whole, axis, start, size, 1));
        start += size;
    }
    return QM_OK;
}

static qm_status concat_shape(const qm_call *call)
{
    int axis;
    QM_REQUIRE(call, qm_attr_find(call->node, "axis"), "it has no 'axis'");
    QM_TRY(qm_call_axis(call, 0, &axis));
    qm_shape pattern = call->in[0]->shape, shape = pattern;
    pattern.dims[axis] = QM_UNKNOWN;
    for (size_t i = 1; i < call->node->input_count; i++) {
        const qm_tensor *part = call->in[i];
        QM_REQUIRE(call, part, "input %zu is missing", i);
        QM_TRY(qm_require_type(call, i, call->in[0]->dtype));
        QM_REQUIRE(call, qm_shape_fits(&part->shape, &pattern),
                   "input %zu has shape %s, but must have %s", i, QM_SHAPE_OF(part),
                   qm_shape_text(&pattern).text);
        shape.dims[axis] += part->shape.dims[axis];
        QM_TRY(qm_shape_check(&shape, call->err));
    }
    call->out[0].shape = shape;
    return QM_OK;
}

static qm_status concat(const qm_call *call)
{
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    const qm_view whole = qm_view_of(call->out);
    int64_t start = 0;
    for (size_t i = 0; i < call->node->input_count; i++) {
        const int64_t size = call->in[i]->shape.dims[axis];
        qm_view_copy(qm_view_slice(whole, axis, start, size, 1), qm_view_of(call->in[i]));
        start += size;
    }
    return QM_OK;
}

static int concat_rank(const qm_node *node)
{
    int rank = QM_UNKNOWN;
    for (size_t i = 0; i < node->input_count && rank == QM_UNKNOWN; i++)
        if (qm_node_input(node, i))
            rank = qm_node_input(node, i)->tensor.shape.rank;
    return rank;
}

const qm_op qm_slice_ops[] = {
    QM_OP(Slice, 3, 5, slice_shape, slice, QM_FLOW_SELECTS,
          .shape_inputs = QM_INPUT(1) | QM_INPUT(2) | QM_INPUT(3) | QM_INPUT(4),
          .rank = qm_rank_of_input),
    QM_OP(Split, 1, 2, split_shape, split, QM_FLOW_SELECTS, .optional_outputs = QM_VARIADIC,
          .shape_inputs = QM_INPUT(1), .rank = qm_rank_of_input),
    QM_OP(Concat, 1, QM_VARIADIC, concat_shape, concat, QM_FLOW_SELECTS, .rank = concat_rank),
    {0},
};
