#include "graph/sort.h"

#include <stdlib.h>

#include "graph/edit.h"

/* A depth-first walk with its stack in these records, since chains can be very long. */
typedef struct {
    enum { UNSEEN, OPEN, PLACED } state;
    size_t next_operand;
    qm_node *reader; /* where the walk came from */
} visit;

/* Moves `start` to the end of the graph, after doing so for everything that it depends on. */
static qm_status place(qm_node *start, visit *visits, qm_error *err)
{
    for (qm_node *node = start; node;) {
        visit *here = &visits[node->id];
        here->state = OPEN;
        if (here->next_operand == node->operand_count) {
            here->state = PLACED;
            qm_node_move(node, NULL);
            node = here->reader;
            continue;
        }
        const qm_value *operand = node->operands[here->next_operand++].value;
        qm_node *producer = operand ? operand->producer : NULL;
        if (!producer || visits[producer->id].state == PLACED)
            continue;
        if (visits[producer->id].state == OPEN)
            return qm_node_locate(
                node, QM_FAIL(err, QM_ERR_FORMAT, "it is on a cycle through '%s'", operand->name),
                err);
        visits[producer->id].reader = node;
        node = producer;
    }
    return QM_OK;
}

qm_status qm_graph_sort(qm_graph *graph, qm_error *err)
{
    visit *visits = calloc(graph->node_ids + 1, sizeof *visits);
    if (!visits)
        return QM_NOMEM(err);
    qm_status status = QM_OK;
    while (status == QM_OK && graph->first && visits[graph->first->id].state == UNSEEN)
        status = place(graph->first, visits, err);
    free(visits);
    return status;
}
