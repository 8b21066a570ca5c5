/* Applying a table of rules to a module. */
#ifndef QM_GRAPH_REWRITE_H
#define QM_GRAPH_REWRITE_H

#include "graph/attr.h"
#include "graph/edit.h"
#include "graph/pattern.h"

/* Edits the graph at or before the match's last node and returns true, or declines: it returns
 * false having changed nothing, and the next rule is tried. */
typedef bool qm_rewrite_fn(qm_graph *graph, const qm_match *match);

typedef struct {
    const char *pattern;
    qm_rewrite_fn *apply;
} qm_rule;

/* Visits each node of each graph once, in running order, so it always ends; the first rule that
 * applies wins. Then sweeps away what is no longer used. */
qm_status qm_rewrite(qm_module *module, const qm_rule *rules, size_t count, qm_error *err);

#endif
