#include "quant/channels.h"

#include <math.h>

#include "base/memory.h"

/* One element of each channel, `stride` apart. Inlined, so that a stride of 1 is vectorized. */
static inline void add_across(const qm_channels *s, const float *x, size_t stride)
{
    for (size_t c = 0; s->sums && c < s->channels; c++)
        s->sums[c] += x[c * stride];
    for (size_t c = 0; s->squares && c < s->channels; c++)
        s->squares[c] += x[c * stride] * x[c * stride];
    for (size_t c = 0; s->peaks && c < s->channels; c++)
        s->peaks[c] = QM_MAX(fabsf(x[c * stride]), s->peaks[c]);
}

size_t qm_channel_run(const qm_shape *shape, bool on_last_axis, bool channels_last)
{
    const int axis = on_last_axis ? shape->rank - 1 : 1;
    if (channels_last)
        return axis == 1 ? 1 : (size_t)shape->dims[1];
    return qm_shape_span(shape, axis + 1, shape->rank);
}

void qm_channels_add(qm_channels *statistics, const qm_tensor *tensor, bool channels_last)
{
    const qm_channels s = *statistics;
    const qm_shape *shape = &tensor->shape;
    const int axis = s.on_last_axis ? shape->rank - 1 : 1;
    const size_t count = qm_tensor_count(tensor);
    if (shape->rank < 2 || shape->dims[axis] != (int64_t)s.channels || count == 0)
        return;
    const size_t run = qm_channel_run(shape, s.on_last_axis, channels_last);
    const float *x = tensor->data;
    for (const float *end = x + count; x < end; x += s.channels * run) {
        if (run == 1)
            add_across(&s, x, 1);
        for (size_t i = 0; run > 1 && i < run; i++)
            add_across(&s, x + i, run);
    }
    statistics->count += count / s.channels;
    statistics->shape = *shape;
}

qm_status qm_channels_see(void *user, const qm_value *value, const qm_tensor *tensor,
                          bool channels_last, qm_error *err)
{
    (void)err;
    qm_channels_add(&((qm_channels *)user)[value->id], tensor, channels_last);
    return QM_OK;
}
