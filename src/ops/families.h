/* Each family's part of the operator table, ended by a row without a name. */
#ifndef QM_OPS_FAMILIES_H
#define QM_OPS_FAMILIES_H

#include "ops/rules.h"

#define QM_FAMILIES(X)                                                                             \
    X(conv)                                                                                        \
    X(matmul)                                                                                      \
    X(pool)                                                                                        \
    X(qlinear)                                                                                     \
    X(quantize)

#define QM_DECLARE_FAMILY(name) extern const qm_op qm_##name##_ops[];
QM_FAMILIES(QM_DECLARE_FAMILY)

#endif
