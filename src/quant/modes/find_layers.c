#include <math.h>

#include "passes/transposed.h"
#include "quant/modes/layers.h"
#include "quant/modes/modes.h"

static bool is_weight(const qm_value *value, int rank)
{
    const qm_tensor *tensor = qm_value_constant(value);
    return tensor && tensor->shape.rank == rank && qm_tensor_count(tensor) > 0 &&
           (tensor->dtype == QM_FLOAT32 || tensor->dtype == QM_FLOAT16 ||
            tensor->dtype == QM_BFLOAT16);
}

size_t qm_weights_taken(const qm_node *node)
{
    const bool is_product = qm_node_is(node, "MatMul") || qm_node_is(node, "Gemm");
    const qm_value *operand = qm_node_input(node, is_product);
    if (is_product && qm_transposed_matrix(operand))
        operand = qm_transposed_matrix(operand);
    return (is_product || qm_node_is(node, "Gather")) && is_weight(operand, 2)
               ? qm_tensor_count(&operand->tensor)
               : 0;
}

static qm_matrix *matrix_of(qm_value *stored, bool by_rows, qm_matrix *known)
{
    qm_matrix *m = &known[2 * stored->id + by_rows];
    m->stored = stored;
    m->by_rows = by_rows;
    m->depth = qm_dim(&stored->tensor, by_rows ? -1 : 0);
    m->rows = qm_tensor_count(&stored->tensor) / m->depth;
    return m;
}

static qm_weighted find_product(const qm_node *node, qm_matrix *known)
{
    qm_value *operand = qm_node_input(node, 1), *behind = qm_transposed_matrix(operand);
    qm_value *stored = behind ? behind : operand;
    if (is_weight(stored, 2)) {
        const bool by_rows = (behind != NULL) != (qm_attr_int(node, "transB", 0) != 0);
        return (qm_weighted){QM_PRODUCT, .matrices = {matrix_of(stored, by_rows, known)}};
    }
    if (qm_stored_tensor(stored) || qm_stored_tensor(qm_node_input(node, 0)))
        return (qm_weighted){QM_OTHER_LAYER,
                             .obstacle = "its second input is not a constant matrix of floats"};
    return (qm_weighted){0};
}

static bool holds_infinity(const qm_tensor *tensor)
{
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++)
        if (isinf(qm_tensor_double(tensor, i)))
            return true;
    return false;
}

static qm_weighted find_table(const qm_node *node, qm_matrix *known)
{
    qm_value *stored = qm_node_input(node, 0);
    if (!is_weight(stored, 2) || qm_attr_int(node, "axis", 0) % 2 != 0)
        return (qm_weighted){0};
    /* Such a table is more likely to hold coordinates or offsets than embeddings. */
    if (qm_dim(&stored->tensor, 1) < QM_SMALLEST_BLOCK)
        return (qm_weighted){QM_OTHER_LAYER, .obstacle = "its rows are too short to gain"};
    if (holds_infinity(&stored->tensor))
        return (qm_weighted){QM_OTHER_LAYER, .obstacle = "it holds infinities, as a mask does"};
    return (qm_weighted){QM_TABLE, .matrices = {matrix_of(stored, true, known)}};
}

static qm_weighted find_recurrence(const qm_node *node, qm_matrix *known)
{
    qm_value *w = qm_node_input(node, 1), *r = qm_node_input(node, 2);
    if (!is_weight(w, 3) || !is_weight(r, 3) || w->tensor.dtype != QM_FLOAT32)
        return (qm_weighted){QM_OTHER_LAYER, .obstacle = "its weights are not float32 constants"};
    return (qm_weighted){QM_RECURRENT,
                         .matrices = {matrix_of(w, true, known), matrix_of(r, true, known)}};
}

qm_weighted qm_find_weights(const qm_node *node, qm_matrix *known)
{
    if (qm_node_is(node, "MatMul") || qm_node_is(node, "Gemm"))
        return find_product(node, known);
    if (qm_node_is(node, "Gather"))
        return find_table(node, known);
    if (qm_node_is(node, "LSTM") || qm_node_is(node, "GRU") || qm_node_is(node, "RNN"))
        return find_recurrence(node, known);
    if (qm_has_subgraph(node))
        return (qm_weighted){QM_OTHER_LAYER, .obstacle = "subgraphs are not quantized"};
    if (node->definition->weight_axis)
        return (qm_weighted){QM_OTHER_LAYER,
                             .obstacle = "only the static mode quantizes convolutions"};
    return (qm_weighted){0};
}
