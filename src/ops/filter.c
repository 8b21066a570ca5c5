/* Operators that keep some of their input, so that the data decides the shape of the result. */
#include <stdlib.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/keys.h"
#include "ops/lists.h"
#include "ops/places.h"

/* Input 0 and its axis. Without an `axis`, that is the input flattened. */
static qm_status find_axis(const qm_call *call, qm_tensor *x, int *axis)
{
    *x = *call->in[0];
    if (qm_attr_find(call->node, "axis"))
        return qm_call_axis(call, 0, axis);
    x->shape = (qm_shape){1, {(int64_t)qm_tensor_count(x)}};
    *axis = 0;
    return QM_OK;
}

/* Makes output 0 from the chosen slices of x. */
static qm_status keep_slices(const qm_call *call, const qm_tensor *x, int axis,
                             const size_t *chosen, size_t count)
{
    qm_tensor *y = call->out;
    if (y->dtype == QM_UNDEFINED)
        return QM_OK;
    y->shape = x->shape;
    y->shape.dims[axis] = (int64_t)count;
    QM_TRY(qm_tensor_alloc(y, call->err));
    qm_take(y->data, x, axis, chosen, count);
    return QM_OK;
}

/* The positions of the elements that are not zero, in scratch memory. */
static qm_status find_nonzero(const qm_call *call, const qm_tensor *x, size_t **positions,
                              size_t *count)
{
    qm_tensor flags;
    QM_TRY(qm_scratch_copy(call, x, QM_BOOL, &flags));
    const size_t total = qm_tensor_count(x);
    *positions = QM_NEW(call->scratch, size_t, total);
    if (!*positions)
        return QM_NOMEM(call->err);
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (((const uint8_t *)flags.data)[i])
            (*positions)[(*count)++] = i;
    return QM_OK;
}

static qm_status nonzero(const qm_call *call)
{
    const qm_shape *shape = &call->in[0]->shape;
    size_t *positions, count;
    QM_TRY(find_nonzero(call, call->in[0], &positions, &count));
    call->out[0].shape = (qm_shape){2, {shape->rank, (int64_t)count}};
    QM_TRY(qm_tensor_alloc(call->out, call->err));
    int64_t *y = call->out[0].data;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        for (size_t i = 0; i < count; i++) {
            y[(size_t)axis * count + i] = (int64_t)positions[i] % shape->dims[axis];
            positions[i] /= (size_t)shape->dims[axis];
        }
    }
    return QM_OK;
}

static qm_status compress(const qm_call *call)
{
    qm_tensor x;
    int axis;
    size_t *positions, count, last;
    QM_TRY(find_axis(call, &x, &axis));
    QM_TRY(qm_require_type(call, 1, QM_BOOL));
    QM_TRY(find_nonzero(call, call->in[1], &positions, &count));
    if (count > 0)
        QM_TRY(qm_resolve_index(call, (int64_t)positions[count - 1], x.shape.dims[axis], &last));
    return keep_slices(call, &x, axis, positions, count);
}

/* A slice of Unique's input. After sorting, the first of each run of equals stands for the run. */
typedef struct {
    const int64_t *keys;
    size_t length, position;
    size_t copies; /* of the first of a run */
} slice;

static int compare_keys(const slice *a, const slice *b)
{
    for (size_t i = 0; i < a->length; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static int compare_positions(const slice *a, const slice *b)
{
    return (a->position > b->position) - (a->position < b->position);
}

static int by_value(const void *a, const void *b)
{
    const int order = compare_keys(a, b);
    return order ? order : compare_positions(a, b);
}

static int runs_by_position(const void *a, const void *b)
{
    return compare_positions(*(slice *const *)a, *(slice *const *)b);
}

/* NULL if there is no memory. */
static slice *sort_slices(const qm_tensor *x, qm_around around, qm_arena *arena)
{
    const size_t length = around.outer * around.inner;
    int64_t *keys = QM_NEW(arena, int64_t, qm_tensor_count(x));
    slice *slices = QM_NEW(arena, slice, around.size);
    if (!keys || !slices)
        return NULL;
    for (size_t i = 0; i < around.size; i++) {
        slices[i] = (slice){keys + i * length, length, i, 0};
        for (size_t outer = 0; outer < around.outer; outer++)
            qm_sort_keys(x, (outer * around.size + i) * around.inner, 1, around.inner,
                         keys + i * length + outer * around.inner);
    }
    qsort(slices, around.size, sizeof *slices, by_value);
    return slices;
}

static size_t find_runs(slice *slices, size_t count, slice **runs)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_keys(&slices[i - 1], &slices[i]) != 0)
            runs[found++] = &slices[i];
        runs[found - 1]->copies++;
    }
    return found;
}

static qm_status describe_runs(const qm_call *call, slice *const *runs, size_t count, size_t total)
{
    for (size_t output = 1; output <= 3; output++) {
        qm_tensor *list = &call->out[output];
        list->shape = (qm_shape){1, {(int64_t)(output == 2 ? total : count)}};
        list->data = NULL;
        if (list->dtype != QM_UNDEFINED)
            QM_TRY(qm_tensor_alloc(list, call->err));
    }
    int64_t *firsts = call->out[1].data, *inverse = call->out[2].data, *copies = call->out[3].data;
    for (size_t run = 0; run < count; run++) {
        if (firsts)
            firsts[run] = (int64_t)runs[run]->position;
        if (copies)
            copies[run] = (int64_t)runs[run]->copies;
        for (size_t i = 0; inverse && i < runs[run]->copies; i++)
            inverse[runs[run][i].position] = (int64_t)run;
    }
    return QM_OK;
}

static qm_status unique(const qm_call *call)
{
    qm_tensor x;
    int axis;
    QM_TRY(find_axis(call, &x, &axis));
    const qm_around around = qm_around_axis(&x, axis);
    slice *slices = sort_slices(&x, around, call->scratch);
    slice **runs = QM_NEW(call->scratch, slice *, around.size);
    size_t *chosen = QM_NEW(call->scratch, size_t, around.size);
    if (!slices || !runs || !chosen)
        return QM_NOMEM(call->err);
    const size_t count = find_runs(slices, around.size, runs);
    if (!qm_attr_int(call->node, "sorted", 1))
        qsort(runs, count, sizeof *runs, runs_by_position);
    for (size_t run = 0; run < count; run++)
        chosen[run] = runs[run]->position;
    QM_TRY(keep_slices(call, &x, axis, chosen, count));
    return describe_runs(call, runs, count, around.size);
}

static int filtered_rank(const qm_node *node)
{
    return qm_attr_find(node, "axis") ? qm_rank_of_input(node) : 1;
}

const qm_op qm_filter_ops[] = {
    QM_OP(NonZero, 1, 1, NULL, nonzero, .type = qm_type_int64, .rank = qm_rank_two),
    QM_OP(Compress, 2, 2, NULL, compress, QM_FLOW_SELECTS, .shape_inputs = QM_INPUT(1),
          .rank = filtered_rank),
    /* Rounding would change which elements are equal, so codes cannot pass. */
    QM_OP(Unique, 1, 1, NULL, unique, .optional_outputs = 3, .type = qm_type_then_indices,
          .rank = filtered_rank),
    {0},
};
