/* The AVX-512 kernels, compiled to plain C through SIMDe, so that every machine tests them. */
#ifndef QM_TESTS_KERNELS_EMULATED_H
#define QM_TESTS_KERNELS_EMULATED_H

#include "kernels/kernels.h"

/* False if this instruction set has no emulation, or SIMDe is not installed. */
bool emulated_kernels(qm_isa isa, qm_kernels *table);

#endif
