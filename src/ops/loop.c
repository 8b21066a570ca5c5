/* Loop and Scan. On each trip the body yields the state for the next one, and then slices, which
 * are stacked at the end. */
#include <stdlib.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/interpret.h"

/* A loop that goes on longer, with those inside it, is taken to be endless. */
enum { MAX_TRIPS = 1 << 22 };

typedef struct {
    const qm_call *call;
    const qm_graph *body;
    qm_tensor *inputs, *results;
    qm_tensor *state; /* within `inputs`; the caller's before the first trip, and then ours */
    size_t state_count, slice_count, trips;
    qm_tensor *first_slices; /* for their shapes */
    QM_VEC(void *) slices;   /* the data of each slice of each trip */
} iteration;

static const qm_graph *body_of(const qm_node *node)
{
    const qm_attr *attr = qm_attr_find(node, "body");
    return attr ? attr->graph : NULL;
}

static qm_status begin(iteration *it, size_t state_at, size_t state_count)
{
    const qm_call *call = it->call;
    const size_t results = it->body->outputs.count;
    it->inputs = QM_NEW(call->scratch, qm_tensor, it->body->inputs.count);
    it->results = QM_NEW(call->scratch, qm_tensor, results);
    it->first_slices = QM_NEW(call->scratch, qm_tensor, results);
    if (!it->inputs || !it->results || !it->first_slices)
        return QM_NOMEM(call->err);
    it->state = it->inputs + state_at;
    it->state_count = state_count;
    it->slice_count = results - state_count;
    for (size_t i = 0; i < state_count; i++)
        if (call->in[state_at + i])
            it->state[i] = *call->in[state_at + i];
    return QM_OK;
}

static void release_state(const iteration *it)
{
    for (size_t i = 0; it->trips > 0 && i < it->state_count; i++)
        free(it->state[i].data);
}

static qm_status keep_slice(iteration *it, size_t index)
{
    qm_tensor *slice = &it->results[it->state_count + index], *first = &it->first_slices[index];
    if (it->trips == 1)
        *first = *slice;
    QM_REQUIRE(it->call, qm_shape_equal(&first->shape, &slice->shape),
               "a slice changes its shape from %s to %s", QM_SHAPE_OF(first), QM_SHAPE_OF(slice));
    if (!QM_PUSH(it->slices, slice->data))
        return QM_NOMEM(it->call->err);
    slice->data = NULL;
    return QM_OK;
}

static qm_status count_trip(const qm_call *call)
{
    qm_allowance *left = call->allowance;
    left->exceeded = left->trips == 0;
    if (left->exceeded)
        return QM_UNSUPPORTED(call, "the loops make more than %d trips", MAX_TRIPS);
    left->trips--;
    return QM_OK;
}

static qm_status make_trip(iteration *it)
{
    QM_TRY(count_trip(it->call));
    for (size_t i = 0; i < it->body->inputs.count; i++) {
        const qm_value *input = it->body->inputs.items[i];
        QM_REQUIRE(it->call, it->inputs[i].dtype == input->tensor.dtype,
                   "the body takes '%s' as %s, but gets %s", input->name,
                   qm_dtype_name(input->tensor.dtype), qm_dtype_name(it->inputs[i].dtype));
    }
    QM_TRY(qm_interpret(it->body, it->inputs, it->call, NULL, it->results, it->call->err));
    release_state(it);
    it->trips++;
    for (size_t i = 0; i < it->state_count; i++) {
        it->state[i] = it->results[i];
        it->results[i].data = NULL;
    }
    for (size_t i = 0; i < it->slice_count; i++)
        QM_TRY(keep_slice(it, i));
    return QM_OK;
}

/* An entry of one of Scan's lists. Loop has none of them, and so gets the defaults. */
static int64_t setting(const qm_call *call, const char *name, size_t index)
{
    const qm_ints list = qm_attr_ints(call->node, name);
    return index < list.count ? list.items[index] : 0;
}

/* Without a trip, only the body's declaration tells the shape of a slice. */
static qm_shape slice_shape(const iteration *it, size_t index)
{
    if (it->trips > 0)
        return it->first_slices[index].shape;
    qm_shape shape = it->body->outputs.items[it->state_count + index]->tensor.shape;
    shape.rank = QM_MAX(shape.rank, 0);
    for (int a = 0; a < shape.rank; a++)
        shape.dims[a] = QM_MAX(shape.dims[a], 0);
    return shape;
}

static qm_status stack(const iteration *it, size_t index, qm_tensor *out)
{
    const qm_call *call = it->call;
    const qm_shape slice = slice_shape(it, index);
    int axis;
    QM_REQUIRE(call, slice.rank < QM_MAX_RANK, "a slice has too many axes to be stacked");
    QM_TRY(qm_resolve_axis(call, setting(call, "scan_output_axes", index), slice.rank + 1, &axis));
    out->shape.rank = slice.rank + 1;
    for (int a = 0; a <= slice.rank; a++)
        out->shape.dims[a] = a == axis ? (int64_t)it->trips : slice.dims[a - (a > axis)];
    QM_TRY(qm_tensor_alloc(out, call->err));

    const qm_around view = qm_around_axis(out, axis);
    const size_t run = view.inner * qm_dtype_size(out->dtype);
    const bool backward = setting(call, "scan_output_directions", index) != 0;
    for (size_t at = 0; run > 0 && at < view.outer * it->trips; at++) {
        const size_t trip = backward ? it->trips - 1 - at % it->trips : at % it->trips;
        const char *from = it->slices.items[trip * it->slice_count + index];
        memcpy((char *)out->data + at * run, from + at / it->trips * run, run);
    }
    return QM_OK;
}

/* The node's outputs are the body's, less the first `hidden`. */
static qm_status finish(const iteration *it, size_t hidden)
{
    const qm_call *call = it->call;
    for (size_t i = 0; i < call->node->output_count; i++) {
        const size_t result = hidden + i;
        if (!call->node->outputs[i])
            continue;
        if (result >= it->state_count) {
            QM_TRY(stack(it, result - it->state_count, &call->out[i]));
            continue;
        }
        QM_REQUIRE(call, it->state[result].dtype == call->out[i].dtype,
                   "the body changes the type of state %zu", i);
        QM_TRY(qm_tensor_copy(&call->out[i], &it->state[result], call->err));
    }
    return QM_OK;
}

static qm_status iterate(const qm_call *call, size_t optional_inputs, qm_status (*run)(iteration *))
{
    qm_allowance own = {MAX_TRIPS, .bytes = SIZE_MAX};
    qm_call counted = *call;
    counted.allowance = call->allowance ? call->allowance : &own;
    iteration it = {.call = &counted, .body = body_of(call->node)};
    QM_REQUIRE(call, it.body && it.body->inputs.count == call->node->input_count,
               "it needs a body with as many inputs as it has itself");
    for (size_t i = optional_inputs; i < call->node->input_count; i++)
        QM_REQUIRE(call, call->in[i], "input %zu is missing", i);
    const qm_status status = run(&it);
    release_state(&it);
    for (size_t i = 0; i < it.slice_count; i++)
        free(it.results[it.state_count + i].data);
    for (size_t i = 0; i < it.slices.count; i++)
        free(it.slices.items[i]);
    free(it.slices.items);
    return status;
}

static qm_status loop_trips(iteration *it)
{
    enum { TRIP_COUNT, CONDITION };
    const qm_call *call = it->call;
    const size_t inputs = call->node->input_count;
    QM_REQUIRE(call, inputs >= 2 && it->body->outputs.count >= inputs - 1,
               "the body must yield a condition and each carried value");
    int64_t limit = INT64_MAX;
    QM_TRY(qm_read_scalar(call, TRIP_COUNT, INT64_MIN, &limit));
    QM_TRY(begin(it, CONDITION, inputs - 1)); /* the condition is carried like any state */
    int64_t *trip = QM_NEW(call->scratch, int64_t, 1);
    bool *always = qm_arena_copy(call->scratch, &(bool){true}, 1, sizeof(bool));
    if (!trip || !always)
        return QM_NOMEM(call->err);
    qm_tensor *condition = &it->inputs[CONDITION];
    it->inputs[TRIP_COUNT] = (qm_tensor){QM_INT64, .data = trip};
    if (!call->in[CONDITION])
        *condition = (qm_tensor){QM_BOOL, .data = always};

    for (; *trip < limit; ++*trip) {
        QM_REQUIRE(call, qm_tensor_count(condition) == 1, "the condition has shape %s",
                   QM_SHAPE_OF(condition));
        if (call->in[CONDITION] && !qm_tensor_int(condition, 0))
            break;
        QM_TRY(make_trip(it));
    }
    return finish(it, 1);
}

/* Gives the body its slice of scanned input `index` for the coming trip. Sets *length, which must
 * be the same for all. */
static qm_status cut_slice(const iteration *it, size_t index, size_t *length)
{
    const qm_call *call = it->call;
    const qm_tensor *whole = call->in[it->state_count + index];
    qm_tensor *slice = &it->inputs[it->state_count + index];
    int axis;
    QM_TRY(
        qm_resolve_axis(call, setting(call, "scan_input_axes", index), whole->shape.rank, &axis));
    const qm_around view = qm_around_axis(whole, axis);
    QM_REQUIRE(call, index == 0 || view.size == *length, "the scanned inputs differ in length");
    *length = view.size;
    if (it->trips == view.size)
        return QM_OK;

    const size_t run = view.inner * qm_dtype_size(whole->dtype);
    if (!slice->data) {
        *slice = (qm_tensor){whole->dtype, .shape.rank = whole->shape.rank - 1,
                             .data = qm_arena_alloc(call->scratch, view.outer, run)};
        for (int a = 0; a < slice->shape.rank; a++)
            slice->shape.dims[a] = whole->shape.dims[a + (a >= axis)];
    }
    if (!slice->data)
        return QM_NOMEM(call->err);
    const bool backward = setting(call, "scan_input_directions", index) != 0;
    const size_t at = backward ? view.size - 1 - it->trips : it->trips;
    for (size_t i = 0; run > 0 && i < view.outer; i++)
        memcpy((char *)slice->data + i * run, (char *)whole->data + (i * view.size + at) * run,
               run);
    return QM_OK;
}

static qm_status scan_trips(iteration *it)
{
    const size_t inputs = it->call->node->input_count;
    const size_t scanned = qm_to_size(qm_attr_int(it->call->node, "num_scan_inputs", 0));
    QM_REQUIRE(it->call,
               scanned >= 1 && scanned <= inputs && inputs - scanned <= it->body->outputs.count,
               "num_scan_inputs does not fit the inputs and the body");
    QM_TRY(begin(it, 0, inputs - scanned));
    for (;;) {
        size_t length = 0;
        for (size_t i = 0; i < scanned; i++)
            QM_TRY(cut_slice(it, i, &length));
        if (it->trips == length)
            return finish(it, 0);
        QM_TRY(make_trip(it));
    }
}

static qm_status loop(const qm_call *call)
{
    return iterate(call, 2, loop_trips);
}

static qm_status scan(const qm_call *call)
{
    return iterate(call, 0, scan_trips);
}

static qm_dtype scan_type(const qm_node *node, size_t output)
{
    const qm_graph *body = body_of(node);
    return body && output < body->outputs.count ? body->outputs.items[output]->tensor.dtype
                                                : QM_UNDEFINED;
}

static qm_dtype loop_type(const qm_node *node, size_t output)
{
    return scan_type(node, output + 1);
}

const qm_op qm_loop_ops[] = {
    QM_OP(Loop, 0, QM_VARIADIC, NULL, loop, .optional_outputs = QM_VARIADIC,
          .index_inputs = QM_INPUT(0) | QM_INPUT(1), .type = loop_type),
    QM_OP(Scan, 0, QM_VARIADIC, NULL, scan, .optional_outputs = QM_VARIADIC, .type = scan_type),
    {0},
};
