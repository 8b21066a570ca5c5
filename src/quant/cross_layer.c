#include "quant/cross_layer.h"

#include <math.h>

#include "quant/fit/patches.h"

enum { ROUNDS = 4 };
/* Compensated rounding makes weights cheaper to coarsen than activations. So a channel is damped
 * for its readers' sake only once its weights there are this many times smaller than the largest.
 */
static const float slack = 8;
/* So that a dead channel gets a finite factor. */
static const float least_share = 1.0F / 256;

/* For each channel of a stream; all NULL for one without shares. */
typedef struct {
    float *made, *read;    /* its largest weight, as a share of that layer's largest */
    float *gain;           /* in all, so far */
    bool is_made, is_read; /* by a layer with one scale */
} sides;

static void survey(const qm_layer *layer, sides *input, sides *output, const qm_kernels *kernels)
{
    const qm_unfolding u = qm_unfold(layer);
    const float *weights = layer->weight->tensor.data;
    qm_bounds range = {0, 0};
    kernels->range(layer->count, weights, &range);
    const float unit = 1 / fmaxf(-range.min, range.max);
    input->is_read = output->is_made = true;
    for (size_t n = 0; isnormal(unit) && n < u.rows; n++) {
        const size_t first = n / (u.rows / u.groups) * u.channels;
        for (size_t c = 0; c < u.channels; c++) {
            float share = 0;
            for (size_t tap = 0; tap < u.taps; tap++)
                share = QM_MAX(fabsf(weights[n * u.row_stride + c * u.channel_stride + tap]) * unit,
                               share);
            if (input->read)
                input->read[first + c] = QM_MAX(input->read[first + c], share);
            if (output->made)
                output->made[n] = QM_MAX(output->made[n], share);
        }
    }
}

/* A channel's codes count as weights that make it. Under a ceiling, it cannot be damped below where
 * it began, nor amplified past the range. */
static void choose_shares(const qm_stream *stream, const sides *s, float *fill)
{
    float fullest = 0;
    for (size_t c = 0; c < stream->channels; c++)
        fullest = fmaxf(fullest, fill[c]);
    for (size_t c = 0; c < stream->channels; c++) {
        const float made = fmaxf(fmaxf(s->made[c], fill[c] / fullest), least_share),
                    read = s->is_read ? fminf(fmaxf(s->read[c] * slack, least_share), 1) : made;
        float gain = sqrtf(read / made);
        if (stream->has_ceiling)
            gain = fmaxf(fminf(gain, 1 / fill[c]), 1 / s->gain[c]);
        stream->shares[c] = 1 / gain;
        fill[c] *= gain;
        s->gain[c] *= gain;
        s->made[c] = s->read[c] = 0;
    }
}

/* False if no layer has one scale. */
static bool survey_all(const qm_dispatch *dispatch, qm_stream *streams, sides *all)
{
    const qm_kernels kernels = qm_kernels_for(qm_isa_best());
    bool any = false;
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_open_layer(dispatch, node);
        if (!unit || unit->config.weight.per_channel)
            continue;
        any = true;
        survey(&unit->layer, &all[qm_stream_of(streams, qm_node_input(node, 0)) - streams],
               &all[qm_stream_of(streams, node->outputs[0]) - streams], &kernels);
    }
    return any;
}

qm_status qm_equalize_weights(qm_dispatch *dispatch, qm_stream *streams, float *const *fills,
                              size_t count, qm_error *err)
{
    sides *all = QM_NEW(&dispatch->arena, sides, count);
    if (!all)
        return QM_NOMEM(err);
    for (size_t id = 0; id < count; id++) {
        const size_t channels = streams[id].channels;
        if (!streams[id].shares)
            continue;
        float *memory = QM_NEW(&dispatch->arena, float, 3 * channels);
        if (!memory)
            return QM_NOMEM(err);
        all[id] = (sides){memory, memory + channels, .gain = memory + 2 * channels};
        for (size_t c = 0; c < channels; c++)
            all[id].gain[c] = 1 / streams[id].shares[c];
    }
    for (int round = 0; round < ROUNDS && survey_all(dispatch, streams, all); round++) {
        for (size_t id = 0; id < count; id++)
            if (all[id].gain)
                choose_shares(&streams[id], &all[id], fills[id]);
        qm_rescale_streams(dispatch, streams);
        QM_TRY(qm_module_status(dispatch->graph->module, err));
    }
    return QM_OK;
}
