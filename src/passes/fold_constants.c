#include <stdlib.h>

#include "graph/edit.h"
#include "ops/random.h"
#include "passes/passes.h"
#include "passes/transposed.h"

enum { LARGEST_GROWTH = 1 << 20 };

/* A batch norm's parameters are few, and only as floats can they be folded into weights. */
static bool feeds_batch_norm(const qm_node *node)
{
    return node->outputs[0] &&
           qm_node_is(qm_value_sole_reader(node->outputs[0]), "BatchNormalization");
}

static bool transposes_weights(const qm_node *node)
{
    if (!qm_transposed_matrix(node->outputs[0]))
        return false;
    QM_EACH_USE (use, node->outputs[0])
        if (!qm_node_is(use->node, "MatMul") && !qm_node_is(use->node, "Gemm"))
            return false;
    return true;
}

/* The engine multiplies by float16 weights as they are, where a target stored them so. */
static bool widens_weights(const qm_node *node)
{
    const qm_node *reader = node->outputs[0] ? qm_value_sole_reader(node->outputs[0]) : NULL;
    if (!reader)
        return false;
    if (qm_node_is(node, "Transpose"))
        return qm_node_is(reader, "Cast") && widens_weights(reader);
    return qm_node_is(node, "Cast") && qm_node_is(reader, "MatMul") && reader->placement.platform &&
           qm_node_input(node, 0)->tensor.dtype == QM_FLOAT16;
}

static bool is_foldable(const qm_node *node, bool everything)
{
    if (qm_node_is_random(node) || (!everything && widens_weights(node)))
        return false;
    if (node->graph->module->keeps_transposed_weights && transposes_weights(node))
        return false;
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i].value && !qm_value_constant(node->operands[i].value))
            return false;
    return true;
}

/* Not every runtime takes an initializer as an output. */
static bool makes_output(const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_output)
            return true;
    return false;
}

static bool grows(const qm_call *call)
{
    size_t before = 0, after = 0;
    for (size_t i = 0; i < call->node->operand_count; i++)
        before += call->in[i] ? qm_tensor_bytes(call->in[i]) : 0;
    for (size_t i = 0; i < call->node->output_count; i++)
        after += qm_tensor_bytes(&call->out[i]);
    return call->node->operand_count > 0 && after > 2 * before + LARGEST_GROWTH;
}

static void make_constant(qm_value *value, const qm_tensor *tensor, bool owned)
{
    value->kind = QM_VALUE_CONSTANT;
    value->tensor = *tensor;
    value->owns_data = owned;
}

static qm_status fold(qm_node *node, bool everything, qm_allowance *allowance, qm_arena *arena,
                      qm_error *err)
{
    const qm_attr *held = qm_node_is(node, "Constant") ? qm_attr_find(node, "value") : NULL;
    if (held && held->tensor && !makes_output(node)) {
        make_constant(node->outputs[0], held->tensor, false);
        qm_node_remove(node);
        return QM_OK;
    }
    qm_call call;
    QM_TRY(qm_call_init(&call, node, arena, err));
    for (size_t i = 0; i < node->operand_count; i++)
        call.in[i] = qm_value_constant(node->operands[i].value);
    /* Later passes read the codes, scales and zero points of those that stay, so they must agree.
     */
    if (qm_node_is(node, "DequantizeLinear") &&
        (makes_output(node) || !(everything || feeds_batch_norm(node))))
        return qm_call_shape(&call);
    if (makes_output(node) ||
        (!everything && node->definition->shape && qm_call_shape(&call) == QM_OK && grows(&call)))
        return QM_OK;
    bool done;
    const qm_status status = qm_call_ahead(&call, allowance, &done);
    if (!done)
        return QM_OK;
    for (size_t i = 0; i < node->output_count; i++) {
        if (status == QM_OK && node->outputs[i])
            make_constant(node->outputs[i], &call.out[i], true);
        else
            free(call.out[i].data);
    }
    if (status == QM_OK)
        qm_node_remove(node);
    /* A faulty node in a subgraph may never run. If it does, it fails then. */
    return node->graph->owner && status != QM_ERR_NOMEM ? QM_OK : status;
}

qm_status qm_fold_constants(qm_module *module, bool everything, qm_error *err)
{
    qm_allowance allowance = qm_allowance_ahead(module);
    for (qm_graph *graph = module->graph; graph; graph = graph->next) {
        qm_graph_sweep(graph);
        QM_EACH_NODE (node, graph) {
            qm_arena arena = {0};
            const qm_status status = is_foldable(node, everything)
                                         ? fold(node, everything, &allowance, &arena, err)
                                         : QM_OK;
            qm_arena_free(&arena);
            QM_TRY(status);
        }
        qm_graph_sweep(graph);
    }
    return QM_OK;
}
