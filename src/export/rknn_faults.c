/* What RKNN-Toolkit2 2.5 would round again or miscompute gets another form of the same value. */
#include "export/job.h"
#include "graph/edit.h"
#include "ops/layer.h"

/* The toolkit rounds a pool's result to the scale of its input, but a mean's to its own. Other
 * pools stay, since a mean with a float result crashed its compiler. */
static void pool_as_mean(qm_node *node)
{
    int64_t plane[] = {2, 3};
    const qm_value *x = qm_node_input(node, 0), *y = node->outputs[0];
    if (x->tensor.shape.rank != 4 || !qm_node_is(x->producer, "DequantizeLinear") ||
        !qm_node_is(qm_value_sole_reader(y), "QuantizeLinear"))
        return;
    const qm_tensor axes = {QM_INT64, {1, {2}}, plane};
    node->op = "ReduceMean";
    if (node->graph->module->opset >= 18)
        qm_node_set_input(node, 1, qm_graph_add_constant(node->graph, y->name, "_axes", &axes));
    else
        qm_attr_set_ints(node, "axes", plane, 2);
}

static bool lie_within(const qm_tensor *codes, int64_t low, int64_t high)
{
    for (size_t i = 0; i < qm_tensor_count(codes); i++)
        if (qm_tensor_int(codes, i) < low || qm_tensor_int(codes, i) > high)
            return false;
    return true;
}

static void decrement(qm_node *decoder, size_t index)
{
    int8_t *codes = qm_node_edit_constant(decoder, index);
    for (size_t i = 0; codes && i < qm_tensor_count(&qm_node_input(decoder, index)->tensor); i++)
        codes[i]--;
}

/* Where the zero point is 0, the toolkit rounds again, to steps of 128/127 of the scale. */
static void move_zero_point(qm_node *decoder)
{
    const qm_tensor *codes = qm_value_constant(qm_node_input(decoder, 0)),
                    *zero_points = qm_value_constant(qm_node_input(decoder, 2));
    if (!codes || codes->dtype != QM_INT8 || !zero_points || !lie_within(zero_points, 0, 0) ||
        !lie_within(codes, -INT8_MAX, INT8_MAX))
        return;
    decrement(decoder, 0);
    decrement(decoder, 2);
}

static void decode_operand(qm_node *conv, size_t index)
{
    const qm_value *operand = qm_node_input(conv, index);
    const qm_node *decoder = operand ? operand->producer : NULL;
    if (!qm_node_is(decoder, "DequantizeLinear") || operand->tensor.dtype != QM_FLOAT32)
        return;
    const qm_tensor *codes = qm_value_constant(qm_node_input(decoder, 0));
    if (!codes || codes->shape.rank == 0 || qm_tensor_count(codes) == 0 ||
        !qm_converts_by_channel(decoder, 0, (size_t)codes->shape.dims[0]))
        return;
    const size_t count = qm_tensor_count(codes), each = count / (size_t)codes->shape.dims[0];
    qm_value *floats = qm_graph_add_constant(conv->graph, operand->name, "_floats",
                                             &(qm_tensor){QM_FLOAT32, codes->shape, NULL});
    for (size_t i = 0; floats && i < count; i++)
        qm_store_double(
            QM_FLOAT32, floats->tensor.data, i,
            (qm_tensor_double(codes, i) - qm_of_channel(qm_node_input(decoder, 2), i / each)) *
                qm_of_channel(qm_node_input(decoder, 1), i / each));
    qm_node_set_input(conv, index, floats);
}

/* The node that computes the first input, before any rounding. */
static qm_node *source_of(const qm_node *node)
{
    qm_node *source = qm_node_input(node, 0)->producer;
    while (qm_node_is(source, "DequantizeLinear") || qm_node_is(source, "QuantizeLinear"))
        source = qm_node_input(source, 0)->producer;
    return source;
}

/* Whether it swaps the two axes into which the channels have been split. */
static bool swaps_groups(const qm_node *node)
{
    const qm_attr *order = qm_node_is(node, "Transpose") ? qm_attr_find(node, "perm") : NULL;
    return order && order->count > 3 && order->ints[1] == 2 && order->ints[2] == 1 &&
           qm_node_is(source_of(node), "Reshape");
}

/* The toolkit folds a shuffle of channels into the filters before it, but leaves their scales in
 * the old order. For float filters it finds the scales afterwards. */
static void decode_shuffled_filters(const qm_node *shuffle)
{
    qm_node *conv = source_of(shuffle);
    if (qm_node_is(conv, "Conv")) {
        decode_operand(conv, 1);
        decode_operand(conv, 2);
    }
}

void qm_avoid_rknn_faults(qm_graph *graph)
{
    QM_EACH_NODE (node, graph) {
        if (qm_node_is(node, "GlobalAveragePool"))
            pool_as_mean(node);
        else if (qm_node_is(node, "DequantizeLinear"))
            move_zero_point(node);
        else if (qm_node_is(node, "Gather") && qm_attr_int(node, "axis", 0) == 1)
            decode_shuffled_filters(node);
        else if (swaps_groups(node))
            decode_shuffled_filters(source_of(node));
    }
}
