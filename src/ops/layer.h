/* A node with constant weights, seen by its output channels. */
#ifndef QM_OPS_LAYER_H
#define QM_OPS_LAYER_H

#include "ops/op.h"

typedef struct {
    qm_node *node;
    qm_value *weight; /* a constant, or the DequantizeLinear of one */
    qm_value *bias;   /* may be NULL */
    qm_shape shape;   /* of the weight */
    int axis;         /* the weight's axis of output channels */
    size_t channels;  /* of the output */
    size_t count;     /* of the weights */
    size_t run;       /* how many weights in a row belong to one channel */
    /* In a grouped ConvTranspose, `axis` counts the channels of one group only. */
    bool groups_share_scales;
} qm_layer;

/* False unless the node is a convolution or a matrix product with constant, non-empty weights. */
bool qm_layer_of(qm_node *node, qm_layer *layer);
/* The output channel of weight `index`. */
size_t qm_layer_channel(const qm_layer *layer, size_t index);
/* Whether the bias is constant, and has one value for each channel or one for all. */
bool qm_layer_has_channel_bias(const qm_layer *layer);

/* Whether every result is an element of a data input, or padding. Codes can pass through it. */
bool qm_moves_elements(const qm_node *node);

/* Narrower integers, bool and float8 take a byte as well, but are no such codes. */
static inline bool qm_is_byte_code(qm_dtype dtype)
{
    return dtype == QM_UINT8 || dtype == QM_INT8;
}

/* Whether it is an AveragePool with dilations, or one whose windows may pass the padding that they
 * count. ONNX Runtime's integer pool refuses the first and divides the second wrongly. */
bool qm_is_odd_pool(const qm_node *node);

/* Whether it is a constant with a number so low that it stands for minus infinity. */
bool qm_is_mask(const qm_value *value);

/* The map of a QuantizeLinear or DequantizeLinear, if it is one constant for the whole tensor. */
bool qm_tensor_affine(const qm_node *node, qm_affine *affine);

/* Whether a conversion's parameters are constant, and either single or `count` along `axis`. */
bool qm_converts_by_channel(const qm_node *conversion, int axis, size_t count);

/* Of a constant whose elements repeat over the channels; 0 for one that is left out. */
static inline double qm_of_channel(const qm_value *value, size_t channel)
{
    return value ? qm_tensor_double(&value->tensor, channel % qm_tensor_count(&value->tensor)) : 0;
}

/* The bounds of a Relu, or of a Clip whose bounds are constant. */
bool qm_clamp_bounds(const qm_node *node, float *low, float *high);

#endif
