/* The graph: nodes in running order, and values that know their producer and every use.
 *
 * A module owns all of it. A read from inside a subgraph is an operand of the node that holds the
 * subgraph, so code that walks operands never has to look inside. */
#ifndef QM_GRAPH_GRAPH_H
#define QM_GRAPH_GRAPH_H

#include "base/file.h"
#include "base/tensor.h"
#include "base/text.h"
#include "scheme/placement.h"

typedef struct qm_module qm_module;
typedef struct qm_graph qm_graph;
typedef struct qm_node qm_node;
typedef struct qm_value qm_value;
typedef struct qm_attr qm_attr;

/* One operand of a node, linked with the other uses of its value. */
typedef struct qm_use {
    qm_value *value; /* NULL for an optional input that is left out */
    qm_node *node;
    struct qm_use *previous, *next;
} qm_use;

typedef enum {
    QM_VALUE_RESULT,
    QM_VALUE_INPUT,
    QM_VALUE_CONSTANT,
    QM_VALUE_CAPTURE /* in a subgraph: stands for an operand of the node that holds it */
} qm_value_kind;

struct qm_value {
    const char *name;
    size_t id; /* below graph->value_ids; a clone keeps it */
    qm_graph *graph;
    qm_value *next;
    qm_value_kind kind;
    /* A constant has all of it. Other values have the type and as much shape as is known. */
    qm_tensor tensor;
    bool owns_data;
    bool is_output;
    qm_node *producer; /* of a result */
    size_t operand;    /* of a capture */
    qm_use *uses;
    size_t use_count;
    qm_bytes declaration;       /* its ValueInfoProto, if the file has one */
    const void *unknown_fields; /* here and below: what the file said that we do not read */
};

struct qm_node {
    const char *name; /* may be empty or repeated */
    const char *op;   /* "Conv"; outside the default domain, "com.microsoft.QGemm" */
    const char *domain;
    size_t id; /* below graph->node_ids; a clone keeps it */
    qm_graph *graph;
    qm_node *previous, *next;
    qm_use *operands; /* the inputs, then what its subgraphs capture */
    size_t input_count, operand_count, operand_capacity;
    qm_value **outputs; /* NULL where an optional one is left out */
    size_t output_count;
    qm_attr *attrs;
    qm_placement placement;
    const struct qm_op *definition; /* kept here by the operator table */
    const void *unknown_fields;
};

typedef QM_VEC(qm_value *) qm_value_list;

struct qm_graph {
    const char *name;
    qm_module *module;
    qm_graph *next; /* in the module's list of all its graphs, where outer ones come first */
    qm_node *owner; /* NULL for the main graph */
    qm_node *first, *last;
    qm_value *values, *last_value;
    qm_value_list inputs, outputs;
    size_t value_ids, node_ids;
    const void *unknown_fields;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare */
/* The body may remove `node`, and add nodes before it. */
#define QM_EACH_NODE(node, graph)                                                                  \
    for (qm_node *node = (graph)->first, *after_##node = node ? node->next : NULL; node;           \
         node = after_##node, after_##node = node ? node->next : NULL)
#define QM_EACH_NODE_REVERSED(node, graph)                                                         \
    for (qm_node *node = (graph)->last, *before_##node = node ? node->previous : NULL; node;       \
         node = before_##node, before_##node = node ? node->previous : NULL)
/* The body may point `use` at another value. */
#define QM_EACH_USE(use, value)                                                                    \
    for (qm_use *use = (value)->uses, *after_##use = use ? use->next : NULL; use;                  \
         use = after_##use, after_##use = use ? use->next : NULL)

/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL past the end, and for an input that is left out. */
static inline qm_value *qm_node_input(const qm_node *node, size_t index)
{
    return index < node->input_count ? node->operands[index].value : NULL;
}

static inline bool qm_node_is(const qm_node *node, const char *op)
{
    return node && qm_same(node->op, op);
}

static inline size_t qm_use_index(const qm_use *use)
{
    return (size_t)(use - use->node->operands);
}

/* The tensor of a constant; NULL for any other value, and for NULL. */
static inline const qm_tensor *qm_value_constant(const qm_value *value)
{
    return value && value->kind == QM_VALUE_CONSTANT ? &value->tensor : NULL;
}

/* The constant behind a weight or a bias, whether or not it is quantized; else NULL. */
const qm_tensor *qm_stored_tensor(const qm_value *value);

/* Being a graph output counts as a use. */
static inline size_t qm_value_use_count(const qm_value *value)
{
    return value->use_count + value->is_output;
}

/* The only node that reads the value, if nothing else does. */
static inline qm_node *qm_value_sole_reader(const qm_value *value)
{
    return value->use_count == 1 && !value->is_output ? value->uses->node : NULL;
}

/* What to call a node in a message or a report: its name, or else that of its first output. */
const char *qm_node_label(const qm_node *node);
/* Puts "node 'name' (Op)" in front of the message if `status` is a failure, and returns it. */
qm_status qm_node_locate(const qm_node *node, qm_status status, qm_error *err);

#endif
