/* Quantizing activations at run time, and products with the results. */
#ifndef QM_OPS_DYNAMIC_H
#define QM_OPS_DYNAMIC_H

#include "kernels/kernels.h"
#include "ops/rules.h"

/* The inputs of DynamicQuantizeMatMul. With the attribute `per_token`, which is the engine's own,
 * each row of the activations has a map of its own. */
enum { QM_DYNAMIC_WEIGHT = 1, QM_DYNAMIC_SCALE, QM_DYNAMIC_ZERO_POINT, QM_DYNAMIC_BIAS };

/* A token's codes are symmetric, because ONNX Runtime takes only one zero point for all rows. */
enum { QM_TOKEN_ZERO_POINT = 128, QM_TOKEN_STEPS = 127 };
#define QM_TOKEN_LEAST_RANGE 1e-30F

/* Zero and all that is not NaN. */
qm_bounds qm_dynamic_range(const float *x, size_t count);
/* The map to uint8 of DynamicQuantizeLinear, or of a token. The range holds zero. */
qm_affine qm_dynamic_affine(qm_bounds range, bool per_token);

/* Weight (k, n) is codes[first + k * depth_stride + n * column_stride]. Its scale and zero point
 * are element `channel` + n of their tensors, unless that has one for all `columns`. */
typedef struct {
    const qm_tensor *codes, *scales, *zero_points; /* the last may be NULL */
    size_t first, depth, columns, depth_stride, column_stride;
    size_t channel, channels_per_scale;
} qm_coded_matrix;

static inline double qm_matrix_parameter(const qm_coded_matrix *w, const qm_tensor *tensor,
                                         size_t column)
{
    return tensor ? qm_tensor_double(tensor, (w->channel + column) / w->channels_per_scale) : 0;
}

/* The weights of a DynamicQuantizeMatMul whose shapes have been checked. */
qm_coded_matrix qm_dynamic_weights(const qm_call *call);
/* y = quantized(x) * w, for one row. `codes` has room for the depth. */
void qm_dynamic_product(const qm_coded_matrix *w, const float *x, qm_affine map, float *codes,
                        float *y);

/* Checks input 0 and the bias of a product with a matrix, and sets the output's shape. */
qm_status qm_linear_shape(const qm_call *call, size_t depth, size_t columns);

/* Each such product takes its bias last. */
static inline size_t qm_linear_bias_input(const qm_node *node)
{
    return node->definition->max_inputs - 1;
}

#endif
