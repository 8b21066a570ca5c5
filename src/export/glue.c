#include "export/glue.h"

#include "graph/edit.h"
#include "ops/layer.h"
#include "quant/guards.h"

static bool same_operand(const qm_node *a, const qm_node *b, size_t index)
{
    const qm_value *one = qm_node_input(a, index), *other = qm_node_input(b, index);
    const qm_tensor *x = qm_value_constant(one), *y = qm_value_constant(other);
    return one == other ||
           (x && y && x->dtype == y->dtype && qm_tensor_count(x) == qm_tensor_count(y) &&
            memcmp(x->data, y->data, qm_tensor_bytes(x)) == 0);
}

bool qm_same_map(const qm_node *a, const qm_node *b)
{
    return same_operand(a, b, 1) && same_operand(a, b, 2);
}

qm_node *qm_encoder_before(const qm_node *decoder)
{
    qm_node *encoder =
        qm_node_is(decoder, "DequantizeLinear") ? qm_node_input(decoder, 0)->producer : NULL;
    return qm_node_is(encoder, "QuantizeLinear") && qm_same_map(encoder, decoder) ? encoder : NULL;
}

static bool is_inner_guard(const qm_node *node)
{
    return qm_is_guard(node) && !node->outputs[0]->is_output;
}

void qm_drop_guards(qm_graph *graph)
{
    QM_EACH_NODE (node, graph) {
        if (!is_inner_guard(node))
            continue;
        qm_value_replace_uses(node->outputs[0], qm_node_input(node, 0));
        qm_node_remove(node);
    }
}

static bool makes(const qm_node *node, const char *op, const char *suffix)
{
    return qm_node_is(node, op) && strstr(node->outputs[0]->name, suffix);
}

bool qm_is_narrowing(const qm_node *node)
{
    return makes(node, "Clip", "_clipped") &&
           qm_node_is(qm_value_sole_reader(node->outputs[0]), "QuantizeLinear");
}

bool qm_serves_readers(const qm_node *node)
{
    return qm_node_is(node, "QuantizeLinear") || is_inner_guard(node) || qm_is_narrowing(node) ||
           makes(node, "DequantizeLinear", "_dequantized") || makes(node, "Cast", "_dequantized");
}

qm_status qm_require_standard(const qm_node *node, qm_error *err)
{
    static const char *const marks[] = {"DynamicQuantize", "Integer", "com.microsoft."};
    for (size_t i = 0; i < QM_COUNT(marks); i++)
        if (strstr(node->op, marks[i]))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "it is no float operator between fixed scales");
    return QM_OK;
}
