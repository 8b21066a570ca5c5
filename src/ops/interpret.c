#include "ops/interpret.h"

#include <stdlib.h>

typedef struct {
    qm_tensor tensor;
    size_t uses_left;
    bool owned;
} cell;

typedef struct {
    cell *cells; /* by value id */
    const qm_call *holder;
    const qm_watcher *watcher;
    qm_error *err;
} frame;

static void release(cell *held)
{
    if (held->owned)
        free(held->tensor.data);
    held->owned = false;
}

static qm_status show(const frame *f, const qm_value *value)
{
    if (!f->watcher || !f->watcher->wanted[value->id])
        return QM_OK;
    return f->watcher->see(f->watcher->user, value, &f->cells[value->id].tensor, false, f->err);
}

static qm_status run_node(const frame *f, const qm_node *node, qm_arena *arena)
{
    qm_call call;
    QM_TRY(qm_call_init(&call, node, arena, f->err));
    call.allowance = f->holder ? f->holder->allowance : NULL;
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i].value)
            call.in[i] = &f->cells[node->operands[i].value->id].tensor;
    qm_status status = qm_call_evaluate(&call);

    for (size_t i = 0; i < node->output_count; i++) {
        const qm_value *output = node->outputs[i];
        cell result = {call.out[i], output ? qm_value_use_count(output) : 0, .owned = true};
        cell *held = output ? &f->cells[output->id] : &result;
        *held = result;
        if (output && status == QM_OK)
            status = show(f, output);
        if (held->uses_left == 0)
            release(held);
    }
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        if (operand && --f->cells[operand->id].uses_left == 0)
            release(&f->cells[operand->id]);
    }
    return status;
}

static qm_status run_graph(const frame *f, const qm_graph *graph, const qm_tensor *inputs,
                           qm_tensor *outputs)
{
    for (const qm_value *value = graph->values; value; value = value->next) {
        const bool captured = f->holder && value->kind == QM_VALUE_CAPTURE;
        f->cells[value->id].tensor = captured ? *f->holder->in[value->operand] : value->tensor;
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        f->cells[graph->inputs.items[i]->id].tensor = inputs[i];
        QM_TRY(show(f, graph->inputs.items[i]));
    }
    QM_EACH_NODE (node, graph) {
        qm_arena arena = {0};
        const qm_status status = run_node(f, node, &arena);
        qm_arena_free(&arena);
        QM_TRY(status);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const qm_tensor *result = &f->cells[graph->outputs.items[i]->id].tensor;
        if (f->holder)
            QM_TRY(qm_call_spend(f->holder, qm_tensor_bytes(result)));
        QM_TRY(qm_tensor_copy(&outputs[i], result, f->err));
    }
    return QM_OK;
}

qm_status qm_interpret(const qm_graph *graph, const qm_tensor *inputs, const qm_call *holder,
                       const qm_watcher *watcher, qm_tensor *outputs, qm_error *err)
{
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i].data = NULL;
    const frame f = {calloc(graph->value_ids + 1, sizeof(cell)), holder, watcher, err};
    if (!f.cells)
        return QM_NOMEM(err);
    const qm_status status = run_graph(&f, graph, inputs, outputs);
    for (size_t id = 0; id < graph->value_ids; id++)
        release(&f.cells[id]);
    free(f.cells);
    for (size_t i = 0; status != QM_OK && i < graph->outputs.count; i++) {
        free(outputs[i].data);
        outputs[i].data = NULL;
    }
    return status;
}
