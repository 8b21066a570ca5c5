/* A target without a 4-bit type keeps such weights in int8, and runs them on its usual kernels. In
 * the file they can still take half the room: as int4, behind a Cast that runtimes fold on loading.
 */
#ifndef QM_QUANT_NIBBLES_H
#define QM_QUANT_NIBBLES_H

#include "quant/dispatch.h"

/* Whether a unit has such weights, and its target takes the ONNX file as it is. */
bool qm_has_nibbles(const qm_dispatch *dispatch);

/* The last edit of an emitted module. */
qm_status qm_pack_nibbles(qm_module *module, qm_error *err);

#endif
