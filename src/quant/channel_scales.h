/* Activations with a scale for each channel. One accumulator cannot sum codes of several scales, so
 * the layers that read such a tensor take each channel's share of the scale into their weights, and
 * decode it as if it had one. */
#ifndef QM_QUANT_CHANNEL_SCALES_H
#define QM_QUANT_CHANNEL_SCALES_H

#include "quant/sites.h"

/* Gives shares to the resolved sites that may have them, and whose readers can take them. The
 * others keep one scale, which is a special case of many. */
qm_status qm_scale_channels(qm_sites *sites, qm_dispatch *dispatch, bool refines, qm_error *err);

#endif
