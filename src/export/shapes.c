#include "export/shapes.h"

#include <stdlib.h>

#include "graph/edit.h"
#include "ops/random.h"

bool qm_shape_is_known(const qm_shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] == QM_UNKNOWN)
            return false;
    return shape->rank != QM_UNKNOWN;
}

qm_status qm_call_on_graph(qm_call *call, const qm_node *node, qm_arena *arena, qm_error *err)
{
    QM_TRY(qm_call_init(call, node, arena, err));
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i].value)
            call->in[i] = &node->operands[i].value->tensor;
    return QM_OK;
}

typedef enum { NOTHING, SHAPES, CONTENTS } knowledge;

/* What can be said of the node's results. */
static knowledge foresee(const qm_node *node)
{
    const qm_op *op = node->definition;
    bool constant = node->operand_count > 0 && !qm_has_subgraph(node) && !qm_node_is_random(node);
    bool shaped = op->shape != NULL;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        if (!operand || qm_value_constant(operand))
            continue;
        if (!qm_shape_is_known(&operand->tensor.shape))
            return NOTHING;
        constant &= op->flow == QM_FLOW_MEASURES;
        shaped &= i >= 32 || !(op->shape_inputs & QM_INPUT(i));
    }
    return constant ? CONTENTS : shaped ? SHAPES : NOTHING;
}

/* Contents that would cost too much are given up for their shapes. */
static qm_status learn(const qm_call *call, qm_allowance *allowance, knowledge *known)
{
    bool done = true;
    if (*known == CONTENTS)
        QM_TRY(qm_call_ahead(call, allowance, &done));
    if (!done)
        *known = call->node->definition->shape ? SHAPES : NOTHING;
    return *known == SHAPES ? qm_call_shape(call) : QM_OK;
}

static qm_status settle(qm_node *node, qm_allowance *allowance, qm_arena *arena, qm_error *err)
{
    knowledge known = foresee(node);
    qm_call call;
    QM_TRY(qm_call_on_graph(&call, node, arena, err));
    const qm_status status = learn(&call, allowance, &known);
    for (size_t i = 0; i < node->output_count; i++) {
        qm_value *output = node->outputs[i];
        if (!output || status != QM_OK) {
            free(call.out[i].data);
            continue;
        }
        output->tensor = call.out[i];
        output->owns_data = known == CONTENTS;
        if (known == CONTENTS)
            output->kind = QM_VALUE_CONSTANT;
        else if (known == NOTHING)
            output->tensor.shape.rank = QM_UNKNOWN;
    }
    if (known == CONTENTS && status == QM_OK)
        qm_node_remove(node);
    return status;
}

qm_status qm_settle_shapes(qm_graph *graph, qm_error *err)
{
    qm_allowance allowance = qm_allowance_ahead(graph->module);
    QM_EACH_NODE (node, graph) {
        qm_arena arena = {0};
        const qm_status status = settle(node, &allowance, &arena, err);
        qm_arena_free(&arena);
        QM_TRY(status);
    }
    return QM_OK;
}

/* Returns whether any dimension but a batch was open. */
static bool fill_inputs(const qm_graph *graph, int64_t batch)
{
    enum { LIKELY_SIZE = 128 };
    bool guessed = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        qm_shape *shape = &graph->inputs.items[i]->tensor.shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] != QM_UNKNOWN)
                continue;
            shape->dims[axis] = axis ? LIKELY_SIZE : batch;
            guessed |= axis > 0;
        }
    }
    return guessed;
}

/* The first trial sets the shapes, and each later one opens the dimensions that differ in it. A
 * trial that the model refuses tells nothing. */
static qm_status try_batch(qm_module *module, int64_t batch, qm_shape *shapes, qm_error *err)
{
    qm_module *trial;
    QM_TRY(qm_module_clone(module, &trial, err));
    const bool guessed = fill_inputs(trial->graph, batch);
    const qm_status status = qm_settle_shapes(trial->graph, err);
    for (const qm_value *value = trial->graph->values; value; value = value->next) {
        const qm_shape *found = &value->tensor.shape;
        qm_shape *shape = &shapes[value->id];
        if (status != QM_OK || found->rank == QM_UNKNOWN)
            continue;
        if (batch == 1)
            *shape = *found;
        for (int axis = 0; axis < shape->rank; axis++)
            if (guessed || shape->dims[axis] != found->dims[axis])
                shape->dims[axis] = QM_UNKNOWN;
    }
    qm_module_release(trial);
    return status == QM_ERR_NOMEM ? status : QM_OK;
}

qm_status qm_common_shapes(qm_module *module, qm_shape *shapes, qm_error *err)
{
    for (const qm_value *value = module->graph->values; value; value = value->next)
        shapes[value->id] = value->tensor.shape;
    QM_TRY(try_batch(module, 1, shapes, err));
    return try_batch(module, 2, shapes, err);
}
