/* How much work each node of a model does on one sample. */
#ifndef QM_QUANT_WORK_H
#define QM_QUANT_WORK_H

#include "quant/calibrate.h"

typedef struct {
    double macs;
    double time; /* with the passes over memory, in the same unit */
} qm_work;

/* `*by_node` goes by node id, and comes from `arena`. */
qm_status qm_measure_work(qm_module *module, const qm_calibration *calibration, qm_arena *arena,
                          qm_work **by_node, qm_error *err);

/* The percentage of the multiply-accumulates whose two factors are codes of at most 8 bits. `work`
 * has `count` entries, for the float model of which this one is a clone. */
double qm_int8_share(const qm_module *quantized, const qm_work *work, size_t count);

#endif
