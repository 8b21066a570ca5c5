/* Each family's part of the operator table, ended by a row without a name. */
#ifndef QM_OPS_FAMILIES_H
#define QM_OPS_FAMILIES_H

#include "ops/rules.h"

#define QM_FAMILIES(X)                                                                             \
    X(activation)                                                                                  \
    X(arithmetic)                                                                                  \
    X(bitwise)                                                                                     \
    X(branch)                                                                                      \
    X(cast)                                                                                        \
    X(channel_norm)                                                                                \
    X(constant)                                                                                    \
    X(conv)                                                                                        \
    X(cumulative)                                                                                  \
    X(extremes)                                                                                    \
    X(figures)                                                                                     \
    X(filter)                                                                                      \
    X(gather)                                                                                      \
    X(layer_norm)                                                                                  \
    X(logic)                                                                                       \
    X(math)                                                                                        \
    X(matmul)                                                                                      \
    X(pack)                                                                                        \
    X(pad)                                                                                         \
    X(pool)                                                                                        \
    X(qlinear)                                                                                     \
    X(quantize)                                                                                    \
    X(reduce)                                                                                      \
    X(repeat)                                                                                      \
    X(reshape)                                                                                     \
    X(resize)                                                                                      \
    X(scatter)                                                                                     \
    X(slice)                                                                                       \
    X(softmax)                                                                                     \
    X(transpose)

#define QM_DECLARE_FAMILY(name) extern const qm_op qm_##name##_ops[];
QM_FAMILIES(QM_DECLARE_FAMILY)

#endif
