#include <stdlib.h>

#include "graph/edit.h"
#include "ops/op.h"
#include "passes/passes.h"

static int compare_tensors(const qm_tensor *a, const qm_tensor *b)
{
    if (a->dtype != b->dtype)
        return a->dtype < b->dtype ? -1 : 1;
    if (a->shape.rank != b->shape.rank)
        return a->shape.rank - b->shape.rank;
    const int order =
        memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof *a->shape.dims);
    return order != 0 ? order : memcmp(a->data, b->data, qm_tensor_bytes(a));
}

/* Among equals the oldest comes first, so the result does not depend on the sorting algorithm. */
static int compare_values(const void *left, const void *right)
{
    const qm_value *a = *(qm_value *const *)left, *b = *(qm_value *const *)right;
    const int order = compare_tensors(&a->tensor, &b->tensor);
    return order != 0 ? order : (a->id > b->id) - (a->id < b->id);
}

static bool is_weight(const qm_value *value)
{
    return qm_value_constant(value) && value->tensor.shape.rank >= 2 &&
           qm_tensor_count(&value->tensor) > 0;
}

/* What the next reader of a weight is given, after one that was given `previous`. With its option
 * against saturation (session.x64quantprecision), ONNX Runtime cannot load an int8 initializer that
 * two layers read. It folds a Transpose into a copy, so each reads through one that moves nothing.
 */
static qm_value *next_alias(qm_value *previous, const qm_value *weight)
{
    if (!previous || weight->tensor.dtype != QM_INT8)
        return previous;
    qm_graph *graph = weight->graph;
    int64_t in_order[QM_MAX_RANK];
    for (int i = 0; i < QM_MAX_RANK; i++)
        in_order[i] = i;
    qm_value *alias = qm_graph_add_value(graph, weight->name, "_shared");
    qm_node *before = previous->producer ? previous->producer->next : graph->first;
    qm_attr_set_ints(qm_graph_add_node(graph, before, "Transpose", QM_INPUTS(previous), alias),
                     "perm", in_order, (size_t)weight->tensor.shape.rank);
    return alias;
}

qm_status qm_merge_weights(qm_module *module, qm_error *err)
{
    qm_graph *graph = module->graph;
    qm_value **weights = calloc(graph->value_ids + 1, sizeof *weights);
    if (!weights)
        return QM_NOMEM(err);
    size_t count = 0;
    for (qm_value *value = graph->values; value; value = value->next)
        if (is_weight(value))
            weights[count++] = value;
    qsort(weights, count, sizeof *weights, compare_values);
    qm_value *shared = weights[0];
    for (size_t i = 1; i < count; i++) {
        if (compare_tensors(&weights[i - 1]->tensor, &weights[i]->tensor) != 0) {
            shared = weights[i];
            continue;
        }
        shared = next_alias(shared, weights[i]);
        qm_value_replace_uses(weights[i], shared);
    }
    free(weights);
    qm_graph_sweep(graph);
    QM_TRY(qm_module_status(module, err));
    return qm_ops_bind(module, err);
}
