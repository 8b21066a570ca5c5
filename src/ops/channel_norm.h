/* What a normalization does to the elements of one channel. */
#ifndef QM_OPS_CHANNEL_NORM_H
#define QM_OPS_CHANNEL_NORM_H

#include "ops/op.h"

/* (x - mean) * factor + bias */
typedef struct {
    float mean, factor, bias;
} qm_norm_transform;

/* For a BatchNormalization in float32 that is not training. */
qm_norm_transform qm_batch_norm_transform(const qm_call *call, size_t channel);

#endif
