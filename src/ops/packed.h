/* The products whose weights are stored in fewer bits than their activations. */
#ifndef QM_OPS_PACKED_H
#define QM_OPS_PACKED_H

#include "kernels/blocks.h"
#include "ops/rules.h"

/* The inputs of MatMulNBits. */
enum {
    QM_NBITS_CODES = 1,
    QM_NBITS_SCALES,
    QM_NBITS_ZERO_POINTS,
    QM_NBITS_GROUP_INDEX,
    QM_NBITS_BIAS
};

/* The `accuracy_level` that asks for int8 activations. */
enum { QM_NBITS_INT8_INPUTS = 4 };

/* The weights of a MatMulNBits with checked shapes and float32 scales. Zero points that are floats
 * are left out. */
qm_block_matrix qm_nbits_weights(const qm_call *call);
bool qm_nbits_quantizes_inputs(const qm_node *node);

/* qmill.HalfMatMul(x, w, bias?) is x * w + bias for a float16 matrix, which `transB` transposes. */
enum { QM_HALF_BIAS = 2 };

#endif
