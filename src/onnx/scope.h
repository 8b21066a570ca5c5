/* The names that a graph or the body of a function can see while it is read. */
#ifndef QM_ONNX_SCOPE_H
#define QM_ONNX_SCOPE_H

#include "onnx/reader.h"

/* The call whose function is being read in its place. */
typedef struct {
    const qm_node *node;
    const char *prefix; /* for the names in the body */
    qm_value left_out;  /* what an input's name maps to if the call does not give that input */
} qm_call_site;

typedef struct qm_scope {
    qm_reader *reader;
    qm_graph *graph;
    qm_node *before; /* where nodes go; NULL for the end */
    qm_map values;
    struct qm_scope *outer;
    qm_call_site *call; /* NULL outside functions */
} qm_scope;

/* *out is NULL for an input of a function that is left out. */
qm_status qm_scope_resolve(qm_scope *s, const char *name, qm_value **out);
qm_status qm_scope_read_attribute(qm_scope *s, qm_node *node, qm_bytes message);
/* Reads the nodes that `message` has under the number `field`, in the order of the file. */
qm_status qm_scope_read_nodes(qm_scope *s, qm_bytes message, unsigned field);

#endif
