#include "quant/channels.h"

#include <math.h>

#include "base/memory.h"

/* One element of each channel, `stride` apart. Inlined, so that a stride of 1 is vectorized. */
static inline void add_across(const qm_channels *s, const float *x, size_t stride)
{
    for (size_t c = 0; s->sums && c < s->channels; c++)
        s->sums[c] += x[c * stride];
    for (size_t c = 0; s->peaks && c < s->channels; c++)
        s->peaks[c] = QM_MAX(fabsf(x[c * stride]), s->peaks[c]);
}

void qm_channels_add(qm_channels *statistics, const qm_tensor *tensor, bool channels_last)
{
    const qm_channels s = *statistics;
    const qm_shape *shape = &tensor->shape;
    const int axis = s.on_last_axis ? shape->rank - 1 : 1;
    const size_t count = qm_tensor_count(tensor);
    if (shape->rank < 2 || shape->dims[axis] != (int64_t)s.channels || count == 0)
        return;
    /* How many elements in a row, as they are stored, belong to one channel. */
    size_t run = qm_shape_span(shape, axis + 1, shape->rank);
    if (channels_last)
        run = axis == 1 ? 1 : (size_t)shape->dims[1];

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
