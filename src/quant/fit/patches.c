#include "quant/fit/patches.h"

#include <math.h>

#include "ops/window.h"

enum { AT_ONCE = 16 }; /* patches, which fill a cache line of each row */

qm_unfolding qm_unfold(const qm_layer *layer)
{
    const size_t depth = layer->count / layer->channels,
                 taps = qm_shape_span(&layer->shape, 2, layer->shape.rank);
    const int64_t groups =
        qm_node_is(layer->node, "Conv") ? qm_attr_int(layer->node, "group", 1) : 1;
    return (qm_unfolding){layer->node,
                          &layer->weight->tensor,
                          layer->channels,
                          (size_t)groups,
                          depth / taps,
                          taps,
                          depth,
                          .row_stride = layer->axis ? 1 : depth,
                          .channel_stride = layer->axis ? layer->channels : taps};
}

void qm_weights_to_rows(const qm_unfolding *u, const float *weights, qm_grid rows)
{
    for (size_t n = 0; n < u->rows; n++)
        for (size_t tap = 0, k = 0; tap < u->taps; tap++)
            for (size_t c = 0; c < u->channels; c++)
                qm_row(rows, n)[k++] = weights[n * u->row_stride + c * u->channel_stride + tap];
}

void qm_rows_to_weights(const qm_unfolding *u, qm_grid rows, float *weights)
{
    for (size_t n = 0; n < u->rows; n++)
        for (size_t tap = 0, k = 0; tap < u->taps; tap++)
            for (size_t c = 0; c < u->channels; c++)
                weights[n * u->row_stride + c * u->channel_stride + tap] = qm_row(rows, n)[k++];
}

bool qm_patches_init(qm_patches *patches, const qm_unfolding *unfolding, size_t wanted,
                     size_t samples, qm_arena *arena)
{
    const size_t per_sample = qm_divide_up(wanted, samples),
                 rows = unfolding->groups * unfolding->depth;
    /* An odd number of cache lines, so that the rows do not contend for the same few sets. */
    const size_t stride = (qm_divide_up(per_sample * samples, AT_ONCE) | 1) * AT_ONCE;
    *patches = (qm_patches){unfolding,
                            {qm_arena_alloc(arena, rows, stride * sizeof(float)), rows, 0, stride},
                            per_sample,
                            QM_NEW(arena, int64_t, (AT_ONCE + 1) * unfolding->taps)};
    return patches->block.data && patches->places;
}

/* One from each of `count` equal stretches, moved by the golden ratio so that no column or row of
 * pixels is favoured. */
static size_t position_of(size_t index, size_t count, size_t total, size_t sample)
{
    const double shift = fmod((double)(sample * count + index) * 0.6180339887498949, 1);
    return QM_MIN((size_t)(((double)index + shift) * (double)total / (double)count), total - 1);
}

static void add_vectors(qm_patches *p, size_t sample, const qm_tensor *input)
{
    const size_t depth = p->unfolding->depth, total = qm_tensor_count(input) / depth,
                 count = QM_MIN(total, p->per_sample);
    for (size_t i = 0; i < count; i++, p->block.columns++) {
        const float *vector =
            (const float *)input->data + position_of(i, count, total, sample) * depth;
        for (size_t k = 0; k < depth; k++)
            qm_row(p->block, k)[p->block.columns] = vector[k];
    }
}

/* p->places has, for each tap, the places of `count` patches in the input's first channel;
 * they are negative for padding. */
static void copy_windows(qm_patches *p, const qm_window *window, const float *input, size_t count)
{
    const qm_unfolding *u = p->unfolding;
    for (size_t c = 0; c < u->groups * u->channels; c++, input += window->in_size) {
        for (size_t tap = 0; tap < u->taps; tap++) {
            const int64_t *places = p->places + tap * AT_ONCE;
            float *row =
                qm_row(p->block, c / u->channels * u->depth + tap * u->channels + c % u->channels);
            for (size_t i = 0; i < count; i++)
                row[p->block.columns + i] = places[i] < 0 ? 0 : input[places[i]];
        }
    }
    p->block.columns += count;
}

static void add_windows(qm_patches *p, size_t sample, const qm_tensor *input)
{
    const qm_unfolding *u = p->unfolding;
    qm_window window;
    if (qm_window_of(&(qm_call){.node = u->node, .in = &input}, u->weight, &window) != QM_OK ||
        window.channels != u->groups * u->channels)
        return;
    const size_t total = window.batch * window.out_size, count = QM_MIN(total, p->per_sample);
    int64_t *own = &p->places[AT_ONCE * u->taps];
    for (size_t i = 0; i < count; i++) {
        const size_t at = position_of(i, count, total, sample),
                     item = at / window.out_size * window.channels * window.in_size;
        qm_window_taps(&window, at % window.out_size, own);
        for (size_t tap = 0; tap < u->taps; tap++)
            p->places[tap * AT_ONCE + i % AT_ONCE] = own[tap] < 0 ? -1 : own[tap] + (int64_t)item;
        if (i % AT_ONCE == AT_ONCE - 1 || i == count - 1)
            copy_windows(p, &window, input->data, i % AT_ONCE + 1);
    }
}

void qm_patches_add(void *patches, size_t sample, const qm_tensor *input)
{
    qm_patches *p = patches;
    if (input->dtype == QM_FLOAT32)
        (qm_node_is(p->unfolding->node, "Conv") ? add_windows : add_vectors)(p, sample, input);
}
