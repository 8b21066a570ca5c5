/* Statistics of each channel of a tensor, over all samples. */
#ifndef QM_QUANT_CHANNELS_H
#define QM_QUANT_CHANNELS_H

#include "base/tensor.h"

typedef struct {
    size_t channels;
    bool on_last_axis; /* else on axis 1 */
    double *sums;      /* NULL if they are not wanted */
    float *peaks;      /* the largest magnitudes; likewise */
    size_t count;      /* of the elements that each channel has had */
    qm_shape shape;    /* of the latest sample */
} qm_channels;

/* A tensor with another number of channels is passed over. */
void qm_channels_add(qm_channels *statistics, const qm_tensor *tensor, bool channels_last);

#endif
