#include "export/codegen/lower/lower.h"

#include "export/codegen/lower/tables.h"
#include "export/codegen/spelling.h"
#include "ops/layer.h"
#include "quant/guards.h"

/* So that the kernels can count bytes in 32 bits. */
enum { MOST_ELEMENTS = 1 << 28 };

#define FIRST QM_INPUT(0)
#define BOTH (QM_INPUT(0) | QM_INPUT(1))
#define BOTH_CODES (QM_INPUT(QM_FIRST_AT) | QM_INPUT(QM_SECOND_AT))

typedef struct {
    const char *op;
    qm_emit_fn *emit;
    uint32_t computed; /* the inputs that may depend on the model's; bit 31 for all the rest */
} lowering;

static const lowering table[] = {
    {"qmill.QConv", qm_emit_convolution, FIRST},
    {"qmill.QConvTranspose", qm_emit_convolution, FIRST},
    {"com.microsoft.QGemm", qm_emit_product, FIRST},
    {"MaxPool", qm_emit_max_pool, FIRST},
    {"GlobalMaxPool", qm_emit_max_pool, FIRST},
    {"com.microsoft.QLinearAveragePool", qm_emit_average_pool, FIRST},
    {"com.microsoft.QLinearGlobalAveragePool", qm_emit_average_pool, FIRST},
    {"Concat", qm_emit_concat, UINT32_MAX},
    {"QuantizeLinear", qm_emit_conversion, FIRST},
    {"DequantizeLinear", qm_emit_conversion, FIRST},
    {"qmill.Lookup", qm_emit_lookup, FIRST},
    {"com.microsoft.QLinearAdd", qm_emit_add, BOTH_CODES},
    {"com.microsoft.QLinearMul", qm_emit_multiply, BOTH_CODES},
    {"qmill.QSoftmax", qm_emit_softmax, FIRST},
    {"Resize", qm_emit_resize, FIRST},

    {"Add", qm_emit_arithmetic, BOTH},
    {"Sub", qm_emit_arithmetic, BOTH},
    {"Mul", qm_emit_arithmetic, BOTH},
    {"Div", qm_emit_arithmetic, BOTH},
    {"PRelu", qm_emit_arithmetic, BOTH},
    {"Relu", qm_emit_clamp, FIRST},
    {"Clip", qm_emit_clamp, FIRST},
    {"LeakyRelu", qm_emit_leaky_relu, FIRST},
    {"BatchNormalization", qm_emit_batch_norm, FIRST},
    {"Exp", qm_emit_curve, FIRST},
    {"Sigmoid", qm_emit_curve, FIRST},
    {"Tanh", qm_emit_curve, FIRST},
    {"HardSigmoid", qm_emit_curve, FIRST},
    {"HardSwish", qm_emit_curve, FIRST},
    {"Softmax", qm_emit_float_softmax, FIRST},
    {"AveragePool", qm_emit_float_average, FIRST},
    {"GlobalAveragePool", qm_emit_float_average, FIRST},
};

static const lowering *find_lowering(const qm_node *node)
{
    static const char *const movers[] = {"Transpose",    "Slice",       "Split",  "Pad",
                                         "Resize",       "Gather",      "Expand", "Tile",
                                         "DepthToSpace", "SpaceToDepth"};
    static const lowering move = {"", qm_emit_move, FIRST};
    bool moves = node->definition->flow == QM_FLOW_VIEW;
    for (size_t i = 0; i < QM_COUNT(movers); i++)
        moves |= qm_node_is(node, movers[i]);
    if (qm_is_guard(node) || (moves && qm_moves_elements(node)))
        return &move;
    for (size_t i = 0; i < QM_COUNT(table); i++)
        if (qm_node_is(node, table[i].op))
            return &table[i];
    return NULL;
}

static const char *way_out(const qm_node *node)
{
    static const char *const layers[] = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
    for (size_t i = 0; i < QM_COUNT(layers); i++)
        if (qm_node_is(node, layers[i]))
            return "it is in float; quantize it first, as 'qmill quantize --target cmsis_nn' does";
    if (node->definition->flow == QM_FLOW_ELEMENTWISE)
        return "quantize it too, as '--target cmsis_nn --io int8' does where it can, or cut the "
               "model before it";
    return "replace it, or cut the model before it and do the rest in your own code";
}

static qm_status check_tensor(const qm_tensor *tensor, qm_error *err)
{
    const size_t count = qm_tensor_count(tensor);
    if (!qm_is_byte_code(tensor->dtype) && tensor->dtype != QM_FLOAT32)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "generated code has no tensors of %s",
                       qm_dtype_name(tensor->dtype));
    if (count == 0 || count > MOST_ELEMENTS)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "the shape %s is %s", QM_SHAPE_OF(tensor),
                       count ? "too large for generated code" : "empty");
    return QM_OK;
}

static qm_slot_kind kind_of(const qm_program *p, const qm_value *value)
{
    return value ? p->plan.slots[value->id].kind : QM_SLOT_KNOWN;
}

static qm_status emit(qm_program *p, const qm_call *call)
{
    const qm_node *node = call->node;
    const lowering *row = find_lowering(node);
    for (size_t i = 0; i < node->output_count; i++)
        if (kind_of(p, node->outputs[i]) == QM_SLOT_DYNAMIC)
            return QM_UNSUPPORTED(call, "the shape of its result depends on the data, which "
                                        "--shape cannot fix");
    if (!row)
        return QM_UNSUPPORTED(call, "generated code has no kernel for it");
    for (size_t i = 0; i < node->input_count; i++) {
        if (kind_of(p, qm_node_input(node, i)) == QM_SLOT_KNOWN)
            continue;
        if (!(row->computed & QM_INPUT(QM_MIN(i, 31))))
            return row->emit == qm_emit_product
                       ? QM_UNSUPPORTED(call, "generated code multiplies only by constant weights")
                       : QM_UNSUPPORTED(call, "generated code needs its input '%s' to be constant",
                                        qm_node_input(node, i)->name);
        QM_TRY(check_tensor(call->in[i], call->err));
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            QM_TRY(check_tensor(&call->out[i], call->err));
    QM_TRY(row->emit(p, call));
    return qm_program_status(p);
}

static qm_channel_function function_of(const qm_program *p, const qm_node *node)
{
    return p->by_tables ? qm_channel_function_of(&p->plan, node) : (qm_channel_function){0};
}

static bool computes_any(const qm_program *p, const qm_node *node, const bool *needed)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (kind_of(p, node->outputs[i]) != QM_SLOT_KNOWN && needed[node->outputs[i]->id])
            return true;
    return false;
}

/* By value id. Neither what gives only its shape is needed, nor what tables stand for. */
static void mark_needed(const qm_program *p, bool *needed)
{
    const qm_graph *graph = p->plan.graph;
    for (size_t i = 0; i < graph->outputs.count; i++)
        needed[graph->outputs.items[i]->id] = true;
    QM_EACH_NODE_REVERSED (node, graph) {
        if (!computes_any(p, node, needed))
            continue;
        const qm_value *source = function_of(p, node).source;
        if (source)
            needed[source->id] = true;
        for (size_t i = 0; !source && i < node->operand_count; i++)
            if (node->operands[i].value)
                needed[node->operands[i].value->id] = true;
    }
}

static qm_status lower_node(qm_program *p, const qm_node *node)
{
    const qm_channel_function function = function_of(p, node);
    p->node = node;
    const qm_status status =
        function.source ? qm_emit_tables(p, function) : emit(p, &p->plan.calls[node->id]);
    if (status == QM_ERR_UNSUPPORTED)
        qm_error_append(p->err, ": %s", way_out(node));
    return qm_node_locate(node, status, p->err);
}

static qm_pointer add_parameter(qm_program *p, size_t index)
{
    const qm_parameter *parameter = &p->parameters[index];
    qm_buffer *buffer = qm_program_alloc(p, 1, sizeof *buffer);
    if (buffer)
        *buffer = (qm_buffer){index < p->input_count ? QM_IN_INPUT : QM_IN_OUTPUT, parameter->name,
                              .dtype = parameter->port.dtype};
    return (qm_pointer){.buffer = buffer};
}

/* A buffer that holds just the output becomes the caller's. Anything else is copied. */
static qm_status deliver(qm_program *p, const qm_value *output, size_t parameter)
{
    qm_operand *operand = qm_operand_of(p, output);
    const size_t bytes = qm_tensor_bytes(&operand->tensor);
    const qm_pointer from = qm_fetch(p, operand, false), to = add_parameter(p, parameter);
    if (!from.buffer || !to.buffer)
        return QM_NOMEM(p->err);
    if (from.buffer->home == QM_IN_ARENA && from.buffer->bytes == bytes)
        *from.buffer = *to.buffer;
    else
        qm_add_statement(
            p, (qm_statement){qm_format_text(p, "Copy %s", qm_comment_text(output->name).text),
                              qm_format_text(p, "qm_copy_rows(1, %zu, 0, $a, $y);", bytes), to,
                              .reads = {from}});
    return QM_OK;
}

static qm_status check_port(const qm_program *p, const char *side, const qm_value *value)
{
    const qm_status status = check_tensor(&p->plan.slots[value->id].tensor, p->err);
    if (status != QM_OK) {
        qm_error_locate(p->err, "%s '%s'", side, value->name);
        qm_error_append(p->err, ": take it out of the model");
    }
    return status;
}

qm_status qm_lower_graph(qm_program *p)
{
    const qm_graph *graph = p->plan.graph;
    p->operands = qm_program_alloc(p, graph->value_ids, sizeof *p->operands);
    bool *needed = qm_program_alloc(p, graph->value_ids, sizeof *needed);
    if (!p->operands || !needed)
        return QM_NOMEM(p->err);
    for (size_t i = 0; i < graph->inputs.count; i++)
        qm_operand_of(p, graph->inputs.items[i])->pointer = add_parameter(p, i);
    QM_TRY(qm_program_status(p));
    mark_needed(p, needed);
    QM_EACH_NODE (node, graph)
        if (computes_any(p, node, needed))
            QM_TRY(lower_node(p, node));
    for (size_t i = 0; i < graph->inputs.count; i++)
        QM_TRY(check_port(p, "input", graph->inputs.items[i]));
    for (size_t i = 0; i < graph->outputs.count; i++) {
        QM_TRY(check_port(p, "output", graph->outputs.items[i]));
        QM_TRY(deliver(p, graph->outputs.items[i], p->input_count + i));
    }
    return qm_program_status(p);
}
