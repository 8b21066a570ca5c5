/* The dynamic and weight-only modes, which need no data. */
#ifndef QM_QUANT_MODES_MODES_H
#define QM_QUANT_MODES_MODES_H

#include "base/threads.h"
#include "quant/dispatch.h"

/* Refuses settings that no mode has, or that belong to another. */
qm_status qm_check_mode(const qm_quantize_options *options, qm_error *err);

/* Leaves the quantized clone of `source` in dispatch->graph, also after a failure. */
qm_status qm_quantize_weights(qm_module *source, const qm_quantize_options *options,
                              const qm_threads *threads, qm_dispatch *dispatch,
                              qm_quantize_report *report, qm_arena *arena, qm_error *err);

#endif
