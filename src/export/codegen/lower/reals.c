/* What a quantized model may leave in floating point. */
#include <math.h>

#include "export/codegen/lower/elementwise.h"
#include "export/codegen/spelling.h"
#include "ops/channel_norm.h"
#include "ops/layer.h"
#include "ops/qsoftmax.h"

static qm_status use_floats(qm_program *p, const qm_call *call)
{
    if (call->in[0]->dtype != QM_FLOAT32)
        return QM_UNSUPPORTED(call, "generated code has no kernel for it on %s",
                              qm_dtype_name(call->in[0]->dtype));
    qm_use_floats(p);
    return QM_OK;
}

/* Sets the node's output, which may be `a`. */
static void combine(qm_program *p, const qm_call *call, qm_operand *a, const char *operation,
                    qm_operand *b)
{
    const qm_pair pair = qm_fetch_pair(p, a, b, call->out);
    *qm_output_operand(p) =
        qm_call_binary(p, &pair, "qm_combine", qm_format_text(p, ", %s", operation));
}

static void combine_with_number(qm_program *p, const qm_call *call, qm_operand *a,
                                const char *operation, float number)
{
    combine(p, call, a, operation, &(qm_operand){.tensor = {QM_FLOAT32, .data = &number}});
}

qm_status qm_emit_arithmetic(qm_program *p, const qm_call *call)
{
    const qm_node *node = call->node;
    const char *operation = qm_node_is(node, "Add")   ? "QM_PLUS"
                            : qm_node_is(node, "Sub") ? "QM_MINUS"
                            : qm_node_is(node, "Mul") ? "QM_TIMES"
                            : qm_node_is(node, "Div") ? "QM_OVER"
                                                      : "QM_SLOPE";
    QM_TRY(use_floats(p, call));
    combine(p, call, qm_input_operand(p, 0), operation, qm_input_operand(p, 1));
    return QM_OK;
}

qm_status qm_emit_clamp(qm_program *p, const qm_call *call)
{
    float low, high;
    QM_TRY(use_floats(p, call));
    if (!qm_clamp_bounds(call->node, &low, &high))
        return QM_UNSUPPORTED(call, "generated code needs its bounds to be constant");
    combine_with_number(p, call, qm_input_operand(p, 0), "QM_AT_LEAST", low);
    if (high < INFINITY)
        combine_with_number(p, call, qm_output_operand(p), "QM_AT_MOST", high);
    return QM_OK;
}

qm_status qm_emit_leaky_relu(qm_program *p, const qm_call *call)
{
    QM_TRY(use_floats(p, call));
    combine_with_number(p, call, qm_input_operand(p, 0), "QM_SLOPE",
                        qm_attr_float(call->node, "alpha", 0.01F));
    return QM_OK;
}

qm_status qm_emit_batch_norm(qm_program *p, const qm_call *call)
{
    static const char *const operations[] = {"QM_MINUS", "QM_TIMES", "QM_PLUS"};
    QM_TRY(use_floats(p, call));
    bool plain = !qm_attr_int(call->node, "training_mode", 0);
    for (size_t i = 1; i < call->node->input_count; i++)
        plain &= call->in[i]->dtype == QM_FLOAT32;
    if (!plain)
        return QM_UNSUPPORTED(call, "generated code has a kernel only for inference in float32");
    const size_t channels = qm_tensor_count(call->in[1]);
    float *numbers = qm_program_alloc(p, QM_COUNT(operations) * channels, sizeof *numbers);
    for (size_t c = 0; numbers && c < channels; c++) {
        const qm_norm_transform t = qm_batch_norm_transform(call, c);
        numbers[c] = t.mean;
        numbers[channels + c] = t.factor;
        numbers[2 * channels + c] = t.bias;
    }
    qm_shape shape = {QM_MAX(call->in[0]->shape.rank - 1, 1), {(int64_t)channels}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    for (size_t i = 0; numbers && i < QM_COUNT(operations); i++)
        combine(p, call, i == 0 ? qm_input_operand(p, 0) : qm_output_operand(p), operations[i],
                &(qm_operand){.tensor = {QM_FLOAT32, shape, numbers + i * channels}});
    return QM_OK;
}

qm_status qm_emit_curve(qm_program *p, const qm_call *call)
{
    const qm_node *node = call->node;
    const char *kernel = qm_node_is(node, "Exp")         ? "qm_exp_floats"
                         : qm_node_is(node, "Sigmoid")   ? "qm_sigmoid_floats"
                         : qm_node_is(node, "Tanh")      ? "qm_tanh_floats"
                         : qm_node_is(node, "HardSwish") ? "qm_hard_swish_floats"
                                                         : "qm_hard_sigmoid_floats";
    const char *rest = "";
    if (qm_node_is(node, "HardSigmoid"))
        rest =
            qm_format_text(p, ", %s, %s", qm_float_literal(qm_attr_float(node, "alpha", 0.2F)).text,
                           qm_float_literal(qm_attr_float(node, "beta", 0.5F)).text);
    QM_TRY(use_floats(p, call));
    qm_fetch_first(p);
    qm_call_unary(p, call, kernel, rest);
    return QM_OK;
}

qm_status qm_emit_float_softmax(qm_program *p, const qm_call *call)
{
    qm_lanes lanes;
    QM_TRY(use_floats(p, call));
    QM_TRY(qm_softmax_lanes(call, &lanes));
    qm_call_on_lanes(p, lanes, qm_fetch(p, qm_input_operand(p, 0), false), "qm_softmax_floats", "");
    return QM_OK;
}
