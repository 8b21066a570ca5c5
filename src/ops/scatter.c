/* Writing elements by index into a copy of a tensor. */
#include "ops/arithmetic.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/places.h"

typedef enum { NONE, ADD, MULTIPLY, MAX, MIN, MEAN } reduction;

static qm_status scatter_shape(const qm_call *call)
{
    const qm_indexing *indexing = call->node->definition->detail;
    qm_shape updates;
    QM_TRY(indexing->shape(call, &updates));
    QM_TRY(qm_require_dims(call, 2, updates));
    QM_TRY(qm_require_type(call, 2, call->in[0]->dtype));
    return qm_shape_of_input(call);
}

/* Without `combine`, the updates replace what is there. */
static void apply_updates(const qm_tensor *y, const qm_tensor *updates, const qm_places *places,
                          const qm_binary *combine)
{
    const size_t size = places->length * qm_dtype_size(y->dtype);
    for (size_t i = 0; i < places->count; i++) {
        char *to = (char *)y->data + places->blocks[i] * size;
        char *from = (char *)updates->data + i * size;
        if (combine)
            qm_binary_accumulate(combine, y->dtype, to, from, places->length);
        else
            memcpy(to, from, size);
    }
}

static double mean_real(double sum, double terms)
{
    return sum / terms;
}

/* The mean of integers rounds down, where Div rounds toward zero. */
QM_BINARY_INTEGER(mean, int64_t, a / b - (a % b < 0))
QM_BINARY_NATURAL(mean, a / b)
static const qm_binary mean = {NULL, mean_real, mean_integer, mean_natural};

/* The element that was there counts as one term. Sums are wide, so that only the mean rounds. */
static qm_status average_updates(const qm_call *call, const qm_places *places)
{
    const qm_tensor *y = call->out;
    const qm_dtype wide = qm_dtype_is_float(y->dtype) ? QM_FLOAT64
                          : y->dtype == QM_UINT64     ? QM_UINT64
                                                      : QM_INT64;
    qm_tensor sums, updates, terms;
    QM_TRY(qm_scratch_copy(call, call->in[0], wide, &sums));
    QM_TRY(qm_scratch_copy(call, call->in[2], wide, &updates));
    QM_TRY(qm_scratch_copy(call, call->in[0], wide, &terms));
    apply_updates(&sums, &updates, places, &qm_binary_add);

    int64_t one;
    qm_store_int(wide, &one, 0, 1);
    qm_view_fill(qm_view_of(&terms), &(qm_tensor){wide, .data = &one});
    qm_view_fill(qm_view_of(&updates), &(qm_tensor){wide, .data = &one});
    apply_updates(&terms, &updates, places, &qm_binary_add);
    qm_binary_apply(&mean, y, &sums, &terms);
    return QM_OK;
}

static qm_status scatter(const qm_call *call)
{
    static const char *const names[] = {"none", "add", "mul", "max", "min", "mean"};
    static const qm_binary *const combiners[] = {[ADD] = &qm_binary_add,
                                                 [MULTIPLY] = &qm_binary_multiply,
                                                 [MAX] = &qm_binary_larger,
                                                 [MIN] = &qm_binary_smaller};
    const qm_indexing *indexing = call->node->definition->detail;
    size_t kind;
    qm_places places;
    QM_TRY(qm_attr_choice(call, "reduction", names, QM_COUNT(names), &kind));
    QM_TRY(indexing->find(call, &places));
    if (kind == MEAN)
        return average_updates(call, &places);
    QM_TRY(qm_copy_input(call));
    apply_updates(call->out, call->in[2], &places, combiners[kind]);
    return QM_OK;
}

static qm_status cache_shape(const qm_call *call)
{
    const qm_tensor *cache = call->in[0], *update = call->in[1];
    int axis;
    QM_TRY(qm_call_axis(call, -2, &axis));
    QM_REQUIRE(call, axis > 0, "the sequence axis cannot be the batch axis");
    qm_shape pattern = cache->shape;
    pattern.dims[axis] = QM_UNKNOWN;
    QM_REQUIRE(call,
               qm_shape_fits(&update->shape, &pattern) &&
                   qm_dim(update, axis) <= qm_dim(cache, axis),
               "an update of shape %s does not fit into shape %s", QM_SHAPE_OF(update),
               QM_SHAPE_OF(cache));
    QM_TRY(qm_require_type(call, 1, cache->dtype));
    QM_TRY(qm_require_indices(call, 2));
    QM_TRY(qm_require_count(call, 2, qm_dim(cache, 0)));
    return qm_shape_of_input(call);
}

static qm_status update_cache(const qm_call *call)
{
    static const char *const modes[] = {"linear", "circular"};
    int axis;
    size_t circular;
    QM_TRY(qm_call_axis(call, -2, &axis));
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &circular));
    QM_TRY(qm_copy_input(call));
    const int64_t room = call->in[0]->shape.dims[axis], length = call->in[1]->shape.dims[axis];
    for (int64_t sample = 0; sample < call->in[0]->shape.dims[0]; sample++) {
        int64_t start = call->in[2] ? qm_tensor_int(call->in[2], (size_t)sample) : 0;
        if (circular)
            start = (start % room + room) % room;
        else if (start < 0 || start > room - length)
            return QM_FAIL(call->err, QM_ERR_DATA,
                           "%" PRId64 " steps from index %" PRId64 " do not fit into %" PRId64,
                           length, start, room);
        const qm_view to = qm_view_slice(qm_view_of(call->out), 0, sample, 1, 1);
        const qm_view from = qm_view_slice(qm_view_of(call->in[1]), 0, sample, 1, 1);
        const int64_t head = QM_MIN(length, room - start), wrapped = length - head;
        qm_view_copy(qm_view_slice(to, axis, start, head, 1),
                     qm_view_slice(from, axis, 0, head, 1));
        qm_view_copy(qm_view_slice(to, axis, 0, wrapped, 1),
                     qm_view_slice(from, axis, head, wrapped, 1));
    }
    return QM_OK;
}

/* The first two may compute, depending on `reduction`, so their rows cannot say that they select.
 */
const qm_op qm_scatter_ops[] = {
    QM_OP(ScatterElements, 3, 3, scatter_shape, scatter, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input, .detail = &qm_by_element),
    QM_OP(ScatterND, 3, 3, scatter_shape, scatter, .index_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input, .detail = &qm_by_tuple),
    QM_OP(TensorScatter, 2, 3, cache_shape, update_cache, QM_FLOW_SELECTS,
          .index_inputs = QM_INPUT(2), .rank = qm_rank_of_input),
    {0},
};
