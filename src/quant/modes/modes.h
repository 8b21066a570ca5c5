/* The dynamic and weight-only modes, which need no data. */
#ifndef QM_QUANT_MODES_MODES_H
#define QM_QUANT_MODES_MODES_H

#include "quant/calibrate.h"

/* Refuses settings that no mode has, or that belong to another. */
qm_status qm_check_mode(const qm_quantize_options *options, qm_error *err);

/* How many weights a product or a table has for these modes; else 0. */
size_t qm_weights_taken(const qm_node *node);

/* Leaves the quantized clone of `source` in dispatch->graph, also after a failure. Samples, if
 * there are any, guide the rounding to 4 bits. */
qm_status qm_quantize_weights(qm_module *source, const qm_quantize_options *options,
                              const qm_calibration *calibration, qm_dispatch *dispatch,
                              qm_quantize_report *report, qm_arena *arena, qm_error *err);

#endif
