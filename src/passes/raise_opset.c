/* From opset 13 or later to a later one. Most operators only gain types or attributes on the way,
 * and need no rule. */
#include "graph/rewrite.h"
#include "passes/passes.h"

static qm_value *add_integers(const qm_node *node, const char *suffix, qm_shape shape,
                              const int64_t *items)
{
    const qm_tensor tensor = {QM_INT64, shape, (void *)items};
    return qm_graph_add_constant(node->graph, qm_node_label(node), suffix, &tensor);
}

static qm_value *add_list(const qm_node *node, const char *suffix, qm_ints list)
{
    return add_integers(node, suffix, (qm_shape){1, {(int64_t)list.count}}, list.items);
}

static bool keep_roi_corners(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_attr_set_string(match->nodes[0], "coordinate_transformation_mode", "output_half_pixel");
    return true;
}

static bool move_axes_to_input(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const qm_ints axes = qm_attr_ints(node, "axes");
    if (axes.count > 0)
        qm_node_set_input(node, 1, add_list(node, "_axes", axes));
    qm_attr_remove(node, "axes");
    return true;
}

static bool count_split_parts(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    if (qm_node_input(node, 1))
        return false;
    qm_attr_set_int(node, "num_outputs", (int64_t)node->output_count);
    return true;
}

static bool move_dft_axis(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const int64_t axis = qm_attr_int(node, "axis", 1);
    qm_node_set_input(node, 2, add_integers(node, "_axis", (qm_shape){0}, &axis));
    qm_attr_remove(node, "axis");
    return true;
}

static bool rename_grid_mode(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    const char *mode = qm_attr_string(match->nodes[0], "mode", "");
    if (strncmp(mode, "bi", 2) != 0)
        return false;
    qm_attr_set_string(match->nodes[0], "mode", mode + 2);
    return true;
}

/* The result of a new node before `node`. `second` may be NULL. */
static qm_value *apply(qm_node *node, const char *op, qm_value *first, qm_value *second)
{
    qm_value *result = qm_graph_add_value(node->graph, qm_node_label(node), "_spread");
    qm_graph_add_node(node->graph, node, op, QM_INPUTS(first, second), result);
    return result;
}

/* The scale and the bias were per group and are now per channel. The count of channels need not be
 * known yet, so the graph repeats them itself. */
static bool spread_over_channels(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const int64_t groups = qm_attr_int(node, "num_groups", 1);
    qm_value *one = add_list(node, "_one", (qm_ints){&(int64_t){1}, 1});
    qm_value *flat = add_list(node, "_flat", (qm_ints){&(int64_t){-1}, 1});
    qm_value *channels = apply(node, "Gather", apply(node, "Shape", match->values[1], NULL), one);
    qm_value *members =
        apply(node, "Div", channels, add_list(node, "_groups", (qm_ints){&groups, 1}));
    for (size_t i = 1; i < node->input_count; i++) {
        qm_value *column = apply(node, "Unsqueeze", qm_node_input(node, i), one);
        qm_node_set_input(node, i,
                          apply(node, "Reshape", apply(node, "Expand", column, members), flat));
    }
    return true;
}

static bool keep_hamming_shape(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_attr_set_float(match->nodes[0], "alpha", 25.0F / 46);
    qm_attr_set_float(match->nodes[0], "beta", 21.0F / 46);
    return true;
}

static int64_t ir_version_for(int64_t opset)
{
    static const int64_t first_opsets[] = {
        [8] = 15, [9] = 19, [10] = 21, [11] = 23, [12] = 24, [13] = 25, [14] = 28};
    size_t version = QM_COUNT(first_opsets) - 1;
    while (first_opsets[version] > opset)
        version--;
    return (int64_t)version;
}

qm_status qm_raise_opset(qm_module *module, int64_t version, qm_error *err)
{
    static const struct {
        int64_t since;
        qm_rule rule;
    } changes[] = {
        {16, {"RoiAlign", keep_roi_corners}},
        {18,
         {"ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceMax|ReduceMean|ReduceMin|"
          "ReduceProd|ReduceSumSquare",
          move_axes_to_input}},
        {18, {"Split", count_split_parts}},
        {20, {"DFT", move_dft_axis}},
        {20, {"GridSample", rename_grid_mode}},
        {21, {"GroupNormalization(*)", spread_over_channels}},
        {29, {"HammingWindow", keep_hamming_shape}},
    };
    if (version <= module->opset)
        return QM_OK;
    qm_rule rules[QM_COUNT(changes)];
    size_t count = 0;
    for (size_t i = 0; i < QM_COUNT(changes); i++)
        if (changes[i].since > module->opset && changes[i].since <= version)
            rules[count++] = changes[i].rule;
    module->opset = version;
    module->ir_version = QM_MAX(module->ir_version, ir_version_for(version));
    return qm_rewrite(module, rules, count, err);
}
