/* Arranging weights the way that a kernel wants them. */
#ifndef QM_KERNELS_PACK_H
#define QM_KERNELS_PACK_H

#include <float.h>

#include "kernels/kernels.h"

/* Weights as ONNX has them: filter f has weights[f * filter_stride + c * channel_stride + tap].
 * Packed, the depth runs over taps and then channels, as a channels-last patch does. */
typedef struct {
    bool integer;     /* int8 weights with an int32 bias, or else all float */
    bool is_unsigned; /* the weights are uint8, and are packed less 128 */
    const void *weights;
    const void *bias; /* may be NULL */
    size_t count, channels, taps;
    size_t filter_stride, channel_stride;
    int32_t input_zero_point; /* its product with the weights is taken off the bias */
} qm_filters;

static inline int32_t qm_integer_bias(const qm_filters *filters, size_t filter, uint32_t weight_sum)
{
    const uint32_t bias = filters->bias ? (uint32_t)((const int32_t *)filters->bias)[filter] : 0;
    return (int32_t)(bias - (uint32_t)filters->input_zero_point * weight_sum);
}

static inline int8_t qm_integer_weight(const qm_filters *filters, size_t index)
{
    return (int8_t)(((const uint8_t *)filters->weights)[index] ^ (filters->is_unsigned ? 0x80 : 0));
}

/* Weight decay leaves subnormal weights behind, and each would cost a hundred cycles per use. */
static inline float qm_flush(float weight)
{
    return __builtin_fabsf(weight) < FLT_MIN ? 0 : weight;
}

/* Whether each even weight of a packed filter and the next add up to no more than 128 either way.
 * Then their products with any two bytes add up within 16 bits. */
bool qm_pairs_are_safe(const qm_filters *filters);

/* The depth of a product with these filters, padded to the tile's step. */
size_t qm_packed_depth(const qm_filters *filters, qm_tile tile);
/* The room for one full panel. */
size_t qm_panel_bytes(const qm_filters *filters, qm_tile tile);
/* Packs up to tile.columns filters from `first` on. */
void qm_pack_panel(const qm_filters *filters, size_t first, qm_tile tile, void *panel);

/* For filters of one channel each. */
size_t qm_depthwise_bytes(const qm_filters *filters, qm_block block);
void qm_pack_depthwise(const qm_filters *filters, qm_block block, void *packed);

#endif
