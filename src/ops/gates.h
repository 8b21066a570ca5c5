/* The activation functions of RNN, GRU and LSTM. */
#ifndef QM_OPS_GATES_H
#define QM_OPS_GATES_H

#include "kernels/curves.h"
#include "ops/rules.h"

typedef struct {
    void (*function)(float *values, size_t count, float alpha, float beta);
    float alpha, beta;
    float clip; /* the bound on its argument */
    const char *name;
    qm_curve_fn *kernel; /* if set, it stands in for `function` */
} qm_gate;

/* Reads `count` gates for each direction. `defaults` names those of one direction. */
qm_status qm_gates_read(const qm_call *call, const char *const *defaults, size_t count,
                        size_t directions, qm_gate *gates);
void qm_gate_apply(const qm_gate *gate, float *values, size_t count);

#endif
