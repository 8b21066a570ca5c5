#ifndef QM_QUANT_EMIT_H
#define QM_QUANT_EMIT_H

#include "quant/calibrate.h"

/* Rewrites the dispatch's graph as QDQ. After it, the dispatch no longer describes the graph. With
 * `samples`, which may be NULL, the layers are reconstructed on them. */
qm_status qm_emit(const qm_dispatch *dispatch, const qm_sites *sites, const qm_calibration *samples,
                  qm_error *err);

#endif
