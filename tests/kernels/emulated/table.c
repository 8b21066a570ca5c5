#include "kernels/emulated/emulated.h"

#include "kernels/forms.h"

/* The build renames these functions, as it does where they are defined. */
bool emulated_kernels(qm_isa isa, qm_kernels *table)
{
    *table = qm_kernels_for(QM_ISA_SCALAR);
#ifdef HAVE_SIMDE
    if (isa == QM_ISA_AVX512_VNNI) {
        qm_install_dot_avx512(table);
        qm_install_gemm_avx512(table);
        qm_install_window_avx512(table);
        qm_install_elementwise_avx512(table);
        return true;
    }
#endif
    (void)isa;
    return false;
}
