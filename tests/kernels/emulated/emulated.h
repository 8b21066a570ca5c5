/* The AVX-512 kernels, compiled to plain C through SIMDe, so that every machine tests them. */
#ifndef QM_TESTS_KERNELS_EMULATED_H
#define QM_TESTS_KERNELS_EMULATED_H

#include "kernels/curves.h"

typedef struct {
    qm_kernels kernels;
    const qm_curve_kernels *curves; /* may be NULL */
} kernel_forms;

/* False if this instruction set has no emulation, or SIMDe is not installed. If `extended`, it has
 * the forms that only some of its processors run. */
bool emulate_forms(qm_isa isa, bool extended, kernel_forms *forms);

#endif
