#include "graph/rewrite.h"
#include "kernels/kernels.h"
#include "passes/passes.h"

/* Removes a node whose output equals its first input. A graph output keeps its name, so where the
 * input needs its own as well, an Identity stays between them. */
static bool bypass(qm_node *node)
{
    qm_value *input = qm_node_input(node, 0), *output = node->outputs[0];
    qm_node *producer = input->producer;
    if (!output->is_output) {
        qm_value_replace_uses(output, input);
    } else if (producer && producer->outputs[0] == input && !input->is_output) {
        qm_node_set_output(producer, 0, output);
        qm_value_replace_uses(input, output);
    } else if (!qm_node_is(node, "Identity")) {
        qm_graph_add_node(node->graph, node, "Identity", QM_INPUTS(input), output);
    } else {
        return false;
    }
    qm_node_remove(node);
    return true;
}

static bool drop_identity(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return bypass(match->nodes[0]);
}

static bool drop_idle_cast(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return match->values[0]->tensor.dtype == match->values[1]->tensor.dtype &&
           bypass(match->nodes[0]);
}

/* Whether an optional input is left out, or is a constant that is all zeros. */
static bool is_zero(const qm_value *value)
{
    const qm_tensor *tensor = qm_value_constant(value);
    for (size_t i = 0; tensor && i < qm_tensor_count(tensor); i++)
        if (qm_tensor_double(tensor, i) != 0)
            return false;
    return !value || tensor;
}

static bool drop_dropout(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *node = match->nodes[0];
    const qm_value *mask = node->output_count > 1 ? node->outputs[1] : NULL;
    return (!mask || qm_value_use_count(mask) == 0) && is_zero(qm_node_input(node, 2)) &&
           bypass(node);
}

static bool drop_empty_pad(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    return is_zero(match->values[2]) && bypass(match->nodes[0]);
}

static bool sum_to_add(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    if (match->nodes[0]->input_count != 2)
        return false;
    match->nodes[0]->op = "Add";
    return true;
}

/* The axes that a reduction names, as bits; 0 if they are not constant or not valid. */
static unsigned reduced_axes(const qm_node *node, int rank)
{
    const qm_tensor *input = qm_value_constant(qm_node_input(node, 1));
    const qm_ints attr = qm_attr_ints(node, "axes");
    unsigned bits = 0;
    for (size_t i = 0; i < (input ? qm_tensor_count(input) : attr.count); i++) {
        const int64_t axis = input ? qm_tensor_int(input, i) : attr.items[i];
        if (axis < -rank || axis >= rank)
            return 0;
        bits |= 1U << (axis < 0 ? axis + rank : axis);
    }
    return bits;
}

/* Integer runtimes have a pool, but no ReduceMean. */
static bool mean_to_pool(qm_graph *graph, const qm_match *match)
{
    enum { IMAGE_RANK = 4, HEIGHT_AND_WIDTH = 1 << 2 | 1 << 3 };
    qm_node *mean = match->nodes[0];
    qm_value *x = match->values[1], *y = match->values[0];
    if (x->tensor.dtype != QM_FLOAT32 || x->tensor.shape.rank != IMAGE_RANK ||
        reduced_axes(mean, IMAGE_RANK) != HEIGHT_AND_WIDTH)
        return false;
    const bool keeps_dims = qm_attr_int(mean, "keepdims", 1) != 0;
    qm_value *pooled = keeps_dims ? y : qm_graph_add_value(graph, y->name, "_pooled");
    qm_node *pool = qm_graph_add_node(graph, mean, "GlobalAveragePool", QM_INPUTS(x), pooled);
    if (!keeps_dims)
        qm_graph_add_node(graph, mean, "Flatten", QM_INPUTS(pooled), y);
    if (pool)
        pool->name = mean->name;
    qm_node_remove(mean);
    return true;
}

static bool all_equal(qm_ints list, int64_t number)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] != number)
            return false;
    return true;
}

/* Exporters write these even where they change nothing, and integer pools stumble over them. */
static bool drop_idle_pool_attributes(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *pool = match->nodes[0];
    const qm_ints dilations = qm_attr_ints(pool, "dilations");
    const bool undilated = dilations.count > 0 && all_equal(dilations, 1);
    const bool unpadded = qm_attr_int(pool, "count_include_pad", 0) &&
                          all_equal(qm_attr_ints(pool, "pads"), 0) &&
                          !strstr(qm_attr_string(pool, "auto_pad", ""), "SAME");
    if (undilated)
        qm_attr_remove(pool, "dilations");
    if (unpadded)
        qm_attr_remove(pool, "count_include_pad");
    return undilated || unpadded;
}

static bool pad_into_conv(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *conv = match->nodes[0], *pad = match->nodes[1];
    const qm_tensor *widths = &match->values[3]->tensor;
    const size_t rank = qm_tensor_count(widths) / 2;
    const char *auto_pad = qm_attr_string(conv, "auto_pad", "NOTSET");
    const qm_ints own = qm_attr_ints(conv, "pads");
    if (rank < 3 || rank > 5 || (own.count && own.count != 2 * (rank - 2)) ||
        !qm_same(qm_attr_string(pad, "mode", "constant"), "constant") ||
        !is_zero(qm_node_input(pad, 2)) || qm_node_input(pad, 3) ||
        !(qm_same(auto_pad, "NOTSET") || qm_same(auto_pad, "VALID")))
        return false;
    int64_t pads[6];
    size_t count = 0;
    for (size_t i = 0; i < 2 * rank; i++) {
        const int64_t width = qm_tensor_int(widths, i);
        const bool spatial = i % rank >= 2;
        const int64_t before = spatial && own.count ? own.items[count] : 0;
        if (width < 0 || width > (spatial ? INT32_MAX : 0) || before < 0 || before > INT32_MAX)
            return false;
        if (spatial)
            pads[count++] = before + width;
    }
    qm_attr_remove(conv, "auto_pad");
    qm_attr_set_ints(conv, "pads", pads, count);
    qm_node_set_input(conv, 0, match->values[2]);
    qm_node_remove(pad);
    return true;
}

/* A Linear layer that was trained with fake quantization transposes its weights after decoding. */
static bool transpose_codes(qm_graph *graph, const qm_match *match)
{
    qm_node *transpose = match->nodes[0];
    const qm_node *decoder = match->nodes[1];
    const qm_tensor *codes = &match->values[2]->tensor;
    const qm_ints perm = qm_attr_ints(transpose, "perm");
    const int64_t axis = qm_attr_int(decoder, "axis", 1), *dims = codes->shape.dims;
    const bool swaps = perm.count == 0 || (perm.count == 2 && perm.items[0] == 1 && !perm.items[1]);
    if (codes->shape.rank != 2 || qm_dtype_size(codes->dtype) != 1 || !swaps || axis < -2 ||
        axis > 1 || qm_attr_int(decoder, "block_size", 0))
        return false;
    qm_value *moved =
        qm_graph_add_constant(graph, match->values[2]->name, "_transposed",
                              &(qm_tensor){codes->dtype, {2, {dims[1], dims[0]}}, NULL});
    if (moved)
        qm_transpose((size_t)dims[0], (size_t)dims[1], 1, codes->data, (size_t)dims[1],
                     moved->tensor.data, (size_t)dims[0]);
    qm_node *twin = qm_graph_add_node(
        graph, transpose, decoder->op,
        QM_INPUTS(moved, qm_node_input(decoder, 1), qm_node_input(decoder, 2)), match->values[0]);
    for (const qm_attr *attr = decoder->attrs; attr; attr = attr->next)
        qm_attr_set(twin, attr);
    qm_attr_set_int(twin, "axis", (axis + 3) % 2);
    qm_node_remove(transpose);
    return true;
}

/* A Gemm can take a bias, and so can absorb what follows it. A placed MatMul keeps its Add. */
static bool matmul_to_gemm(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    const qm_tensor *a = &match->values[1]->tensor, *b = &match->values[2]->tensor;
    if (match->nodes[0]->placement.platform || a->dtype != QM_FLOAT32 || a->shape.rank != 2 ||
        b->shape.rank != 2)
        return false;
    match->nodes[0]->op = "Gemm";
    return true;
}

qm_status qm_canonicalize(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"Identity", drop_identity},
        {"Cast(*)", drop_idle_cast},
        {"Dropout", drop_dropout},
        {"Pad(*, const)", drop_empty_pad},
        {"Sum", sum_to_add},
        {"ReduceMean(*)", mean_to_pool},
        {"AveragePool", drop_idle_pool_attributes},
        {"Conv(Pad(*, const))", pad_into_conv},
        {"Transpose(&DequantizeLinear(const))", transpose_codes},
        {"MatMul(*, stored)", matmul_to_gemm},
    };
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
