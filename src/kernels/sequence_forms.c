/* Chooses the forms of blocks.h and curves.h. */
#include "kernels/blocks.h"
#include "kernels/curves.h"

#ifdef QM_X86_KERNELS
#define FORM(isa, scalar, avx2) ((isa) == QM_ISA_SCALAR ? (scalar) : (avx2))
#else
#define FORM(isa, scalar, avx2) ((void)(isa), (scalar))
#endif

const qm_block_kernels *qm_block_kernels_for(qm_isa isa)
{
    return FORM(isa, &qm_blocks_scalar, &qm_blocks_avx2);
}

const qm_curve_kernels *qm_curve_kernels_for(qm_isa isa)
{
    return FORM(isa, NULL, &qm_curves_avx2);
}
