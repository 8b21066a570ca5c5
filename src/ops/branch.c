/* If. */
#include "ops/families.h"
#include "ops/interpret.h"

/* NULL unless the node has such a subgraph and it fits the node. */
static const qm_graph *branch_of(const qm_node *node, bool condition)
{
    const qm_attr *attr = qm_attr_find(node, condition ? "then_branch" : "else_branch");
    const qm_graph *graph = attr ? attr->graph : NULL;
    return graph && graph->inputs.count == 0 && graph->outputs.count == node->output_count ? graph
                                                                                           : NULL;
}

static qm_status run_if(const qm_call *call)
{
    QM_TRY(qm_require_type(call, 0, QM_BOOL));
    QM_TRY(qm_require_count(call, 0, 1));
    const qm_graph *branch = branch_of(call->node, qm_tensor_int(call->in[0], 0) != 0);
    QM_REQUIRE(call, branch, "a branch is missing or does not fit the node's outputs");
    return qm_interpret(branch, NULL, call, NULL, call->out, call->err);
}

/* What both branches agree on. */
static qm_tensor common_result(const qm_node *node, size_t output)
{
    const qm_graph *yes = branch_of(node, true), *no = branch_of(node, false);
    if (!yes || !no)
        return (qm_tensor){QM_UNDEFINED, .shape.rank = QM_UNKNOWN};
    const qm_tensor *a = &yes->outputs.items[output]->tensor;
    const qm_tensor *b = &no->outputs.items[output]->tensor;
    return (qm_tensor){a->dtype == b->dtype ? a->dtype : QM_UNDEFINED,
                       .shape.rank = a->shape.rank == b->shape.rank ? a->shape.rank : QM_UNKNOWN};
}

static qm_dtype if_type(const qm_node *node, size_t output)
{
    return common_result(node, output).dtype;
}

static int if_rank(const qm_node *node)
{
    return common_result(node, 0).shape.rank;
}

const qm_op qm_branch_ops[] = {
    QM_OP(If, 1, 1, NULL, run_if, .optional_outputs = QM_VARIADIC, .index_inputs = QM_INPUT(0),
          .type = if_type, .rank = if_rank),
    {0},
};
