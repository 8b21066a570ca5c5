/* Each family's part of the operator table, ended by a row without a name. */
#ifndef QM_OPS_FAMILIES_H
#define QM_OPS_FAMILIES_H

#include "ops/rules.h"

#define QM_FAMILIES(X)                                                                             \
    X(branch)                                                                                      \
    X(channel_norm)                                                                                \
    X(conv)                                                                                        \
    X(layer_norm)                                                                                  \
    X(matmul)                                                                                      \
    X(pool)                                                                                        \
    X(qlinear)                                                                                     \
    X(quantize)                                                                                    \
    X(resize)                                                                                      \
    X(softmax)

#define QM_DECLARE_FAMILY(name) extern const qm_op qm_##name##_ops[];
QM_FAMILIES(QM_DECLARE_FAMILY)

#endif
