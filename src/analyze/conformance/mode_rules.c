#include "analyze/conformance/mode_rules.h"

#include "graph/attr.h"

static const struct {
    const char *op, *family;
    size_t weights; /* the input that has them */
    qm_mode mode;   /* static where only a placement can tell */
} forms[] = {
    {"MatMulInteger", "MatMul", 1, QM_MODE_DYNAMIC},
    {"com.microsoft.DynamicQuantizeMatMul", "MatMul", 1, QM_MODE_DYNAMIC},
    {"com.microsoft.MatMulIntegerToFloat", "MatMul", 1, QM_MODE_DYNAMIC},
    {"ConvInteger", "Conv", 1, QM_MODE_DYNAMIC},
    {"com.microsoft.DynamicQuantizeLSTM", "LSTM", 1, QM_MODE_DYNAMIC},
    {"com.microsoft.MatMulNBits", "MatMul", 1, QM_MODE_WEIGHT_ONLY},
    {"com.microsoft.GatherBlockQuantized", "Gather", 0, QM_MODE_WEIGHT_ONLY},
    {"MatMul", "MatMul", 1, QM_MODE_STATIC},
    {"Gemm", "Gemm", 1, QM_MODE_STATIC},
    {"LSTM", "LSTM", 1, QM_MODE_STATIC},
    {"GRU", "GRU", 1, QM_MODE_STATIC},
    {"RNN", "RNN", 1, QM_MODE_STATIC},
    {"Gather", "Gather", 0, QM_MODE_STATIC},
};

/* Follows the weights back through whatever decodes and moves them. False if they are plain floats,
 * as a table of scales is. */
static bool describe_weights(const qm_node *node, const qm_value *weights,
                             qm_weights_request *request)
{
    request->block = qm_attr_int(node, "block_size", 0);
    for (; weights && weights->producer; weights = qm_node_input(weights->producer, 0))
        request->block = qm_attr_int(weights->producer, "block_size", request->block);
    if (!qm_value_constant(weights) || weights->tensor.dtype == QM_FLOAT32)
        return false;
    request->bits = (int)qm_attr_int(node, "bits", (int64_t)qm_dtype_bits(weights->tensor.dtype));
    request->is_float = qm_dtype_is_float(weights->tensor.dtype);
    return true;
}

bool qm_check_mode_layer(const qm_node *node, const qm_target *target, qm_findings *findings)
{
    size_t form = 0;
    while (form < QM_COUNT(forms) && !qm_node_is(node, forms[form].op))
        form++;
    if (form == QM_COUNT(forms) ||
        (forms[form].mode == QM_MODE_STATIC && node->placement.mode == QM_MODE_STATIC))
        return node->placement.mode != QM_MODE_STATIC;
    qm_weights_request request = {
        forms[form].family, .mode = forms[form].mode ? forms[form].mode : node->placement.mode};
    if (!describe_weights(node, qm_node_input(node, forms[form].weights), &request) ||
        qm_config_for_weights(target, &request))
        return true;
    const char *blocks = request.block ? qm_arena_printf(findings->arena, " in blocks of %lld",
                                                         (long long)request.block)
                                       : "";
    QM_FIND(findings, "the target has no %s config for %s with %d-bit weights%s",
            qm_mode_names[request.mode], request.op, request.bits, blocks ? blocks : " in blocks");
    return true;
}
