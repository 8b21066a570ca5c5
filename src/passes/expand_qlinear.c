/* The engine groups the result into integer operators again, so nothing is lost by the detour. */
#include "graph/rewrite.h"
#include "passes/passes.h"

/* Where an operator has its operands. A tensor of codes is followed by its scale and zero point. */
typedef struct {
    const char *op, *plain;
    size_t first, count; /* of the tensors of codes; a count of 0 means all that follow */
    size_t output_scale;
    size_t bias;     /* 0 for none */
    bool has_native; /* a reference implementation, for scales that are not constant */
} form;

static const form forms[] = {
    {"QLinearConv", "Conv", 0, 2, 6, 8, true},
    {"QLinearMatMul", "MatMul", 0, 2, 6, 0, true},
    {"com.microsoft.QGemm", "Gemm", 0, 2, 7, 6, true},
    {"com.microsoft.QLinearAdd", "Add", 0, 2, 6, 0, true},
    {"com.microsoft.QLinearMul", "Mul", 0, 2, 6, 0, true},
    {"com.microsoft.QLinearAveragePool", "AveragePool", 0, 1, 3, 0, true},
    {"com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3, 0, true},
    {"com.microsoft.QLinearSigmoid", "Sigmoid", 0, 1, 3, 0, false},
    {"com.microsoft.QLinearLeakyRelu", "LeakyRelu", 0, 1, 3, 0, false},
    {"com.microsoft.QLinearSoftmax", "Softmax", 0, 1, 3, 0, false},
    {"com.microsoft.QLinearWhere", "Where", 1, 2, 7, 0, false},
    {"com.microsoft.QLinearConcat", "Concat", 2, 0, 0, 0, false},
};

static bool is_constant_scale(const qm_value *value)
{
    return qm_value_constant(value) && value->tensor.dtype == QM_FLOAT32 &&
           qm_tensor_count(&value->tensor) > 0;
}

static bool can_expand(const qm_node *node, const form *f, size_t count)
{
    for (size_t at = f->first; at < f->first + 3 * count; at += 3) {
        const qm_value *scale = qm_node_input(node, at + 1);
        if (!qm_node_input(node, at) || !scale)
            return false;
        if (f->has_native &&
            (!is_constant_scale(scale) || (at == 0 && qm_tensor_count(&scale->tensor) != 1)))
            return false;
    }
    const qm_value *output_scale = qm_node_input(node, f->output_scale);
    if (output_scale ? !qm_node_input(node, f->output_scale + 1) : !qm_same(f->plain, "Gemm"))
        return false;
    /* Softmax changed its meaning in opset 13, for any axis but the last. */
    const int64_t opset = node->graph->module->opset ? node->graph->module->opset : 13;
    const bool foreign_softmax = (qm_attr_int(node, "opset", opset) < 13) != (opset < 13) &&
                                 qm_attr_int(node, "axis", -1) != -1;
    /* QGemm's alpha applies to the bias too, and Gemm's does not. */
    const bool scaled_gemm = qm_same(f->plain, "Gemm") && qm_attr_float(node, "alpha", 1) != 1;
    return count > 0 && !foreign_softmax && !scaled_gemm && !qm_attr_int(node, "channels_last", 0);
}

static qm_value *decode(qm_node *node, qm_value *codes, qm_value *scale, qm_value *zero_point,
                        int64_t axis)
{
    qm_value *decoded = qm_graph_add_value(node->graph, codes->name, "_dequantized");
    qm_attr_set_int(qm_graph_add_node(node->graph, node, "DequantizeLinear",
                                      QM_INPUTS(codes, scale, zero_point), decoded),
                    "axis", axis);
    return decoded;
}

static qm_value *decode_bias(qm_node *node, qm_value *bias)
{
    const float input_scale = (float)qm_tensor_double(&qm_node_input(node, 1)->tensor, 0);
    qm_value *scale =
        qm_graph_add_constant(node->graph, bias->name, "_scale", &qm_node_input(node, 4)->tensor);
    for (size_t c = 0; scale && c < qm_tensor_count(&scale->tensor); c++)
        ((float *)scale->tensor.data)[c] *= input_scale;
    return decode(node, bias, scale, NULL, -1);
}

static void expand(qm_node *node, const form *f, size_t count)
{
    qm_graph *graph = node->graph;
    qm_value **inputs = qm_module_alloc(graph->module, count + 2, sizeof *inputs);
    if (!inputs)
        return;
    size_t used = 0;
    if (f->first == 1)
        inputs[used++] = qm_node_input(node, 0); /* Where's condition */
    const int64_t weight_axis =
        qm_same(f->plain, "Conv") || qm_attr_int(node, "transB", 0) ? 0 : -1;
    for (size_t at = f->first; at < f->first + 3 * count; at += 3)
        inputs[used++] = decode(node, qm_node_input(node, at), qm_node_input(node, at + 1),
                                qm_node_input(node, at + 2), weight_axis);
    if (f->bias && qm_node_input(node, f->bias))
        inputs[used++] = decode_bias(node, qm_node_input(node, f->bias));

    qm_value *scale = qm_node_input(node, f->output_scale), *codes = node->outputs[0];
    if (scale) {
        qm_value *result = qm_graph_add_value(graph, codes->name, "_float");
        qm_graph_add_node(graph, node->next, "QuantizeLinear",
                          QM_INPUTS(result, scale, qm_node_input(node, f->output_scale + 1)),
                          codes);
        qm_node_set_output(node, 0, result);
    }
    qm_node_set_inputs(node, inputs, used);
    node->op = f->plain;
    node->domain = "";
    if (qm_node_is(node, "Softmax"))
        qm_attr_set_int(node, "axis", qm_attr_int(node, "axis", -1));
    qm_attr_remove(node, "opset");
    qm_attr_remove(node, "channels_last");
}

qm_status qm_expand_qlinear(qm_module *module, qm_error *err)
{
    for (qm_graph *graph = module->graph; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            const form *f = forms;
            while (f < forms + QM_COUNT(forms) && !qm_node_is(node, f->op))
                f++;
            if (f == forms + QM_COUNT(forms) || node->output_count != 1 || !node->outputs[0])
                continue;
            const size_t count = f->count ? f->count : node->input_count / 3;
            if (can_expand(node, f, count))
                expand(node, f, count);
        }
    }
    return qm_module_status(module, err);
}
