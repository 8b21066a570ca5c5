/* Add and Mul, with the kinds of broadcast that networks use. */
#include "engine/steps/steps.h"
#include "ops/codes.h"

/* How an operand repeats over the output: output element i takes its element
 * i / outer * row + i % row. An operand of the output's own shape has one row, the whole. */
typedef struct {
    size_t row, outer;
    const void *spread; /* a constant with short rows, repeated to make longer ones */
} repetition;

typedef struct {
    bool integer, multiplies;
    size_t inputs[2];
    repetition repeats[2];
    qm_add_params add;
    qm_requant requant;
    int32_t zeros[2];
    qm_bounds bounds;
} binary;

static qm_shape stored_as(const qm_shape *shape, int rank, bool channels_last)
{
    const qm_shape wide = qm_shape_with_rank(shape, rank);
    return qm_stored_shape(&wide, channels_last);
}

/* False unless the operand is broadcast along one run of adjoining axes. */
static bool find_repetition(const qm_shape *operand, const qm_shape *result, bool channels_last,
                            repetition *out)
{
    if (channels_last && operand->rank != result->rank) {
        const qm_shape wide = qm_shape_with_rank(operand, result->rank);
        if (qm_layout_matters(&wide) || qm_layout_matters(operand))
            return false;
    }
    const qm_shape from = stored_as(operand, result->rank, channels_last),
                   to = qm_stored_shape(result, channels_last);
    int axis = to.rank;
    while (axis > 0 && from.dims[axis - 1] == to.dims[axis - 1])
        axis--;
    out->row = qm_shape_span(&to, axis, to.rank);
    while (axis > 0 && from.dims[axis - 1] == 1)
        axis--;
    out->outer = qm_shape_span(&to, axis, to.rank);
    return qm_shape_span(&from, 0, axis) == qm_shape_span(&to, 0, axis);
}

static void apply(const binary *s, const qm_kernels *kernels, size_t count, const void *a,
                  const void *b, void *y)
{
    if (!s->integer)
        (s->multiplies ? kernels->multiply_f32 : kernels->add_f32)(count, a, b, y, s->bounds);
    else if (s->multiplies)
        kernels->multiply_u8(count, a, b, y, s->zeros, &s->requant);
    else
        kernels->add_u8(count, a, b, y, &s->add);
}

static void binary_span(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const binary *s = step->state;
    const size_t size = s->integer ? 1 : sizeof(float);
    for (size_t at = first, count; at < end; at += count) {
        const uint8_t *operands[2];
        count = end - at;
        for (size_t i = 0; i < 2; i++) {
            const repetition *r = &s->repeats[i];
            const uint8_t *data = r->spread ? r->spread : qm_slot_data(step->in[s->inputs[i]]);
            operands[i] = data + (at / r->outer * r->row + at % r->row) * size;
            count = QM_MIN(count, r->row - at % r->row);
        }
        apply(s, &runtime->kernels, count, operands[0], operands[1],
              (uint8_t *)qm_slot_data(step->out[0]) + at * size);
    }
}

static qm_status run_binary(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, qm_tensor_count(&step->out[0]->tensor), step->facts.bytes,
                 binary_span);
    return QM_OK;
}

enum { SHORTEST_ROW = 4, SPREAD_ROW = 512 };

static bool can_spread(const qm_call *call, size_t input, const repetition *r)
{
    return r->row < SPREAD_ROW && r->outer == qm_tensor_count(call->out) && r->row < r->outer &&
           !qm_layout_matters(&call->in[input]->shape) &&
           qm_value_constant(qm_node_input(call->node, input));
}

static binary describe(const qm_call *call)
{
    const bool integer = call->node->definition->flow != QM_FLOW_ELEMENTWISE;
    return (binary){integer, strstr(call->node->op, "Mul") != NULL,
                    .inputs = {0, integer ? QM_SECOND_AT : 1}};
}

static bool fits_layout(const qm_call *call, bool channels_last, binary *s)
{
    for (size_t i = 0; i < 2; i++) {
        repetition *r = &s->repeats[i];
        if (!find_repetition(&call->in[s->inputs[i]]->shape, &call->out[0].shape, channels_last,
                             r) ||
            (r->row < SHORTEST_ROW && r->row < r->outer && !can_spread(call, s->inputs[i], r)))
            return false;
    }
    return true;
}

static bool accepts_binary(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    binary s = describe(call);
    const qm_dtype dtype = s.integer ? QM_UINT8 : QM_FLOAT32;
    if (call->in[0]->dtype != dtype || call->in[s.inputs[1]]->dtype != dtype)
        return false;
    for (size_t i = 1; i < call->node->input_count; i++)
        if (i != s.inputs[1] && call->in[i] && !qm_value_constant(qm_node_input(call->node, i)))
            return false;
    if (s.integer && !s.multiplies) {
        s.add = qm_call_add_params(call);
        if (!qm_add_fits(&s.add))
            return false;
    }
    return fits_layout(call, false, &s) || fits_layout(call, true, &s);
}

static qm_status spread(qm_plan *plan, const qm_tensor *constant, repetition *r)
{
    const size_t copies = qm_divide_up(SPREAD_ROW, r->row), bytes = qm_tensor_bytes(constant);
    uint8_t *row = qm_arena_alloc(&plan->arena, copies, bytes);
    if (!row)
        return QM_NOMEM(plan->runtime.err);
    for (size_t i = 0; i < copies; i++)
        memcpy(row + i * bytes, constant->data, bytes);
    r->row *= copies;
    r->spread = row;
    return QM_OK;
}

static qm_status build_binary(qm_plan *plan, const qm_group *group)
{
    static const char *const names[2][2] = {{"add_f32", "multiply_f32"}, {"add_u8", "multiply_u8"}};
    const qm_call *call = group->call;
    binary s = describe(call);
    bool last = qm_input_slot(plan, call->node, 0)->channels_last ||
                qm_input_slot(plan, call->node, s.inputs[1])->channels_last;
    if (!fits_layout(call, last, &s))
        fits_layout(call, last = !last, &s);
    for (size_t i = 0; i < 2; i++) {
        if (can_spread(call, s.inputs[i], &s.repeats[i]))
            QM_TRY(spread(plan, call->in[s.inputs[i]], &s.repeats[i]));
        if (s.integer)
            s.zeros[i] = qm_call_affine(call, s.inputs[i] + 1, 0).zero_point;
    }
    s.bounds = group->bounds;
    if (s.integer && s.multiplies)
        QM_TRY(qm_multiply_requant(call, &plan->arena, &s.requant));
    else if (s.integer)
        s.add = qm_call_add_params(call);
    const uint32_t layouts = last ? QM_INPUT(0) | QM_INPUT(s.inputs[1]) : 0;
    return qm_add_step(plan, group,
                       &(qm_step_spec){names[s.integer][s.multiplies], run_binary, &s, sizeof s,
                                       layouts, last, 0, 0});
}

const qm_lowering qm_lower_binary = {accepts_binary, build_binary};
