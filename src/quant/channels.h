/* Statistics of each channel of a tensor, over all samples. */
#ifndef QM_QUANT_CHANNELS_H
#define QM_QUANT_CHANNELS_H

#include "graph/graph.h"

typedef struct {
    size_t channels;
    bool on_last_axis; /* else on axis 1 */
    double *sums;      /* NULL if they are not wanted */
    double *squares;   /* their sums; likewise */
    float *peaks;      /* the largest magnitudes; likewise */
    size_t count;      /* of the elements that each channel has had */
    qm_shape shape;    /* of the latest sample */
} qm_channels;

/* How many elements in a row, as they are stored, belong to one channel. The rank is 2 or more. */
size_t qm_channel_run(const qm_shape *shape, bool on_last_axis, bool channels_last);

/* A tensor with another number of channels is passed over. */
void qm_channels_add(qm_channels *statistics, const qm_tensor *tensor, bool channels_last);
/* The same as a watcher's function, whose `user` is an array of statistics by value id. */
qm_status qm_channels_see(void *user, const qm_value *value, const qm_tensor *tensor,
                          bool channels_last, qm_error *err);

#endif
