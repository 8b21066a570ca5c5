#include "kernels/emulated/emulated.h"

#include "kernels/forms.h"

#define INSTALL(installer) installer(table);

/* The build renames these functions, as it does where they are defined. */
bool emulated_kernels(qm_isa isa, qm_kernels *table)
{
    *table = qm_kernels_for(QM_ISA_SCALAR);
#ifdef HAVE_SIMDE
    if (isa == QM_ISA_AVX512_VNNI) {
        qm_install_dot_avx512(table);
        QM_EACH_VECTOR_FILE(INSTALL, avx512)
        return true;
    }
#endif
    (void)isa;
    return false;
}
