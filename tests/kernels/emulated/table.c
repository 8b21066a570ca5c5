#include "kernels/emulated/emulated.h"

#include "kernels/forms.h"

#define INSTALL(installer) installer(&forms->kernels);

/* The build renames these functions, as it does where they are defined. */
bool emulate_forms(qm_isa isa, bool extended, kernel_forms *forms)
{
    *forms = (kernel_forms){qm_kernels_for(QM_ISA_SCALAR), NULL};
#ifdef HAVE_SIMDE
    if (isa == QM_ISA_AVX512_VNNI) {
        INSTALL(qm_install_dot_avx512)
        INSTALL(qm_install_winograd_avx512)
        QM_EACH_VECTOR_FILE(INSTALL, avx512)
        if (extended)
            INSTALL(qm_install_lookup_vbmi)
        forms->curves = &qm_curves_avx512;
        return true;
    }
#endif
    (void)isa, (void)extended;
    return false;
}
