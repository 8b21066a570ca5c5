#ifndef QM_GRAPH_SORT_H
#define QM_GRAPH_SORT_H

#include "graph/graph.h"

/* Puts every node after the producers of its operands, or names a node on a cycle. A graph that is
 * in order already keeps its order. */
qm_status qm_graph_sort(qm_graph *graph, qm_error *err);

#endif
