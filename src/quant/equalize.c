#include "quant/equalize.h"

#include <math.h>

#include "graph/edit.h"
#include "quant/cross_layer.h"
#include "quant/policy.h"

/* Enough to find each channel's peak. Calibration follows, on all of them. */
enum { MOST_SAMPLES = 128 };
/* A channel that is nearly dead on these samples may not be on others. */
static const float weakest_share = 1.0F / 16, largest_margin = 4;
/* The part of the gap in decibels that is closed before a dense layer with narrow weights. */
static const float narrow_strength = 1.0F / 3;

/* The peaks of one tensor's channels. */
typedef struct {
    qm_channels halves[2]; /* in the even and in the odd items */
    size_t items;
} peaks;

static qm_status see(void *user, const qm_value *value, const qm_tensor *tensor, bool channels_last,
                     qm_error *err)
{
    (void)err;
    peaks *own = &((peaks *)user)[value->id];
    qm_tensor item = *tensor;
    item.shape.dims[0] = 1;
    for (int64_t i = 0; tensor->shape.rank > 0 && i < tensor->shape.dims[0]; i++) {
        item.data = (float *)tensor->data + (size_t)i * qm_tensor_count(&item);
        qm_channels_add(&own->halves[own->items++ % 2], &item, channels_last);
    }
    return QM_OK;
}

static bool gets_codes(const qm_dispatch *dispatch, const qm_node *node)
{
    return qm_unit_ending_in(dispatch, node) ||
           (!qm_decision_of(dispatch, node)->unit && node->outputs[0] &&
            qm_has_quantized_reader(dispatch, node->outputs[0]));
}

/* Watches the tensors that will be quantized. */
static qm_status choose_watched(qm_dispatch *dispatch, qm_stream *streams, peaks *seen,
                                bool *watched, qm_error *err)
{
    QM_EACH_NODE (node, dispatch->graph) {
        if (!gets_codes(dispatch, node))
            continue;
        qm_stream *head = qm_stream_of(streams, node->outputs[0]);
        qm_channels *halves = seen[node->outputs[0]->id].halves;
        if (head->pinned || head->channels < 2)
            continue;
        for (size_t half = 0; half < 2; half++)
            halves[half] = (qm_channels){head->channels,
                                         .peaks = QM_NEW(&dispatch->arena, float, head->channels)};
        if (!head->shares)
            head->shares = QM_NEW(&dispatch->arena, float, head->channels);
        if (!halves[0].peaks || !halves[1].peaks || !head->shares)
            return QM_NOMEM(err);
        watched[node->outputs[0]->id] = true;
    }
    return QM_OK;
}

/* Where the halves of the samples disagree on the peaks, new samples will pass those peaks too, and
 * an amplified channel would be clipped. So each peak gets the typical disagreement as a margin.
 *
 * Before a dense layer more care pays. A weak channel there often stands for a thing that the
 * samples lack, and is as strong as any once that appears. So none counts as weaker than the mean,
 * and the margin is squared, for the worst of many channels. A depthwise reader loses more by a
 * weak channel than by a rare clip. */
static void raise_shares(const qm_channels seen[2], qm_stream *head)
{
    const float *even = seen[0].peaks, *odd = seen[1].peaks;
    float largest = 0, higher = 0, lower = 0;
    for (size_t c = 0; c < seen->channels; c++) {
        largest = fmaxf(largest, fmaxf(even[c], odd[c]));
        higher += fmaxf(even[c], odd[c]);
        lower += fminf(even[c], odd[c]);
    }
    const bool dense = head->has_dense_reader;
    const float margin = fminf(powf(higher / lower, dense ? 2 : 1), largest_margin),
                least = dense ? higher / (float)seen->channels : 0;
    for (size_t c = 0; c < seen->channels; c++) {
        const float expected = fmaxf(fmaxf(even[c], odd[c]), least) * margin;
        head->shares[c] =
            fmaxf(head->shares[c], isnormal(largest) ? fminf(expected / largest, 1) : 1);
    }
}

/* A channel's share is its largest in any tensor of the stream, so no tensor's range grows. A dense
 * reader pays for a factor with coarser weights for that channel, so where those have few bits only
 * part of the gap is closed. `room` gets what is left of each share. */
static void choose_factors(const qm_stream *s, float *room)
{
    for (size_t c = 0; c < s->channels; c++) {
        const float share = fmaxf(s->shares[c], weakest_share);
        s->shares[c] =
            s->has_dense_reader && s->has_narrow_reader ? powf(share, narrow_strength) : share;
        room[c] = share / s->shares[c];
    }
}

static qm_status apply(qm_dispatch *dispatch, qm_stream *streams, const peaks *seen, size_t count,
                       qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    float **rooms = QM_NEW(&dispatch->arena, float *, count);
    if (!rooms)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph)
        if (node->outputs[0] && seen[node->outputs[0]->id].halves->peaks)
            raise_shares(seen[node->outputs[0]->id].halves,
                         qm_stream_of(streams, node->outputs[0]));
    for (size_t id = 0; id < count; id++) {
        if (streams[id].shares &&
            !(rooms[id] = QM_NEW(&dispatch->arena, float, streams[id].channels)))
            return QM_NOMEM(err);
        if (streams[id].shares)
            choose_factors(&streams[id], rooms[id]);
    }
    qm_rescale_streams(dispatch, streams);
    QM_TRY(qm_module_status(graph->module, err));
    QM_TRY(qm_equalize_weights(dispatch, streams, rooms, count, err));
    QM_EACH_NODE (node, graph)
        if (node->outputs[0] && qm_stream_of(streams, node->outputs[0])->shares)
            qm_value_rename(node->outputs[0], QM_EQUALIZED_SUFFIX);
    return qm_module_status(graph->module, err);
}

qm_status qm_equalize(qm_dispatch *dispatch, const qm_calibration *calibration, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    const size_t count = graph->value_ids;
    qm_stream *streams = qm_find_streams(dispatch);
    peaks *seen = QM_NEW(&dispatch->arena, peaks, count);
    bool *watched = QM_NEW(&dispatch->arena, bool, count);
    if (!streams || !seen || !watched)
        return QM_NOMEM(err);
    QM_TRY(choose_watched(dispatch, streams, seen, watched, err));
    if (!memchr(watched, true, count))
        return QM_OK;
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, see, seen}, calibration,
                            "equalizing", MOST_SAMPLES, err));
    return apply(dispatch, streams, seen, count, err);
}
