#ifndef QM_QUANT_EMIT_H
#define QM_QUANT_EMIT_H

#include "quant/sites.h"

/* Rewrites the dispatch's graph as QDQ. After it, the dispatch no longer describes the graph. */
qm_status qm_emit(const qm_dispatch *dispatch, const qm_sites *sites, qm_error *err);

/* A QuantizeLinear and its DequantizeLinear. It is an edit in the sense of graph/edit.h. */
void qm_add_pair(qm_node *before, const char *stem, qm_value *from, qm_value *to, qm_value *scale,
                 qm_value *zero_point);

#endif
