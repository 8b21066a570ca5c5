/* Which encodings a format can hold. */
#ifndef QM_EXPORT_CAPACITY_H
#define QM_EXPORT_CAPACITY_H

#include "export/float_model.h"

/* A zeroed one takes 8-bit codes with any zero point. */
typedef struct {
    bool any_width;
    bool symmetric_activations, symmetric_weights;
    bool one_weight_scale; /* else a layer may have one for each output channel */
} qm_capacity;

/* Names the node that makes, or else one that reads, the first tensor that does not fit. */
qm_status qm_require_capacity(const qm_float_model *model, const qm_capacity *capacity,
                              qm_error *err);

#endif
