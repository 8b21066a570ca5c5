#include "export/clamps.h"

#include <math.h>

#include "graph/edit.h"

static bool starts_at_zero(const qm_encoding *encoding)
{
    return encoding && encoding->count == 1 && !encoding->optional &&
           encoding->maps->zero_point == encoding->min;
}

static bool may_be_negative(const qm_float_model *model, const qm_node *node)
{
    const bool keeps_sign = qm_node_is(node, "Add") || qm_node_is(node, "Mul") ||
                            qm_node_is(node, "Concat") || qm_node_is(node, "Identity");
    for (size_t i = 0; keeps_sign && i < node->input_count; i++)
        if (!starts_at_zero(qm_encoding_of(model, qm_node_input(node, i))))
            return true;
    return node->definition->weight_axis || qm_node_is(node, "Sub") || qm_node_is(node, "Div") ||
           strstr(node->op, "Normalization");
}

static void add_clamp(qm_float_model *model, qm_node *node, const qm_encoding *encoding)
{
    const float relu6 = 6;
    qm_graph *graph = model->graph;
    qm_value *clamped = node->outputs[0];
    qm_value *raw = qm_graph_add_value(graph, clamped->name, "_unclamped");
    qm_node_set_output(node, 0, raw);
    qm_set_encoding(model, raw, encoding);
    if (fabsf(qm_decode(encoding->max, *encoding->maps) - relu6) > encoding->maps->scale / 2) {
        qm_graph_add_node(graph, node->next, "Relu", QM_INPUTS(raw), clamped);
        return;
    }
    qm_value *low = qm_graph_add_scalar(graph, clamped->name, "_low", QM_FLOAT32, 0),
             *high = qm_graph_add_scalar(graph, clamped->name, "_high", QM_FLOAT32, relu6);
    qm_graph_add_node(graph, node->next, "Clip", QM_INPUTS(raw, low, high), clamped);
}

/* Rounding before a clamp too changes nothing. */
static void share_with_input(qm_float_model *model, const qm_node *clamp)
{
    const qm_value *input = qm_node_input(clamp, 0);
    const qm_encoding *encoding = qm_encoding_of(model, clamp->outputs[0]);
    if (encoding && !encoding->optional && !qm_encoding_of(model, input) && input->producer &&
        qm_value_sole_reader(input) && qm_encoding_of(model, qm_node_input(input->producer, 0)))
        qm_set_encoding(model, input, encoding);
}

void qm_settle_clamps(qm_float_model *model)
{
    QM_EACH_NODE (node, model->graph) {
        if (qm_node_is(node, "Relu") || qm_node_is(node, "Clip"))
            share_with_input(model, node);
        const qm_encoding *encoding = qm_encoding_of(model, node->outputs[0]);
        if (!starts_at_zero(encoding) || !may_be_negative(model, node))
            continue;
        const qm_node *reader = qm_value_sole_reader(node->outputs[0]);
        float low, high;
        if (!reader || !qm_clamp_bounds(reader, &low, &high) || low < 0)
            add_clamp(model, node, encoding);
    }
}
