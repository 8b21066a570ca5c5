/* Where a model uses fewer codes than their type has, a Clip follows every QuantizeLinear. An
 * integer operator clamps anyway, so that need not cost a pass over the tensor. */
#include "engine/integer/integer.h"

static bool is_lookup(const qm_node *node)
{
    const qm_tensor *table =
        qm_node_is(node, "qmill.Lookup") ? qm_value_constant(qm_node_input(node, 1)) : NULL;
    return table && qm_is_byte_code(table->dtype) && qm_tensor_count(table) == QM_BYTE_CODES;
}

static const uint8_t *table_of(const qm_node *lookup)
{
    return qm_node_input(lookup, 1)->tensor.data;
}

static void absorb_earlier_table(qm_node *lookup)
{
    qm_node *earlier = qm_node_input(lookup, 0)->producer;
    if (!is_lookup(earlier))
        return;
    uint8_t both[QM_BYTE_CODES];
    for (size_t i = 0; i < QM_BYTE_CODES; i++)
        both[i] = table_of(lookup)[table_of(earlier)[i]];
    qm_make_lookup(lookup, qm_node_input(earlier, 0), lookup->outputs[0]->tensor.dtype, both);
    if (qm_value_use_count(earlier->outputs[0]) == 0)
        qm_node_remove(earlier);
}

/* If the table only clamps the codes that an integer operator gives, the operator does so. */
static void narrow_producer(qm_node *lookup)
{
    const qm_value *codes = qm_node_input(lookup, 0);
    qm_node *producer = codes->producer;
    if (!producer || !qm_value_sole_reader(codes) || codes->tensor.dtype != QM_UINT8 ||
        lookup->outputs[0]->tensor.dtype != QM_UINT8)
        return;
    const int64_t lowest = qm_attr_int(producer, "lowest_code", -1),
                  highest = qm_attr_int(producer, "highest_code", -1);
    if (lowest < 0 || lowest > highest || highest > UINT8_MAX)
        return;
    const uint8_t *table = table_of(lookup);
    for (int64_t code = lowest; code <= highest; code++)
        if (table[code] != qm_clamp(code, table[lowest], table[highest]))
            return;
    qm_attr_set_int(producer, "lowest_code", table[lowest]);
    qm_attr_set_int(producer, "highest_code", table[highest]);
    qm_node_set_output(producer, 0, lookup->outputs[0]);
    qm_node_remove(lookup);
}

static bool merge_lookup(qm_graph *graph, const qm_match *match)
{
    qm_node *lookup = match->nodes[0];
    if (is_lookup(lookup))
        absorb_earlier_table(lookup);
    if (!graph->module->out_of_memory && is_lookup(lookup))
        narrow_producer(lookup);
    return true;
}

static bool merge_clamp(qm_graph *graph, const qm_match *match)
{
    qm_value *codes = match->values[1];
    const qm_dtype dtype = codes->tensor.dtype;
    float low, high;
    if (!qm_is_byte_code(dtype) || !qm_clamp_bounds(match->nodes[0], &low, &high))
        return false;
    uint8_t table[QM_BYTE_CODES];
    for (size_t i = 0; i < QM_BYTE_CODES; i++) {
        const double code = qm_load_double(dtype, &(uint8_t){(uint8_t)i}, 0);
        qm_store_double(dtype, table, i, QM_MIN(QM_MAX(code, low), high));
    }
    qm_make_lookup(match->nodes[0], codes, dtype, table);
    return merge_lookup(graph, match);
}

qm_status qm_merge_tables(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {{"Clip|Relu(*)", merge_clamp}, {"qmill.Lookup", merge_lookup}};
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
