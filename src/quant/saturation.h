/* Values that a tensor's readers cannot tell apart need no codes. */
#ifndef QM_QUANT_SATURATION_H
#define QM_QUANT_SATURATION_H

#include "graph/graph.h"
#include "kernels/kernels.h"

typedef struct {
    /* Beyond these, the readers' results no longer change by as much as an 8-bit step. They are
     * infinite where the readers do not saturate. */
    qm_bounds bounds;
    const qm_value *addend; /* if set, the bounds are those of the tensor plus this */
} qm_saturation;

/* `largest` is the largest of its elements that was seen. */
qm_saturation qm_saturation_of(const qm_value *value, float largest);

#endif
