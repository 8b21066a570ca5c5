#include "graph/rewrite.h"
#include "ops/op.h"
#include "passes/passes.h"

enum { RESIZE_SCALES = 2, RESIZE_SIZES = 3, PAD_WIDTHS = 1, PAD_AXES = 3 };

/* Puts the operand's entries at `places` of `whole`, which has an entry for every axis. */
static void spread(qm_node *node, size_t operand, qm_value *whole, const int64_t *places,
                   size_t count)
{
    qm_graph *graph = node->graph;
    qm_value *given = qm_node_input(node, operand),
             *all = qm_graph_add_value(graph, given->name, "_all_axes");
    const qm_tensor list = {QM_INT64, {1, {(int64_t)count}}, (void *)places};
    qm_value *indices = qm_graph_add_constant(graph, given->name, "_axes", &list);
    qm_graph_add_node(graph, node, "ScatterElements", QM_INPUTS(whole, indices, given), all);
    qm_node_set_input(node, operand, all);
}

/* False unless the axes are valid for a known rank. */
static bool count_from_front(const int64_t *axes, size_t count, int rank, int64_t *places)
{
    if (count == 0 || rank < (int64_t)count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (axes[i] < -rank || axes[i] >= rank)
            return false;
        places[i] = axes[i] < 0 ? axes[i] + rank : axes[i];
    }
    return true;
}

static bool spell_out_pad(qm_graph *graph, const qm_match *match)
{
    qm_node *pad = match->nodes[0];
    const qm_tensor *axes = qm_value_constant(qm_node_input(pad, PAD_AXES));
    const int rank = match->values[1]->tensor.shape.rank;
    const size_t count = axes ? QM_MIN(qm_tensor_count(axes), QM_MAX_RANK + 1) : 0;
    int64_t places[2 * QM_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        places[i] = qm_tensor_int(axes, i);
    if (!count_from_front(places, count, rank, places))
        return false;
    for (size_t i = 0; i < count; i++)
        places[count + i] = places[i] + rank;
    const qm_tensor zeros = {QM_INT64, {1, {2 * (int64_t)rank}}, NULL};
    spread(pad, PAD_WIDTHS, qm_graph_add_constant(graph, pad->outputs[0]->name, "_no_pads", &zeros),
           places, 2 * count);
    qm_node_set_input(pad, PAD_AXES, NULL);
    return true;
}

static bool spell_out_resize(qm_graph *graph, const qm_match *match)
{
    qm_node *resize = match->nodes[0];
    const qm_ints axes = qm_attr_ints(resize, "axes");
    const int rank = match->values[1]->tensor.shape.rank;
    const bool by_size = qm_node_input(resize, RESIZE_SIZES) != NULL;
    const char *stem = resize->outputs[0]->name;
    int64_t places[QM_MAX_RANK];
    if (!count_from_front(axes.items, axes.count, rank, places) ||
        !(by_size || qm_node_input(resize, RESIZE_SCALES)) ||
        !qm_same(qm_attr_string(resize, "keep_aspect_ratio_policy", "stretch"), "stretch") ||
        qm_same(qm_attr_string(resize, "coordinate_transformation_mode", ""), "tf_crop_and_resize"))
        return false;
    float ones[QM_MAX_RANK];
    for (size_t i = 0; i < QM_MAX_RANK; i++)
        ones[i] = 1;
    qm_value *whole = by_size ? qm_graph_add_value(graph, stem, "_input_shape")
                              : qm_graph_add_constant(graph, stem, "_ones",
                                                      &(qm_tensor){QM_FLOAT32, {1, {rank}}, ones});
    if (by_size)
        qm_graph_add_node(graph, resize, "Shape", QM_INPUTS(match->values[1]), whole);
    spread(resize, by_size ? RESIZE_SIZES : RESIZE_SCALES, whole, places, axes.count);
    qm_node_set_input(resize, 1, NULL); /* the region, which only cropping reads */
    qm_attr_remove(resize, "axes");
    return true;
}

static size_t count_nodes(const qm_module *module)
{
    size_t count = 0;
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        count += graph->node_ids;
    return count;
}

qm_status qm_spell_out_axes(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {{"Pad(*, *)", spell_out_pad}, {"Resize(*)", spell_out_resize}};
    const size_t nodes_before = count_nodes(module);
    QM_TRY(qm_rewrite(module, rules, QM_COUNT(rules), err));
    if (count_nodes(module) == nodes_before)
        return QM_OK;
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(qm_fold_constants(module, false, err));
    return qm_ops_bind(module, err);
}
