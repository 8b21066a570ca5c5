/* The values that constants and shapes decide. The engine computes them once, while it plans. */
#ifndef QM_QUANT_FIXED_H
#define QM_QUANT_FIXED_H

#include "graph/graph.h"

/* `fixed` goes by value id, and starts out false. Constants themselves are not marked. */
void qm_mark_fixed(const qm_graph *graph, bool *fixed);

#endif
