#include "quant/fixed.h"

#include "ops/op.h"

static bool has_fixed_operands(const qm_node *node, const bool *fixed)
{
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        if (operand && !qm_value_constant(operand) && !fixed[operand->id])
            return false;
    }
    return true;
}

void qm_mark_fixed(const qm_graph *graph, bool *fixed)
{
    QM_EACH_NODE (node, graph) {
        const bool own = (node->definition && node->definition->flow == QM_FLOW_MEASURES) ||
                         has_fixed_operands(node, fixed);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                fixed[node->outputs[i]->id] = own;
    }
}
