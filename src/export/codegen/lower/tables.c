#include "export/codegen/lower/tables.h"

#include "engine/integer/conversion.h"
#include "engine/steps/steps.h"
#include "export/codegen/lower/elementwise.h"

enum { MOST_NODES = 32, NO_AXIS = -1 };

typedef struct {
    const qm_program *p;
    const qm_shape *shape; /* of every tensor on the way */
    qm_channel_function found;
    int budget;
} search;

static bool is_known(const qm_program *p, const qm_value *value)
{
    return p->plan.slots[value->id].kind == QM_SLOT_KNOWN;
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
    const qm_slot *slots = s->p->plan.slots;
    qm_affine affine;
    if (!node || s->budget-- <= 0 || node->output_count != 1 ||
        slots[value->id].kind != QM_SLOT_ARENA ||
        !qm_shape_equal(&slots[value->id].tensor.shape, s->shape))
        return false;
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
            fits = is_known(s->p, input)
                       ? varies_by_channel_alone(s, &slots[input->id].tensor.shape)
                       : leads_to_source(s, input);
    }
    return fits;
}

qm_channel_function qm_channel_function_of(const qm_program *p, const qm_node *node)
{
    qm_affine affine;
    if (!qm_is_encoder(node, &affine))
        return (qm_channel_function){0};
    search s = {p, &p->plan.calls[node->id].out[0].shape, {NULL, NO_AXIS}, MOST_NODES};
    if (s.shape->rank < 2 || !leads_to_source(&s, qm_node_input(node, 0)) ||
        s.found.axis == NO_AXIS)
        return (qm_channel_function){0};
    return s.found;
}

/* What `value` is when the source is `codes`, by the reference implementations. */
static qm_status evaluate(qm_program *p, const qm_value *value, const qm_value *source,
                          const qm_tensor *codes, const qm_tensor **out)
{
    if (value == source || is_known(p, value)) {
        *out = value == source ? codes : &p->plan.slots[value->id].tensor;
        return QM_OK;
    }
    const qm_node *node = value->producer;
    qm_call call;
    QM_TRY(qm_call_init(&call, node, &p->plan.arena, p->err));
    for (size_t i = 0; i < node->input_count; i++)
        if (qm_node_input(node, i))
            QM_TRY(evaluate(p, qm_node_input(node, i), source, codes, &call.in[i]));
    QM_TRY(qm_call_shape(&call));
    call.out->data = qm_program_alloc(p, qm_tensor_bytes(call.out), 1);
    *out = call.out;
    return call.out->data ? qm_call_run(&call) : QM_NOMEM(p->err);
}

/* As [channel][code]. The source's every code is put along another axis than its channels. */
static qm_status fill_tables(qm_program *p, qm_channel_function function, size_t channels,
                             uint8_t *tables)
{
    const qm_tensor *source = &p->plan.slots[function.source->id].tensor, *results;
    qm_tensor codes = {source->dtype, source->shape, qm_program_alloc(p, channels, QM_BYTE_CODES)};
    if (!codes.data)
        return QM_NOMEM(p->err);
    const bool channels_first = function.axis == 0;
    for (int axis = 0; axis < codes.shape.rank; axis++)
        codes.shape.dims[axis] = axis == function.axis ? (int64_t)channels : 1;
    codes.shape.dims[channels_first] = QM_BYTE_CODES;
    for (size_t i = 0; i < channels * QM_BYTE_CODES; i++)
        ((uint8_t *)codes.data)[i] = (uint8_t)(channels_first ? i : i / channels);
    QM_TRY(evaluate(p, p->node->outputs[0], function.source, &codes, &results));
    if (channels_first)
        memcpy(tables, results->data, channels * QM_BYTE_CODES);
    else
        qm_transpose(QM_BYTE_CODES, channels, 1, results->data, channels, tables, QM_BYTE_CODES);
    return QM_OK;
}

qm_status qm_emit_tables(qm_program *p, qm_channel_function function)
{
    qm_operand *x = qm_operand_of(p, function.source);
    const qm_shape *shape = &x->tensor.shape;
    const size_t channels = (size_t)shape->dims[function.axis];
    uint8_t *tables = qm_program_alloc(p, channels, QM_BYTE_CODES);
    if (!tables)
        return QM_NOMEM(p->err);
    QM_TRY(fill_tables(p, function, channels, tables));

    const bool last = qm_prefers_channels_last(p, x);
    const qm_pointer read = qm_with_lead(qm_fetch(p, x, last), 0);
    const qm_shape stored = qm_stored_shape(shape, last);
    const int axis = qm_stored_axis(shape, function.axis, last);
    const char *lanes = qm_add_lanes(p, (qm_lanes){qm_shape_span(&stored, 0, axis), channels,
                                                   qm_shape_span(&stored, axis + 1, stored.rank)});
    const qm_array array = {.dtype = QM_UINT8, .data = tables, .count = channels * QM_BYTE_CODES};
    const char *text = qm_format_text(p, "qm_lookup_by_channel(%s, $a, $y, %s);", lanes,
                                      qm_add_array(p, "tables", array));
    qm_add_statement(
        p, (qm_statement){.text = text, .result = qm_new_output(p, last), .reads = {read}});
    return qm_program_status(p);
}
