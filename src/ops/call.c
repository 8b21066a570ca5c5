#include "ops/op.h"

static size_t input_room(const qm_node *node)
{
    const size_t most = node->definition->max_inputs;
    return QM_MAX(node->operand_count, most == QM_VARIADIC ? 0 : most);
}

static size_t output_room(const qm_node *node)
{
    const size_t optional = node->definition->optional_outputs;
    return QM_MAX(node->output_count, optional == QM_VARIADIC ? 1 : 1 + optional);
}

qm_status qm_call_init(qm_call *call, const qm_node *node, qm_arena *arena, qm_error *err)
{
    *call = (qm_call){node, QM_NEW(arena, const qm_tensor *, input_room(node)),
                      QM_NEW(arena, qm_tensor, output_room(node)), .err = err};
    if (!call->in || !call->out)
        return QM_NOMEM(err);
    for (size_t i = 0; i < node->output_count; i++)
        call->out[i].dtype = node->outputs[i] ? node->outputs[i]->tensor.dtype : QM_UNDEFINED;
    return QM_OK;
}

static qm_status apply_shape_rule(const qm_call *call)
{
    QM_TRY(call->node->definition->shape(call));
    for (size_t i = 0; i < call->node->output_count; i++)
        QM_TRY(qm_shape_check(&call->out[i].shape, call->err));
    return QM_OK;
}

qm_status qm_call_shape(const qm_call *call)
{
    return qm_node_locate(call->node, apply_shape_rule(call), call->err);
}

static bool is_other_float(const qm_tensor *tensor)
{
    return tensor && tensor->dtype != QM_FLOAT32 && qm_dtype_is_float(tensor->dtype);
}

static bool needs_conversion(const qm_call *call)
{
    bool found = false;
    for (size_t i = 0; i < call->node->operand_count; i++)
        found |= is_other_float(call->in[i]);
    for (size_t i = 0; i < call->node->output_count; i++)
        found |= is_other_float(&call->out[i]);
    return found;
}

static bool make_float32_twin(qm_tensor *twin, const qm_tensor *tensor, qm_arena *arena)
{
    *twin = (qm_tensor){QM_FLOAT32, tensor->shape, QM_NEW(arena, float, qm_tensor_count(tensor))};
    return twin->data != NULL;
}

static qm_status run_converted(const qm_call *call)
{
    const qm_node *node = call->node;
    qm_arena *arena = call->scratch;
    qm_call inner;
    QM_TRY(qm_call_init(&inner, node, arena, call->err));
    inner.scratch = arena;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_tensor *input = inner.in[i] = call->in[i];
        if (!is_other_float(input))
            continue;
        qm_tensor *twin = QM_NEW(arena, qm_tensor, 1);
        if (!twin || !make_float32_twin(twin, input, arena))
            return QM_NOMEM(call->err);
        qm_convert(QM_FLOAT32, twin->data, input->dtype, input->data, qm_tensor_count(input));
        inner.in[i] = twin;
    }
    for (size_t i = 0; i < output_room(node); i++) {
        inner.out[i] = call->out[i];
        if (is_other_float(&call->out[i]) &&
            !make_float32_twin(&inner.out[i], &call->out[i], arena))
            return QM_NOMEM(call->err);
    }
    QM_TRY(node->definition->run(&inner));
    for (size_t i = 0; i < node->output_count; i++)
        if (is_other_float(&call->out[i]))
            qm_convert(call->out[i].dtype, call->out[i].data, QM_FLOAT32, inner.out[i].data,
                       qm_tensor_count(&call->out[i]));
    return QM_OK;
}

static bool has_nothing_to_fill(const qm_call *call)
{
    for (size_t i = 0; i < call->node->output_count; i++)
        if (qm_tensor_bytes(&call->out[i]) > 0)
            return false;
    return true;
}

qm_status qm_call_run(const qm_call *call)
{
    const qm_op *op = call->node->definition;
    if (op->shape && has_nothing_to_fill(call))
        return QM_OK;
    qm_arena scratch = {0};
    qm_call ready = *call;
    ready.scratch = &scratch;
    const bool convert = op->shape && op->in_float32 && needs_conversion(call);
    const qm_status status = convert ? run_converted(&ready) : op->run(&ready);
    qm_arena_free(&scratch);
    return qm_node_locate(call->node, status, call->err);
}

static qm_status pay_for_outputs(const qm_call *call)
{
    for (size_t i = 0; call->allowance && i < call->node->output_count; i++)
        QM_TRY(qm_call_spend(call, qm_tensor_bytes(&call->out[i])));
    return QM_OK;
}

qm_status qm_call_evaluate(const qm_call *call)
{
    if (!call->node->definition->shape) {
        QM_TRY(qm_call_run(call));
        return pay_for_outputs(call);
    }
    QM_TRY(qm_call_shape(call));
    QM_TRY(pay_for_outputs(call));
    for (size_t i = 0; i < call->node->output_count; i++)
        if (call->out[i].dtype != QM_UNDEFINED)
            QM_TRY(
                qm_node_locate(call->node, qm_tensor_alloc(&call->out[i], call->err), call->err));
    return qm_call_run(call);
}
