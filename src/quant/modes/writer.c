#include "quant/modes/writer.h"

static const char extension_domain[] = "com.microsoft";

void qm_make_extension(qm_node *node, const char *op)
{
    node->op = op;
    node->domain = extension_domain;
    qm_module_import(node->graph->module, (qm_opset){extension_domain, 1});
}

qm_value *qm_write(const qm_writer *w, const char *op, qm_value *const *inputs, size_t count)
{
    qm_graph *graph = w->node->graph;
    qm_value *result = qm_graph_add_value(graph, qm_node_label(w->node), "_step");
    qm_node *node = qm_graph_add_node(graph, w->node, op, inputs, count, result);
    if (node && strncmp(op, extension_domain, strlen(extension_domain)) == 0)
        qm_make_extension(node, op);
    return node ? result : NULL;
}

qm_value *qm_write_heir(const qm_writer *w, const char *op, qm_value *const *inputs, size_t count)
{
    qm_value *result = qm_write(w, op, inputs, count);
    if (result) {
        result->producer->name = w->node->name;
        result->producer->placement = w->placement;
    }
    return result;
}

qm_value *qm_write_cast(const qm_writer *w, qm_value *x, qm_dtype dtype)
{
    qm_value *result = qm_write(w, "Cast", QM_INPUTS(x));
    qm_attr_set_int(qm_producer_of(result), "to", dtype);
    return result;
}

qm_value *qm_write_transpose(const qm_writer *w, qm_value *matrix)
{
    qm_value *result = qm_write(w, "Transpose", QM_INPUTS(matrix));
    qm_attr_set_ints(qm_producer_of(result), "perm", (int64_t[]){1, 0}, 2);
    return result;
}

static qm_value *add_integers(const qm_writer *w, int64_t *items, int count)
{
    return qm_graph_add_constant(w->node->graph, qm_node_label(w->node), "_constant",
                                 &(qm_tensor){QM_INT64, {1, {count}}, items});
}

qm_value *qm_write_reshape(const qm_writer *w, qm_value *x, qm_shape shape)
{
    return qm_write(w, "Reshape", QM_INPUTS(x, add_integers(w, shape.dims, shape.rank)));
}

qm_value *qm_write_scalar(const qm_writer *w, qm_dtype dtype, double number)
{
    return qm_graph_add_scalar(w->node->graph, qm_node_label(w->node), "_constant", dtype, number);
}

qm_value *qm_write_index(const qm_writer *w, int64_t index)
{
    return add_integers(w, &index, 1);
}
