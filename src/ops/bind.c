#include "ops/op.h"

static qm_status find_definitions(qm_module *module, qm_error *err)
{
    qm_map unknown = {0};
    bool complete = true, left_out = false;
    for (qm_graph *graph = module->graph; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            if (!node->definition || !qm_same(node->definition->name, node->op))
                node->definition = qm_op_find(node->op);
            if (node->definition || qm_map_get(&unknown, node->op))
                continue;
            if (complete)
                qm_error_set(err, "unknown or unsupported operators:");
            qm_error_append(err, "%s %s (node '%s')", complete ? "" : ",", node->op,
                            qm_node_label(node));
            complete = false;
            left_out |= qm_op_exists(node->op);
            /* Without memory for it, a name is only listed again. */
            (void)qm_map_put(&unknown, node->op, node);
        }
    }
    if (left_out)
        qm_error_append(err, "; this build has only those that QMILL_OPS named, and 'qmill inspect "
                             "--ops' of a whole build lists what a model needs");
    qm_map_free(&unknown);
    return complete ? QM_OK : QM_ERR_UNSUPPORTED;
}

/* The names are the table's own, so their addresses tell them apart. */
static bool note_operator(qm_name_list *names, const qm_op *op)
{
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i] == op->name)
            return true;
    return qm_op_find(op->name) != op || QM_PUSH(*names, op->name);
}

static qm_status check_counts(const qm_node *node, qm_error *err)
{
    const qm_op *op = node->definition;
    if (op->max_inputs != QM_VARIADIC && node->input_count > op->max_inputs)
        return QM_FAIL(err, QM_ERR_FORMAT, "it has %zu inputs, but takes at most %u",
                       node->input_count, op->max_inputs);
    for (size_t i = 0; i < op->min_inputs; i++)
        if (!qm_node_input(node, i))
            return QM_FAIL(err, QM_ERR_FORMAT, "input %zu is missing", i);
    if (node->output_count == 0 || (op->optional_outputs == 0 && !node->outputs[0]))
        return QM_FAIL(err, QM_ERR_FORMAT, "it has no output");
    for (size_t i = 1U + op->optional_outputs; i < node->output_count; i++)
        if (op->optional_outputs != QM_VARIADIC && node->outputs[i])
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "output %zu is not supported", i);
    return QM_OK;
}

static int broadcast_rank(const qm_node *node)
{
    int rank = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        if (!input || !qm_op_is_data_input(node->definition, i))
            continue;
        if (input->tensor.shape.rank == QM_UNKNOWN)
            return QM_UNKNOWN;
        rank = QM_MAX(rank, input->tensor.shape.rank);
    }
    return rank;
}

static void infer_rank(const qm_node *node, qm_shape *shape)
{
    const qm_op *op = node->definition;
    int rank = op->flow == QM_FLOW_ELEMENTWISE ? broadcast_rank(node) : QM_UNKNOWN;
    if (op->rank)
        rank = op->rank(node);
    if (rank < 0 || rank > QM_MAX_RANK || rank == shape->rank)
        return;
    shape->rank = rank;
    for (int i = 0; i < rank; i++)
        shape->dims[i] = QM_UNKNOWN;
}

static qm_status infer_types(const qm_node *node, qm_error *err)
{
    const qm_op *op = node->definition;
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        const qm_dtype dtype = op->type ? op->type(node, i) : qm_node_input(node, 0)->tensor.dtype;
        if (qm_dtype_size(dtype) == 0)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "the type of output %zu is not supported", i);
        node->outputs[i]->tensor.dtype = dtype;
        if (i == 0 || op->flow == QM_FLOW_SELECTS) /* such as all the parts of a Split */
            infer_rank(node, &node->outputs[i]->tensor.shape);
    }
    return QM_OK;
}

static qm_status bind_graph(qm_graph *graph, qm_error *err);

static qm_status bind_node(qm_node *node, qm_error *err)
{
    qm_name_list *operators = node->graph->module->operators;
    if (operators && !note_operator(operators, node->definition))
        return QM_NOMEM(err);
    QM_TRY(check_counts(node, err));
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->graph)
            QM_TRY(bind_graph(attr->graph, err));
    return infer_types(node, err);
}

/* The body of a Loop or a Scan need not declare its inputs: each has the type of the node's input
 * in its place. Only Loop's first two, the trip count and the condition, can be left out. */
static void type_body_inputs(const qm_graph *body)
{
    for (size_t i = 0; i < body->inputs.count; i++) {
        const qm_value *outer = qm_node_input(body->owner, i);
        qm_dtype *dtype = &body->inputs.items[i]->tensor.dtype;
        if (*dtype == QM_UNDEFINED)
            *dtype = outer ? outer->tensor.dtype : i == 0 ? QM_INT64 : QM_BOOL;
    }
}

static qm_status bind_graph(qm_graph *graph, qm_error *err)
{
    if (graph->owner)
        type_body_inputs(graph);
    for (qm_value *value = graph->owner ? graph->values : NULL; value; value = value->next) {
        if (value->kind != QM_VALUE_CAPTURE)
            continue;
        value->tensor = graph->owner->operands[value->operand].value->tensor;
        value->tensor.data = NULL;
    }
    QM_EACH_NODE (node, graph)
        QM_TRY(qm_node_locate(node, bind_node(node, err), err));
    return QM_OK;
}

qm_status qm_ops_bind(qm_module *module, qm_error *err)
{
    QM_TRY(find_definitions(module, err));
    return bind_graph(module->graph, err);
}

qm_status qm_node_bind(qm_node *node, qm_error *err)
{
    node->definition = qm_op_find(node->op);
    return node->definition ? bind_node(node, err)
                            : QM_FAIL(err, QM_ERR_UNSUPPORTED, "unknown operator %s", node->op);
}
