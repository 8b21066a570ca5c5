/* Add and Mul, with any broadcast. The kernels take two plain arrays, so an operand whose rows are
 * short is first spelled out, piece by piece, in a buffer on the stack. */
#include "engine/steps/steps.h"
#include "ops/codes.h"

enum { LONG_ROW = 256, BUFFER_BYTES = 4096 };

/* In stored order, the output is made of stretches, and each repeats one row of the operand. */
typedef struct {
    size_t input;
    size_t row, stretch;      /* in elements */
    qm_shape rows, stretches; /* the axes before those; the first broadcasts to the second */
} operand;

typedef struct {
    bool integer, multiplies, without_floats;
    size_t size; /* of an element */
    operand operands[2];
    qm_add_params add;
    qm_fixed_add fixed_add;
    qm_requant requant;
    int32_t zeros[2];
    qm_bounds bounds;
} binary;

static const uint8_t *row_at(const operand *o, const uint8_t *data, size_t size, size_t at)
{
    return data + qm_broadcast_index(&o->rows, &o->stretches, at / o->stretch) * o->row * size;
}

/* Fills `to` with a row over and over, starting `phase` bytes into it. */
static void repeat(uint8_t *to, size_t bytes, const uint8_t *row, size_t period, size_t phase)
{
    if (period == 1) {
        memset(to, *row, bytes);
        return;
    }
    const size_t head = QM_MIN(period - phase, bytes);
    memcpy(to, row + phase, head);
    memcpy(to + head, row, QM_MIN(phase, bytes - head));
    for (size_t done = period; done < bytes; done *= 2)
        memcpy(to + done, to, QM_MIN(done, bytes - done));
}

/* The operand's elements for the output's from `at` on. It may lower *count. */
static const void *fetch(const operand *o, const uint8_t *data, size_t size, size_t at,
                         size_t *count, uint8_t *buffer)
{
    const size_t rest_of_row = o->row - at % o->row;
    if (o->row >= LONG_ROW || *count <= rest_of_row) {
        *count = QM_MIN(*count, rest_of_row);
        return row_at(o, data, size, at) + at % o->row * size;
    }
    *count = QM_MIN(*count, BUFFER_BYTES / size);
    for (size_t i = at, end = at + *count, length; i < end; i += length) {
        length = QM_MIN(end - i, o->stretch - i % o->stretch);
        repeat(buffer + (i - at) * size, length * size, row_at(o, data, size, i), o->row * size,
               i % o->row * size);
    }
    return buffer;
}

static void apply(const binary *s, const qm_kernels *kernels, size_t count, const void *a,
                  const void *b, void *y)
{
    if (!s->integer)
        (s->multiplies ? kernels->multiply_f32 : kernels->add_f32)(count, a, b, y, s->bounds);
    else if (s->multiplies)
        kernels->multiply_u8(count, a, b, y, s->zeros, &s->requant);
    else if (s->without_floats)
        kernels->add_fixed_u8(count, a, b, y, &s->fixed_add);
    else
        kernels->add_u8(count, a, b, y, &s->add);
}

static void binary_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const binary *s = step->state;
    const operand *a = &s->operands[0], *b = &s->operands[1];
    _Alignas(QM_CACHE_LINE) float buffers[2][BUFFER_BYTES / sizeof(float)];
    for (size_t at = first, count; at < end; at += count) {
        count = end - at;
        const void *left =
            fetch(a, qm_slot_data(step->in[a->input]), s->size, at, &count, (uint8_t *)buffers[0]);
        const void *right =
            fetch(b, qm_slot_data(step->in[b->input]), s->size, at, &count, (uint8_t *)buffers[1]);
        apply(s, &runtime->kernels, count, left, right,
              (uint8_t *)qm_slot_data(step->out[0]) + at * s->size);
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor), step->facts.bytes,
                 binary_span);
    return QM_OK;
}

static binary describe(const qm_call *call)
{
    const bool integer = call->node->definition->flow != QM_FLOW_ELEMENTWISE;
    return (binary){integer, strstr(call->node->op, "Mul") != NULL,
                    qm_adds_in_integers(&call->node->placement.arithmetic),
                    integer ? 1 : sizeof(float),
                    .operands = {{.input = 0}, {.input = integer ? QM_SECOND_AT : 1}}};
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const binary s = describe(call);
    const size_t second = s.operands[1].input;
    const qm_dtype dtype = s.integer ? QM_UINT8 : QM_FLOAT32;
    if (call->in[0]->dtype != dtype || call->in[second]->dtype != dtype ||
        !qm_settings_are_constant(call->node, second))
        return false;
    if (!s.integer || s.multiplies || s.without_floats)
        return true;
    const qm_add_params params = qm_call_add_params(call);
    return qm_add_fits(&params);
}

/* Channels-last is kept if an operand comes that way. One of lower rank has its own axis 1
 * elsewhere, so it must read the same in both layouts. Three axes are more often a transformer's
 * tokens than a signal, and the products that read those want them as they are. */
static bool stays_channels_last(const qm_plan *plan, const qm_call *call, const binary *s)
{
    const int rank = call->out[0].shape.rank;
    bool any = false;
    for (size_t i = 0; i < QM_COUNT(s->operands); i++) {
        const qm_slot *slot = qm_input_slot(plan, call->node, s->operands[i].input);
        const qm_shape wide = qm_shape_with_rank(&slot->tensor.shape, rank);
        const bool comes_last = slot->tensor.shape.rank == rank && slot->channels_last;
        if (!comes_last && qm_layout_matters(&wide) &&
            (slot->tensor.shape.rank != rank || rank == 3))
            return false;
        any |= comes_last;
    }
    return any;
}

static void find_rows(const qm_call *call, bool channels_last, operand *o)
{
    const qm_shape wide = qm_shape_with_rank(&call->in[o->input]->shape, call->out[0].shape.rank);
    const qm_shape from = qm_stored_shape(&wide, channels_last),
                   to = qm_stored_shape(&call->out[0].shape, channels_last);
    int axis = to.rank;
    while (axis > 0 && from.dims[axis - 1] == to.dims[axis - 1])
        axis--;
    o->row = qm_shape_span(&to, axis, to.rank);
    while (axis > 0 && from.dims[axis - 1] == 1)
        axis--;
    o->stretch = qm_shape_span(&to, axis, to.rank);
    o->rows = from;
    o->stretches = to;
    o->rows.rank = o->stretches.rank = axis;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    static const char *const names[2][2] = {{"add_f32", "multiply_f32"}, {"add_u8", "multiply_u8"}};
    const qm_call *call = group->call;
    binary s = describe(call);
    const bool last = stays_channels_last(plan, call, &s);
    uint32_t layouts = 0;
    for (size_t i = 0; i < QM_COUNT(s.operands); i++) {
        const size_t input = s.operands[i].input;
        find_rows(call, last, &s.operands[i]);
        if (last && call->in[input]->shape.rank == call->out[0].shape.rank)
            layouts |= QM_INPUT(input);
        if (s.integer)
            s.zeros[i] = qm_call_affine(call, input + 1, 0).zero_point;
    }
    s.bounds = group->bounds;
    if (s.integer && s.multiplies)
        QM_TRY(qm_multiply_requant(call, &plan->arena, &s.requant));
    else if (s.integer && s.without_floats)
        s.fixed_add = qm_call_fixed_add(call);
    else if (s.integer)
        s.add = qm_call_add_params(call);
    return qm_add_step(
        plan, group,
        &(qm_step_spec){names[s.integer][s.multiplies], run, &s, sizeof s, layouts, last, 0, 0});
}

const qm_lowering qm_lower_binary = {accepts, build};
