/* The arithmetic that reductions and scatters share with the elementwise operators. */
#ifndef QM_OPS_ARITHMETIC_H
#define QM_OPS_ARITHMETIC_H

#include "ops/elementwise.h"

extern const qm_binary qm_binary_add, qm_binary_multiply;
/* A NaN wins. */
extern const qm_binary qm_binary_larger, qm_binary_smaller;

/* log(exp(a) + exp(b)), in a form that cannot overflow. */
double qm_log_add_exp(double a, double b);

#endif
