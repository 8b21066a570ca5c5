#include "passes/recognize.h"

#include "ops/random.h"
#include "passes/passes.h"

/* The opset that the new nodes need. They are those that have not been bound yet. */
static int64_t needed_opset(const qm_module *module)
{
    static const struct {
        const char *op;
        int64_t since;
    } operators[] = {
        {"HardSwish", 14}, {"LayerNormalization", 17}, {"Gelu", 20}, {"RMSNormalization", 23}};
    int64_t needed = module->opset;
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            for (size_t i = 0; !node->definition && i < QM_COUNT(operators); i++)
                if (qm_node_is(node, operators[i].op))
                    needed = QM_MAX(needed, operators[i].since);
    return needed;
}

/* ONNX Runtime has no kernels for these from opset 22 on, and RMSNormalization came later. */
static bool must_stay_below_22(const qm_module *module)
{
    for (const qm_graph *graph = module->graph; graph && module->opset < 22; graph = graph->next)
        QM_EACH_NODE (node, graph)
            if (qm_node_is(node, "RoiAlign") || qm_node_is(node, "MaxRoiPool") ||
                qm_node_is(node, "GlobalLpPool") || qm_node_is_random(node))
                return true;
    return false;
}

qm_status qm_recognize(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"Add(LayerNormalization(*, const), const)", qm_recognize_norm_bias},
        {"Add|Mul|Div", qm_recognize_activation},
        {"Add|Sub|Mul|Div", qm_recognize_layer_norm},
        /* Last, because a LayerNorm is also the RMSNorm of its centred input. */
        {"Mul|Div", qm_recognize_rms_norm},
    };
    const size_t count = QM_COUNT(rules) - (must_stay_below_22(module) ? 1 : 0);
    QM_TRY(qm_rewrite(module, rules, count, err));
    return qm_raise_opset(module, needed_opset(module), err);
}
