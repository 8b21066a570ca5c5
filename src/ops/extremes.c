/* Finding the largest or smallest elements along an axis. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/keys.h"
#include "ops/lists.h"

/* Keys of one lane, turned so that the larger key is the one that is sought. */
static void load_keys(const qm_tensor *x, qm_around around, size_t lane, bool largest,
                      int64_t *keys)
{
    qm_sort_keys(x, qm_lane_element(around, lane, 0), around.inner, around.size, keys);
    for (size_t i = 0; !largest && i < around.size; i++)
        keys[i] = ~keys[i];
}

static qm_status arg_shape(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    qm_axes axes = {.count = 1};
    QM_TRY(qm_call_axis(call, 0, &axes.items[0]));
    QM_REQUIRE(call, qm_dim(x, axes.items[0]) > 0, "axis %d of shape %s is empty", axes.items[0],
               QM_SHAPE_OF(x));
    axes.has[axes.items[0]] = true;
    call->out[0].shape = qm_reduced_shape(&x->shape, &axes, qm_attr_int(call->node, "keepdims", 1));
    return QM_OK;
}

static qm_status find_extreme(const qm_call *call, bool largest)
{
    const bool last = qm_attr_int(call->node, "select_last_index", 0);
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    const qm_around around = qm_around_axis(call->in[0], axis);
    int64_t *keys = QM_NEW(call->scratch, int64_t, around.size), *y = call->out[0].data;
    if (!keys)
        return QM_NOMEM(call->err);
    for (size_t lane = 0; lane < around.outer * around.inner; lane++) {
        load_keys(call->in[0], around, lane, largest, keys);
        int64_t best = keys[0], found = 0;
        for (size_t i = 1; i < around.size; i++) {
            found = keys[i] > best || (last && keys[i] == best) ? (int64_t)i : found;
            best = QM_MAX(best, keys[i]);
        }
        y[lane] = found;
    }
    return QM_OK;
}

static qm_status arg_max(const qm_call *call)
{
    return find_extreme(call, true);
}

static qm_status arg_min(const qm_call *call)
{
    return find_extreme(call, false);
}

static int arg_rank(const qm_node *node)
{
    const int rank = qm_rank_of_input(node);
    return rank == QM_UNKNOWN || qm_attr_int(node, "keepdims", 1) ? rank : rank - 1;
}

static qm_status top_shape(const qm_call *call)
{
    qm_shape shape = call->in[0]->shape;
    int axis;
    QM_TRY(qm_call_axis(call, -1, &axis));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, 1));
    const int64_t k = qm_tensor_int(call->in[1], 0);
    QM_REQUIRE(call, k >= 0 && k <= shape.dims[axis],
               "axis %d of shape %s has no %" PRId64 " elements", axis, QM_SHAPE_OF(call->in[0]),
               k);
    shape.dims[axis] = k;
    call->out[0].shape = call->out[1].shape = shape;
    return QM_OK;
}

/* Of equal elements, the earlier one goes first. */
static bool goes_before(const int64_t *keys, size_t a, size_t b)
{
    return keys[a] > keys[b] || (keys[a] == keys[b] && a < b);
}

/* Puts `item` in the hole at `at` of a heap whose root is the item that goes last. */
static void sift_down(const int64_t *keys, size_t *heap, size_t count, size_t at, size_t item)
{
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && goes_before(keys, heap[child], heap[child + 1]);
        if (!goes_before(keys, item, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* The first k positions in order, for k > 0, in time count * log(k). */
static void select_top(const int64_t *keys, size_t count, size_t *top, size_t k)
{
    for (size_t i = k; i-- > 0;)
        sift_down(keys, top, k, i, i);
    for (size_t i = k; i < count; i++)
        if (goes_before(keys, i, top[0]))
            sift_down(keys, top, k, 0, i);
    for (size_t left = k - 1; left > 0; left--) {
        const size_t item = top[left];
        top[left] = top[0];
        sift_down(keys, top, left, 0, item);
    }
}

static qm_status top_k(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *values = &call->out[0], *indices = &call->out[1];
    const bool largest = qm_attr_int(call->node, "largest", 1);
    const size_t size = qm_dtype_size(x->dtype);
    int axis;
    QM_TRY(qm_call_axis(call, -1, &axis));
    const qm_around from = qm_around_axis(x, axis), to = qm_around_axis(values, axis);
    int64_t *keys = QM_NEW(call->scratch, int64_t, from.size);
    size_t *top = QM_NEW(call->scratch, size_t, to.size);
    if (!keys || !top)
        return QM_NOMEM(call->err);
    for (size_t lane = 0; lane < from.outer * from.inner; lane++) {
        load_keys(x, from, lane, largest, keys);
        select_top(keys, from.size, top, to.size);
        const size_t source = qm_lane_element(from, lane, 0), first = qm_lane_element(to, lane, 0);
        for (size_t i = 0, at = first; i < to.size; i++, at += to.inner) {
            if (values->dtype != QM_UNDEFINED)
                memcpy((char *)values->data + at * size,
                       (const char *)x->data + (source + top[i] * from.inner) * size, size);
            if (indices->dtype != QM_UNDEFINED)
                ((int64_t *)indices->data)[at] = (int64_t)top[i];
        }
    }
    return QM_OK;
}

const qm_op qm_extremes_ops[] = {
    QM_OP(ArgMax, 1, 1, arg_shape, arg_max, .type = qm_type_int64, .rank = arg_rank),
    QM_OP(ArgMin, 1, 1, arg_shape, arg_min, .type = qm_type_int64, .rank = arg_rank),
    QM_OP(TopK, 2, 2, top_shape, top_k, QM_FLOW_SELECTS, .optional_outputs = 1,
          .shape_inputs = QM_INPUT(1), .type = qm_type_then_indices, .rank = qm_rank_of_input),
    {0},
};
