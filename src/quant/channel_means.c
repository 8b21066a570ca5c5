#include "quant/channel_means.h"

void qm_channel_means_add(qm_channel_means *means, const qm_tensor *tensor, bool channels_last)
{
    const qm_shape *shape = &tensor->shape;
    const int axis = means->on_last_axis ? shape->rank - 1 : 1;
    const size_t channels = means->channels, count = qm_tensor_count(tensor);
    if (shape->rank < 2 || shape->dims[axis] != (int64_t)channels || count == 0)
        return;
    /* How many elements in a row, as they are stored, belong to one channel. */
    size_t run = qm_shape_span(shape, axis + 1, shape->rank);
    if (channels_last)
        run = axis == 1 ? 1 : (size_t)shape->dims[1];

    double *sums = means->sums;
    const float *x = tensor->data;
    for (const float *end = x + count; x < end; x += channels * run) {
        for (size_t c = 0; run == 1 && c < channels; c++)
            sums[c] += x[c];
        for (size_t c = 0; run > 1 && c < channels; c++)
            for (size_t i = 0; i < run; i++)
                sums[c] += x[c * run + i];
    }
    means->count += count / channels;
    means->shape = *shape;
}
