/* The parameters of qmill.QSoftmax, a Softmax from codes to codes. */
#ifndef QM_OPS_QSOFTMAX_H
#define QM_OPS_QSOFTMAX_H

#include "kernels/softmax.h"
#include "ops/op.h"

typedef struct {
    int32_t powers[UINT8_MAX + 1];
    qm_requant requant;
} qm_integer_softmax;

/* Along the node's axis; for a float Softmax too. */
qm_status qm_softmax_lanes(const qm_call *call, qm_lanes *out);
qm_status qm_call_integer_softmax(const qm_call *call, qm_arena *arena, qm_integer_softmax *out);

#endif
