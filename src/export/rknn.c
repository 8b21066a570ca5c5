/* RKNN-Toolkit2 reads QDQ up to opset 19, and PyTorch writes 20 or later. Most operators have only
 * gained types since, so the same graph will do under the older number. */
#include <math.h>

#include "export/glue.h"
#include "export/job.h"
#include "graph/edit.h"

enum { LAST_OPSET = 19, LAST_IR_VERSION = 9 };

/* What came, or changed its meaning, after that opset: an operator, or only an attribute of it. */
static const struct {
    int64_t since;
    const char *op, *attribute;
} novelties[] = {
    {20, "AffineGrid", NULL},
    {20, "DFT", NULL},
    {20, "GridSample", NULL},
    {21, "GroupNormalization", NULL},
    {21, "QuantizeLinear", "block_size"},
    {21, "QuantizeLinear", "output_dtype"},
    {21, "DequantizeLinear", "block_size"},
    {23, "Attention", NULL},
    {23, "RotaryEmbedding", NULL},
    {23, "QuantizeLinear", "precision"},
    {23, "DequantizeLinear", "output_dtype"},
    {24, "Swish", NULL},
    {24, "TensorScatter", NULL},
    {24, "Cast", "round_mode"},
    {24, "CastLike", "round_mode"},
};

/* The table ends here, so nothing is promised of later opsets. */
enum { LAST_KNOWN_OPSET = 25 };

static qm_status check_node(const qm_node *node, qm_error *err)
{
    const bool encodes = qm_node_is(node, "QuantizeLinear");
    if (encodes || qm_node_is(node, "DequantizeLinear")) {
        const qm_dtype dtype = (encodes ? node->outputs[0] : qm_node_input(node, 0))->tensor.dtype;
        if (!qm_is_byte_code(dtype) && dtype != QM_INT32)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its codes are %s", qm_dtype_name(dtype));
    }
    for (size_t i = 0; i < QM_COUNT(novelties); i++)
        if (node->graph->module->opset >= novelties[i].since && qm_node_is(node, novelties[i].op) &&
            (!novelties[i].attribute || qm_attr_find(node, novelties[i].attribute)))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "it needs opset %d, and the toolkit reads up to %d; a recipe can move "
                           "it to an fp32 part",
                           (int)novelties[i].since, LAST_OPSET);
    return qm_require_standard(node, err);
}

/* These two make the steps of the node that is being spelled out. */
static qm_value *step(qm_node *node, const char *op, qm_value *first, qm_value *second)
{
    qm_value *result = qm_graph_add_value(node->graph, node->outputs[0]->name, "_step");
    qm_graph_add_node(node->graph, node, op, (qm_value *[]){first, second}, second ? 2 : 1, result);
    return result;
}

static qm_value *number(const qm_node *node, double value)
{
    return qm_graph_add_scalar(node->graph, node->outputs[0]->name, "_number",
                               qm_node_input(node, 0)->tensor.dtype, value);
}

static void end_in_product(qm_node *node, qm_value *first, qm_value *second)
{
    qm_graph_add_node(node->graph, node, "Mul", QM_INPUTS(first, second), node->outputs[0]);
    qm_node_remove(node);
}

static void spell_out_gelu(qm_node *node)
{
    qm_value *x = qm_node_input(node, 0), *curve;
    if (qm_same(qm_attr_string(node, "approximate", ""), "tanh")) {
        qm_value *cube = step(node, "Pow", x, number(node, 3));
        qm_value *sum = step(node, "Add", x, step(node, "Mul", cube, number(node, 0.044715)));
        curve = step(node, "Tanh", step(node, "Mul", sum, number(node, sqrt(M_2_PI))), NULL);
    } else {
        curve = step(node, "Erf", step(node, "Div", x, number(node, M_SQRT2)), NULL);
    }
    qm_value *twice = step(node, "Mul", x, step(node, "Add", curve, number(node, 1)));
    end_in_product(node, twice, number(node, 0.5));
}

static qm_status spell_out_rms_norm(qm_node *node, qm_error *err)
{
    qm_value *x = qm_node_input(node, 0);
    const int64_t axis = qm_attr_int(node, "axis", -1);
    const int64_t count = axis < 0 ? -axis : x->tensor.shape.rank - axis;
    if (count < 1 || count > QM_MAX_RANK)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its axes are not known");
    int64_t items[QM_MAX_RANK];
    for (int64_t i = 0; i < count; i++)
        items[i] = i - count;
    qm_value *axes = qm_graph_add_constant(node->graph, node->outputs[0]->name, "_axes",
                                           &(qm_tensor){QM_INT64, {1, {count}}, items});
    qm_value *mean = step(node, "ReduceMean", step(node, "Mul", x, x), axes);
    qm_value *power = step(node, "Add", mean, number(node, qm_attr_float(node, "epsilon", 1e-5F)));
    end_in_product(node, step(node, "Div", x, step(node, "Sqrt", power, NULL)),
                   qm_node_input(node, 1));
    return QM_OK;
}

/* Simplifying makes these two of their spelled-out forms, so a model of any opset may have them. */
static qm_status lower_node(qm_node *node, qm_error *err)
{
    if (qm_node_is(node, "RMSNormalization"))
        return spell_out_rms_norm(node, err);
    if (!qm_node_is(node, "Gelu"))
        return check_node(node, err);
    spell_out_gelu(node);
    return QM_OK;
}

qm_status qm_write_rknn(qm_export_job *job)
{
    qm_module *module = job->qdq;
    if (module->opset > LAST_KNOWN_OPSET)
        return QM_FAIL(job->err, QM_ERR_UNSUPPORTED,
                       "its opset is %d, and the toolkit reads up to %d; save the float model for "
                       "an earlier one",
                       (int)module->opset, LAST_OPSET);
    QM_TRY(qm_ops_bind(module, job->err));
    qm_drop_guards(module->graph);
    qm_avoid_rknn_faults(module->graph);
    for (qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            QM_TRY(qm_node_locate(node, lower_node(node, job->err), job->err));
    module->opset = QM_MIN(module->opset, LAST_OPSET);
    module->ir_version = QM_MIN(module->ir_version, LAST_IR_VERSION);
    qm_graph_sweep(module->graph);
    return qm_module_status(module, job->err);
}
