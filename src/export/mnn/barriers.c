/* MNN knows the scales around convolutions only. At run time it lends them to the tensors that have
 * none, forward and then backward, through pools, clamps and whatever moves elements. So the input
 * of an average would be clipped to the range of its result. A Max with the lowest float, which the
 * converter keeps, stops a scale wherever it would change a number. */
#include "export/mnn/barriers.h"

#include <float.h>

#include "graph/edit.h"

typedef struct {
    bool *scaled; /* by value id */
    size_t count;
} ledger;

const qm_value *qm_mnn_clamped(const qm_node *layer)
{
    const qm_node *reader = qm_value_sole_reader(layer->outputs[0]);
    return qm_node_is(reader, "Relu") || qm_node_is(reader, "Clip") ? reader->outputs[0] : NULL;
}

static bool is_scaled(const ledger *l, const qm_value *value)
{
    return value && value->id < l->count && l->scaled[value->id];
}

static void mark(ledger *l, const qm_value *value)
{
    if (value && value->id < l->count)
        l->scaled[value->id] = true;
}

/* On codes, MNN 3.6 takes wrong maxima in wide windows, and resizes without regard to scales. */
static bool fails_on_codes(const qm_node *node)
{
    const qm_ints kernel = qm_attr_ints(node, "kernel_shape");
    for (size_t i = 0; i < kernel.count; i++)
        if (kernel.items[i] > 3)
            return true;
    return qm_node_is(node, "Resize");
}

/* Whether rounding before the node gives the same as rounding after it. */
static bool commutes(const qm_node *node)
{
    return !fails_on_codes(node) &&
           (qm_moves_elements(node) || strstr(node->op, "MaxPool") || qm_node_is(node, "Relu") ||
            qm_node_is(node, "Clip") || qm_node_is(node, "Identity"));
}

static bool lends(const qm_node *node)
{
    return node && node->definition &&
           (commutes(node) || strstr(node->op, "Pool") || qm_node_is(node, "Resize") ||
            qm_node_is(node, "LeakyRelu"));
}

static qm_value *data_input(const qm_node *node, size_t index)
{
    qm_value *input = qm_node_input(node, index);
    return input && input->tensor.dtype == QM_FLOAT32 && !qm_value_constant(input) ? input : NULL;
}

static void add_barrier(qm_node *before, qm_value *from, qm_value *to)
{
    if (!from || !to)
        return;
    from->tensor.dtype = to->tensor.dtype = QM_FLOAT32;
    qm_value *lowest = qm_graph_add_scalar(from->graph, from->name, "_floor", QM_FLOAT32, -FLT_MAX);
    qm_graph_add_node(from->graph, before, "Max", QM_INPUTS(from, lowest), to);
}

static void shield_input(qm_node *node, size_t index)
{
    qm_value *input = qm_node_input(node, index);
    qm_value *shielded = qm_graph_add_value(node->graph, input->name, "_shielded");
    add_barrier(node, input, shielded);
    if (shielded)
        qm_node_set_input(node, index, shielded);
}

static void shield_output(qm_node *node)
{
    qm_value *output = node->outputs[0];
    qm_node_set_output(node, 0, qm_graph_add_value(node->graph, output->name, "_shielded"));
    add_barrier(node->next, node->outputs[0], output);
}

/* The parts of a Concat may differ in range, so none may lend its scale to the whole. */
static void follow_forward(ledger *l, qm_node *node)
{
    const bool is_exact = commutes(node) && !qm_node_is(node, "Concat");
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_scaled(l, data_input(node, i)))
            continue;
        if (fails_on_codes(node) || (!is_exact && !is_scaled(l, node->outputs[0])))
            shield_input(node, i);
        for (size_t k = 0; is_exact && k < node->output_count; k++)
            mark(l, node->outputs[k]);
    }
}

static void follow_backward(ledger *l, qm_node *node)
{
    bool wanted = false;
    for (size_t k = 0; k < node->output_count; k++)
        wanted |= is_scaled(l, node->outputs[k]);
    for (size_t i = 0; wanted && i < node->input_count; i++) {
        const qm_value *input = data_input(node, i);
        if (!input || is_scaled(l, input))
            continue;
        if (!commutes(node)) {
            shield_output(node);
            return;
        }
        if (qm_value_sole_reader(input))
            mark(l, input);
        else
            shield_input(node, i);
    }
}

void qm_mnn_add_barriers(qm_float_model *model)
{
    qm_graph *graph = model->graph;
    ledger l = {qm_module_alloc(model->module, graph->value_ids, sizeof *l.scaled),
                graph->value_ids};
    if (!l.scaled)
        return;
    QM_EACH_NODE (node, graph) {
        if (qm_has_coded_weights(model, node)) {
            mark(&l, qm_node_input(node, 0));
            mark(&l, node->outputs[0]);
            mark(&l, qm_mnn_clamped(node));
        }
        /* The converter would make one tensor of the two, which differ in their rounding. */
        if (qm_node_is(node, "Identity") && qm_encoding_of(model, node->outputs[0])) {
            add_barrier(node, qm_node_input(node, 0), node->outputs[0]);
            qm_node_remove(node);
        }
    }
    QM_EACH_NODE (node, graph)
        if (lends(node))
            follow_forward(&l, node);
    QM_EACH_NODE_REVERSED (node, graph)
        if (lends(node))
            follow_backward(&l, node);
}
