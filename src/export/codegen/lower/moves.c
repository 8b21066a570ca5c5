/* The operators that only move elements. */
#include "engine/steps/steps.h"
#include "export/codegen/lower/lower.h"
#include "ops/lists.h"

static const void *padding_of(qm_program *p, const qm_call *call)
{
    const qm_tensor *given = call->in[2];
    void *element = qm_program_alloc(p, 1, sizeof(float));
    if (element && given && qm_tensor_count(given) > 0)
        qm_convert(call->in[0]->dtype, element, given->dtype, given->data, 1);
    return element;
}

/* The reference implementation moves the places of the elements instead of the elements. */
qm_status qm_emit_move(qm_program *p, const qm_call *call)
{
    const qm_node *node = call->node;
    const bool pads = qm_node_is(node, "Pad");
    qm_operand *input = qm_input_operand(p, 0);
    if (pads && input->padding) /* an operand has one value for all its padding */
        qm_fetch(p, input, qm_prefers_channels_last(p, input));
    qm_operand moved = *input;
    if (pads)
        moved.padding = padding_of(p, call);

    const qm_tensor places = {QM_INT32, input->tensor.shape, (void *)qm_places_of(p, input)};
    qm_call trace;
    QM_TRY(qm_call_init(&trace, node, &p->plan.arena, call->err));
    trace.in[0] = &places;
    for (size_t i = 1; i < node->input_count; i++)
        trace.in[i] = pads && i == 2 ? NULL : call->in[i];
    for (size_t i = 0; i < node->output_count; i++)
        trace.out[i] = (qm_tensor){QM_INT32, call->out[i].shape,
                                   qm_program_alloc(p, qm_tensor_count(&call->out[i]), 4)};
    QM_TRY(qm_program_status(p));
    QM_TRY(qm_call_run(&trace));
    for (size_t i = 0; i < node->output_count; i++) {
        moved.tensor.shape = trace.out[i].shape;
        moved.places = trace.out[i].data;
        if (node->outputs[i])
            *qm_operand_of(p, node->outputs[i]) = moved;
    }
    return QM_OK;
}

qm_status qm_emit_concat(qm_program *p, const qm_call *call)
{
    const qm_node *node = call->node;
    bool last = false;
    for (size_t i = 0; i < node->input_count; i++)
        last |= call->in[i] && qm_prefers_channels_last(p, qm_input_operand(p, i));
    int axis;
    QM_TRY(qm_call_axis(call, 0, &axis));
    axis = qm_stored_axis(&call->out->shape, axis, last);
    const qm_shape stored = qm_stored_shape(&call->out->shape, last);
    const size_t rows = qm_shape_span(&stored, 0, axis), stride = qm_tensor_bytes(call->out) / rows;

    qm_pointer y = qm_new_output(p, last);
    for (size_t i = 0; i < node->input_count; i++) {
        const qm_tensor *part = call->in[i];
        if (!part || qm_tensor_count(part) == 0)
            continue;
        const qm_pointer x = qm_fetch(p, qm_input_operand(p, i), last);
        const char *text = qm_format_text(p, "qm_copy_rows(%zu, %zu, %zu, $a, $y);", rows,
                                          qm_tensor_bytes(part) / rows, stride);
        qm_add_statement(p, (qm_statement){.text = text, .result = y, .reads = {x}});
        y.start += qm_tensor_count(part) / rows;
    }
    return QM_OK;
}
