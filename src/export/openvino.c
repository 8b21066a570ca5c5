/* OpenVINO reads QDQ as it is, but on x86 without VNNI it miscomputes a layer that reads a Concat
 * of int8 codes. Activations therefore get the same codes as uint8, around 128. */
#include "export/job.h"
#include "graph/edit.h"

enum { SHIFT = 128 };

static bool stays_inside(const qm_value *codes)
{
    qm_affine map;
    QM_EACH_USE (use, codes)
        if (!qm_node_is(use->node, "DequantizeLinear") || !qm_tensor_affine(use->node, &map))
            return false;
    return !codes->is_output;
}

static void shift_zero_point(qm_node *conversion)
{
    qm_affine map;
    if (qm_tensor_affine(conversion, &map))
        qm_node_set_input(conversion, 2,
                          qm_graph_add_scalar(conversion->graph, conversion->outputs[0]->name,
                                              "_zero_point", QM_UINT8, map.zero_point + SHIFT));
}

qm_status qm_write_openvino(qm_export_job *job)
{
    QM_TRY(qm_ops_bind(job->qdq, job->err));
    QM_EACH_NODE (node, job->qdq->graph) {
        qm_value *codes = node->outputs[0];
        qm_affine map;
        if (!qm_node_is(node, "QuantizeLinear") || codes->tensor.dtype != QM_INT8 ||
            !qm_tensor_affine(node, &map) || !stays_inside(codes))
            continue;
        codes->declaration = (qm_bytes){0};
        qm_attr_remove(node, "output_dtype");
        shift_zero_point(node);
        QM_EACH_USE (use, codes)
            shift_zero_point(use->node);
    }
    qm_graph_sweep(job->qdq->graph);
    return qm_module_status(job->qdq, job->err);
}
