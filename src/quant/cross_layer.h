/* Cross-layer equalization. Where a layer's weights have one scale, a channel with small weights
 * gets few codes. Its factor moves between the layers that make it and those that read it, until it
 * is as large among the weights of the one side as among those of the other. */
#ifndef QM_QUANT_CROSS_LAYER_H
#define QM_QUANT_CROSS_LAYER_H

#include "quant/streams.h"

/* For the `count` streams, whose shares have been applied and are overwritten. `fills` goes by
 * value id too, and has each channel's share of its tensors' range; it follows the changes. */
qm_status qm_equalize_weights(qm_dispatch *dispatch, qm_stream *streams, float *const *fills,
                              size_t count, qm_error *err);

#endif
