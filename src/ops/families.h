/* Each family's part of the operator table, ended by a row without a name. */
#ifndef QM_OPS_FAMILIES_H
#define QM_OPS_FAMILIES_H

#include "ops/rules.h"

#define QM_FAMILIES(X)                                                                             \
    X(activation)                                                                                  \
    X(arithmetic)                                                                                  \
    X(attention)                                                                                   \
    X(bitwise)                                                                                     \
    X(branch)                                                                                      \
    X(cast)                                                                                        \
    X(causal_conv)                                                                                 \
    X(channel_norm)                                                                                \
    X(constant)                                                                                    \
    X(conv)                                                                                        \
    X(cumulative)                                                                                  \
    X(deform_conv)                                                                                 \
    X(dynamic)                                                                                     \
    X(einsum)                                                                                      \
    X(extremes)                                                                                    \
    X(figures)                                                                                     \
    X(filter)                                                                                      \
    X(flex_attention)                                                                              \
    X(fourier)                                                                                     \
    X(gather)                                                                                      \
    X(gather_blocks)                                                                               \
    X(grid)                                                                                        \
    X(layer_norm)                                                                                  \
    X(linalg)                                                                                      \
    X(linear_attention)                                                                            \
    X(logic)                                                                                       \
    X(loop)                                                                                        \
    X(loss)                                                                                        \
    X(math)                                                                                        \
    X(matmul)                                                                                      \
    X(pack)                                                                                        \
    X(packed)                                                                                      \
    X(pad)                                                                                         \
    X(pool)                                                                                        \
    X(qlinear)                                                                                     \
    X(qsoftmax)                                                                                    \
    X(quantize)                                                                                    \
    X(random)                                                                                      \
    X(recurrent)                                                                                   \
    X(reduce)                                                                                      \
    X(repeat)                                                                                      \
    X(reshape)                                                                                     \
    X(resize)                                                                                      \
    X(roi)                                                                                         \
    X(rotary)                                                                                      \
    X(scatter)                                                                                     \
    X(slice)                                                                                       \
    X(softmax)                                                                                     \
    X(spectral)                                                                                    \
    X(suppression)                                                                                 \
    X(transpose)                                                                                   \
    X(unpool)

#define QM_DECLARE_FAMILY(name) extern const qm_op qm_##name##_ops[];
QM_FAMILIES(QM_DECLARE_FAMILY)

#endif
