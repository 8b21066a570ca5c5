/* The attributes of a node. */
#ifndef QM_GRAPH_ATTR_H
#define QM_GRAPH_ATTR_H

#include "graph/graph.h"

/* The numbers are those of ONNX's AttributeProto.AttributeType. */
typedef enum {
    QM_ATTR_FLOAT = 1,
    QM_ATTR_INT = 2,
    QM_ATTR_STRING = 3,
    QM_ATTR_TENSOR = 4,
    QM_ATTR_GRAPH = 5,
    QM_ATTR_FLOATS = 6,
    QM_ATTR_INTS = 7,
    QM_ATTR_STRINGS = 8
} qm_attr_type;

/* A single number or string is a list of one. Pointers of the other types are NULL. */
struct qm_attr {
    const char *name;
    qm_attr_type type;
    size_t count;
    const float *floats;
    const int64_t *ints;
    const char *const *strings;
    const qm_tensor *tensor;
    qm_graph *graph;
    const void *unknown_fields;
    qm_attr *next;
};

typedef struct {
    const int64_t *items;
    size_t count;
} qm_ints;

const qm_attr *qm_attr_find(const qm_node *node, const char *name);
bool qm_has_subgraph(const qm_node *node);
/* These give the fallback, or an empty list, when the node has no such attribute of that type. */
int64_t qm_attr_int(const qm_node *node, const char *name, int64_t fallback);
float qm_attr_float(const qm_node *node, const char *name, float fallback);
const char *qm_attr_string(const qm_node *node, const char *name, const char *fallback);
qm_ints qm_attr_ints(const qm_node *node, const char *name);

/* These are edits in the sense of graph/edit.h. Each adds or replaces. */
void qm_attr_set(qm_node *node, const qm_attr *attr); /* borrows what `attr` points to */
void qm_attr_set_int(qm_node *node, const char *name, int64_t value);
void qm_attr_set_float(qm_node *node, const char *name, float value);
void qm_attr_set_ints(qm_node *node, const char *name, const int64_t *values, size_t count);
void qm_attr_set_string(qm_node *node, const char *name, const char *value);
void qm_attr_remove(qm_node *node, const char *name);

#endif
