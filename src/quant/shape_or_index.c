/* Shapes and indices must stay exact. A tensor is such if it is not a float, if it is computed from
 * shapes and constants alone, or if all that it ever becomes is a shape or an index. */
#include "quant/dispatch.h"

typedef struct {
    bool from_shapes, exact;
} marks;

static bool is_conversion(const qm_node *node)
{
    return qm_node_is(node, "QuantizeLinear") || qm_node_is(node, "DequantizeLinear");
}

static bool follows_from_shapes(const qm_node *node, const marks *values)
{
    bool any = false;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        if (!operand || qm_value_constant(operand))
            continue;
        if (!values[operand->id].from_shapes)
            return false;
        any = true;
    }
    return any;
}

static bool only_feeds_shapes(const qm_dispatch *dispatch, const qm_value *value,
                              const marks *values)
{
    QM_EACH_USE (use, value) {
        const qm_node *reader = use->node;
        const qm_value *result = reader->outputs[0];
        /* A float that is compared, or searched for its maximum, is data all the same. */
        const bool becomes_one = qm_decision_of(dispatch, reader)->kind == QM_SHAPE_OR_INDEX &&
                                 result && values[result->id].exact &&
                                 reader->definition->flow != QM_FLOW_MEASURES;
        if (qm_op_is_data_input(reader->definition, qm_use_index(use)) && !becomes_one)
            return false;
    }
    return !value->is_output && value->use_count > 0;
}

static void decide(qm_dispatch *dispatch, const qm_node *node, marks *values)
{
    bool all_exact = true;
    for (size_t i = 0; i < node->output_count; i++) {
        const qm_value *output = node->outputs[i];
        if (!output || qm_value_use_count(output) == 0)
            continue;
        marks *own = &values[output->id];
        const bool carries_data =
            node->definition->flow == QM_FLOW_COMPUTES || output->tensor.dtype == QM_BOOL;
        own->exact =
            own->from_shapes || (!carries_data && only_feeds_shapes(dispatch, output, values));
        all_exact &= own->exact || !qm_dtype_is_float(output->tensor.dtype);
    }
    if (is_conversion(node))
        qm_decide(dispatch, node, QM_CONVERSION, "the model came with it");
    else if (all_exact)
        qm_decide(dispatch, node, QM_SHAPE_OR_INDEX, "it computes shapes or indices");
}

qm_status qm_mark_shape_or_index(qm_dispatch *dispatch, qm_error *err)
{
    marks *values = QM_NEW(&dispatch->arena, marks, dispatch->graph->value_ids);
    if (!values)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph) {
        const bool derived =
            node->definition->flow == QM_FLOW_MEASURES || follows_from_shapes(node, values);
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                values[node->outputs[i]->id].from_shapes = derived;
    }
    QM_EACH_NODE_REVERSED (node, dispatch->graph)
        decide(dispatch, node, values);
    return QM_OK;
}
