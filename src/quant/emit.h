#ifndef QM_QUANT_EMIT_H
#define QM_QUANT_EMIT_H

#include "quant/sites.h"

/* Rewrites the dispatch's graph as QDQ. After it, the dispatch no longer describes the graph. */
qm_status qm_emit(const qm_dispatch *dispatch, const qm_sites *sites, qm_error *err);

#endif
