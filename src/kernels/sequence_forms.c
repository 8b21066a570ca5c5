/* Chooses the forms of blocks.h and curves.h. */
#include "kernels/blocks.h"
#include "kernels/curves.h"
#include "kernels/forms.h"

const qm_block_kernels *qm_block_kernels_for(qm_isa isa)
{
    return QM_FORM(isa, &qm_blocks_scalar, &qm_blocks_avx2);
}

const qm_curve_kernels *qm_curve_kernels_for(qm_isa isa)
{
#ifdef QM_X86_KERNELS
    if (isa != QM_ISA_SCALAR)
        return isa == QM_ISA_AVX2 ? &qm_curves_avx2 : &qm_curves_avx512;
#elif defined QM_NEON_KERNELS
    if (isa != QM_ISA_SCALAR)
        return &qm_curves_neon;
#endif
    (void)isa;
    return NULL;
}
