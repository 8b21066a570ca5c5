/* Tensors whose channels can be given factors that the layers around them take up. */
#ifndef QM_QUANT_STREAMS_H
#define QM_QUANT_STREAMS_H

#include "quant/dispatch.h"

/* Tensors that are joined by operators through which a channel's factor passes. They all get the
 * same factors, and only if layers make and read all of them. There is one record per value. */
typedef struct qm_stream {
    struct qm_stream *parent; /* NULL at the head of the set, which alone has the rest */
    bool pinned, has_dense_reader, has_narrow_reader;
    bool has_ceiling; /* a Clip, which stays where it is while the channels are rescaled */
    size_t channels;
    float *shares; /* by which each channel is to be divided; NULL if none is */
} qm_stream;

/* By value id, from the dispatch's arena. NULL if there is no memory. */
qm_stream *qm_find_streams(qm_dispatch *dispatch);
qm_stream *qm_stream_of(qm_stream *streams, const qm_value *value);

/* The unit, if the node is a quantized layer that can take factors. */
qm_unit *qm_open_layer(const qm_dispatch *dispatch, const qm_node *node);
/* Makes a layer read, and give, channels that are divided by their shares. Either list may be
 * NULL. */
void qm_rescale_layer(qm_layer *edited, const float *input_shares, const float *output_shares);
/* Does so for all layers, with the shares of the streams. */
void qm_rescale_streams(const qm_dispatch *dispatch, qm_stream *streams);

#endif
