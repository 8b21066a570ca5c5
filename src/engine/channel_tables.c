#include "engine/channel_tables.h"

#include "engine/integer/conversion.h"
#include "engine/steps/steps.h"

enum { NO_AXIS = -1 };

typedef struct {
    const qm_plan *plan;
    const qm_shape *shape; /* of every tensor on the way */
    qm_channel_function found;
} search;

static bool is_known(const qm_plan *plan, const qm_value *value)
{
    return plan->slots[value->id].kind == QM_SLOT_KNOWN;
}

static bool takes_axis(search *s, int axis)
{
    if (s->found.axis == NO_AXIS)
        s->found.axis = axis;
    return s->found.axis == axis;
}

static bool varies_by_channel_alone(search *s, const qm_shape *constant)
{
    const qm_shape wide = qm_shape_with_rank(constant, s->shape->rank);
    for (int axis = 0; axis < wide.rank; axis++)
        if (wide.dims[axis] != 1 && !takes_axis(s, axis))
            return false;
    return true;
}

static bool leads_to_source(search *s, const qm_value *value)
{
    const qm_node *node = value->producer;
    const qm_slot *slots = s->plan->slots;
    qm_affine affine;
    if (!node || s->found.node_count == QM_MOST_FUNCTION_NODES || node->output_count != 1 ||
        slots[value->id].kind != QM_SLOT_ARENA ||
        !qm_shape_equal(&slots[value->id].tensor.shape, s->shape))
        return false;
    s->found.nodes[s->found.node_count++] = node;
    if (qm_is_decoder(node, &affine)) {
        const qm_value *earlier = s->found.source;
        s->found.source = qm_node_input(node, 0);
        return !earlier || earlier == s->found.source;
    }
    if (qm_node_is(node, "BatchNormalization"))
        return !qm_attr_int(node, "training_mode", 0) && qm_settings_are_constant(node, 0) &&
               takes_axis(s, 1) && leads_to_source(s, qm_node_input(node, 0));
    bool fits = node->definition->flow == QM_FLOW_ELEMENTWISE;
    for (size_t i = 0; fits && i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        if (input)
            fits = is_known(s->plan, input)
                       ? varies_by_channel_alone(s, &slots[input->id].tensor.shape)
                       : leads_to_source(s, input);
    }
    return fits;
}

qm_channel_function qm_channel_function_of(const qm_plan *plan, const qm_node *encoder)
{
    qm_affine affine;
    if (!qm_is_encoder(encoder, &affine))
        return (qm_channel_function){0};
    search s = {plan, &plan->calls[encoder->id].out[0].shape, {.axis = NO_AXIS}};
    if (s.shape->rank < 2 || !leads_to_source(&s, qm_node_input(encoder, 0)) ||
        s.found.axis == NO_AXIS)
        return (qm_channel_function){0};
    return s.found;
}

typedef struct {
    const qm_plan *plan;
    const qm_value *source;
    qm_tensor codes; /* which stand in for the source */
    qm_arena arena;
    qm_error *err;
} evaluation;

static qm_status evaluate(evaluation *e, const qm_value *value, const qm_tensor **out)
{
    if (value == e->source || is_known(e->plan, value)) {
        *out = value == e->source ? &e->codes : &e->plan->slots[value->id].tensor;
        return QM_OK;
    }
    const qm_node *node = value->producer;
    qm_call call;
    QM_TRY(qm_call_init(&call, node, &e->arena, e->err));
    for (size_t i = 0; i < node->input_count; i++)
        if (qm_node_input(node, i))
            QM_TRY(evaluate(e, qm_node_input(node, i), &call.in[i]));
    QM_TRY(qm_call_shape(&call));
    call.out->data = qm_arena_alloc(&e->arena, qm_tensor_bytes(call.out), 1);
    *out = call.out;
    return call.out->data ? qm_call_run(&call) : QM_NOMEM(e->err);
}

/* The source's every code is put along another axis than its channels. */
qm_status qm_fill_channel_tables(const qm_plan *plan, const qm_node *encoder,
                                 const qm_channel_function *function, uint8_t *tables,
                                 qm_error *err)
{
    evaluation e = {plan, function->source, plan->slots[function->source->id].tensor, .err = err};
    const size_t channels = (size_t)e.codes.shape.dims[function->axis];
    const bool channels_first = function->axis == 0;
    for (int axis = 0; axis < e.codes.shape.rank; axis++)
        e.codes.shape.dims[axis] = axis == function->axis ? (int64_t)channels : 1;
    e.codes.shape.dims[channels_first] = QM_BYTE_CODES;
    for (size_t i = 0; i < channels * QM_BYTE_CODES; i++)
        tables[i] = (uint8_t)(channels_first ? i : i / channels);
    e.codes.data = tables;
    const qm_tensor *results;
    const qm_status status = evaluate(&e, encoder->outputs[0], &results);
    if (status == QM_OK && channels_first)
        memcpy(tables, results->data, channels * QM_BYTE_CODES);
    else if (status == QM_OK)
        qm_transpose(QM_BYTE_CODES, channels, 1, results->data, channels, tables, QM_BYTE_CODES);
    qm_arena_free(&e.arena);
    return status;
}
