/* Running a graph plainly: node by node, on the reference implementations. This is the reference
 * engine. It lives beside the operators because those with subgraphs need it too. */
#ifndef QM_OPS_INTERPRET_H
#define QM_OPS_INTERPRET_H

#include "ops/op.h"

/* Is shown chosen values of a graph as they are computed. The tensor lasts for the call only. */
typedef struct {
    const bool *wanted; /* by value id */
    /* With `channels_last`, the shape is as ever, but in the data axis 1 comes last. */
    qm_status (*see)(void *user, const qm_value *value, const qm_tensor *tensor, bool channels_last,
                     qm_error *err);
    void *user;
} qm_watcher;

/* `holder` is the call of the node that holds a subgraph; it and `watcher` may be NULL. The caller
 * frees the data of `outputs`, which is NULL after a failure. */
qm_status qm_interpret(const qm_graph *graph, const qm_tensor *inputs, const qm_call *holder,
                       const qm_watcher *watcher, qm_tensor *outputs, qm_error *err);

#endif
