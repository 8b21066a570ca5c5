/* Equalization does not pass through a SiLU or a HardSwish, and a depthwise convolution after one
 * may get some channels as a code or two. There, and only where the harm is great, the activation
 * runs in float between two multiplications, which take the factors off and put them on again. */
#ifndef QM_QUANT_GATES_H
#define QM_QUANT_GATES_H

#include "quant/calibrate.h"

/* Runs the float model over some of the samples, then edits the dispatch's graph. */
qm_status qm_equalize_gates(qm_dispatch *dispatch, const qm_calibration *calibration,
                            qm_error *err);

/* If the unit reads such a gate, the one before it; else NULL. It takes both to keep the gate. */
const qm_unit *qm_unit_before_gate(const qm_dispatch *dispatch, const qm_unit *reader);

#endif
