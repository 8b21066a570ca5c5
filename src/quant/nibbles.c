#include "quant/nibbles.h"

#include "graph/edit.h"
#include "passes/passes.h"
#include "quant/conversions.h"

enum { LEAST_PACKED = 512 }; /* weights; fewer would not pay for the node */

bool qm_has_nibbles(const qm_dispatch *dispatch)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && unit->has_weights && unit->config.weight.dtype == QM_INT8 &&
            qm_format_bits(&unit->config.weight) <= 4 && unit->placement.export == QM_EXPORT_QDQ)
            return true;
    }
    return false;
}

static bool fits_nibbles(const qm_tensor *codes)
{
    const qm_format nibble = qm_format_of(QM_INT4);
    const size_t count = codes && codes->dtype == QM_INT8 ? qm_tensor_count(codes) : 0;
    for (size_t i = 0; i < count; i++)
        if (((const int8_t *)codes->data)[i] < nibble.min ||
            ((const int8_t *)codes->data)[i] > nibble.max)
            return false;
    return count >= LEAST_PACKED;
}

static void pack(qm_value *codes)
{
    qm_graph *graph = codes->graph;
    qm_value *packed = qm_graph_add_constant(graph, codes->name, "_packed",
                                             &(qm_tensor){QM_INT4, codes->tensor.shape, NULL}),
             *bytes = qm_graph_add_value(graph, codes->name, "_bytes");
    if (!packed || !bytes)
        return;
    qm_convert(QM_INT4, packed->tensor.data, QM_INT8, codes->tensor.data,
               qm_tensor_count(&codes->tensor));
    qm_attr_set_int(qm_graph_add_node(graph, graph->first, "Cast", QM_INPUTS(packed), bytes), "to",
                    QM_INT8);
    qm_value_replace_uses(codes, bytes);
}

qm_status qm_pack_nibbles(qm_module *module, qm_error *err)
{
    const qm_format nibble = qm_format_of(QM_INT4);
    QM_TRY(qm_raise_opset(module, qm_opset_for(&nibble), err));
    QM_EACH_NODE (node, module->graph) {
        const qm_value *weight = node->placement.platform ? qm_node_input(node, 1) : NULL;
        const qm_node *decoder = weight ? weight->producer : NULL;
        if (qm_node_is(decoder, "DequantizeLinear") &&
            fits_nibbles(qm_value_constant(qm_node_input(decoder, 0))))
            pack(qm_node_input(decoder, 0));
    }
    qm_graph_sweep(module->graph);
    QM_TRY(qm_module_status(module, err));
    return qm_ops_bind(module, err);
}
