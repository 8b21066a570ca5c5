/* The mean of each channel of a layer's input, over all samples. */
#ifndef QM_QUANT_CHANNEL_MEANS_H
#define QM_QUANT_CHANNEL_MEANS_H

#include "base/tensor.h"

typedef struct {
    double *sums; /* NULL if they are not wanted */
    size_t channels;
    bool on_last_axis; /* else on axis 1 */
    size_t count;      /* of the elements in each sum */
    qm_shape shape;    /* of the latest sample */
} qm_channel_means;

/* A tensor with another number of channels is passed over. */
void qm_channel_means_add(qm_channel_means *means, const qm_tensor *tensor, bool channels_last);

#endif
