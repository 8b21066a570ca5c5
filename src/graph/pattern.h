/* The one pattern language, for float fusion, targets and the engine's lowering.
 *
 * A pattern starts at the last node and nests toward the inputs:
 *
 *     Relu|Clip(Add(Conv(*, const), *))
 *
 *     Op           a node of that operator, whatever its inputs
 *     A|B          either operator
 *     Op(p, q)     a node whose first inputs match p and q; further inputs are free
 *     *            any value
 *     const        a constant
 *     stored       a constant, or the DequantizeLinear of one
 *     &Op          a node whose result may have other uses too
 *
 * Without `&`, an inner node matches only if the pattern is the sole use of its results. A graph
 * output and a read from a subgraph are uses. The two inputs of Add and Mul match in either order.
 */
#ifndef QM_GRAPH_PATTERN_H
#define QM_GRAPH_PATTERN_H

#include "graph/graph.h"

enum { QM_MAX_TERMS = 32 };

typedef struct {
    enum { QM_TERM_OP, QM_TERM_ANY, QM_TERM_CONSTANT, QM_TERM_STORED } kind;
    const char *ops; /* "Relu|Clip", inside the pattern's text */
    size_t ops_length;
    bool shared;
    size_t input_count;
    size_t end; /* the term after this one and all of its inputs */
} qm_term;

/* Terms are numbered from 0 in the order in which they are written. */
typedef struct {
    qm_term terms[QM_MAX_TERMS];
    size_t count;
} qm_pattern;

/* What each term matched. Only operator terms have a node. */
typedef struct {
    qm_node *nodes[QM_MAX_TERMS];
    qm_value *values[QM_MAX_TERMS];
} qm_match;

/* The pattern borrows `text`. An error gives the character at which it went wrong. */
qm_status qm_pattern_parse(const char *text, qm_pattern *pattern, qm_error *err);
/* Whether any term names this operator. */
bool qm_pattern_names(const qm_pattern *pattern, const char *op);
bool qm_pattern_match(const qm_pattern *pattern, qm_node *last, qm_match *match);

#endif
