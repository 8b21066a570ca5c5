#include "kernels/forms.h"

#if defined QM_NEON_KERNELS && defined __linux__
#include <sys/auxv.h>
#endif

const char *const qm_isa_names[] = {"scalar", "avx2", "avx512vnni", "neon"};

bool qm_isa_available(qm_isa isa)
{
#ifdef QM_X86_KERNELS
    /* These also check that the system saves the wide registers. F16C came before both. */
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == QM_ISA_AVX2)
        return avx2;
    if (isa == QM_ISA_AVX512_VNNI)
        return avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512vnni");
#elif defined QM_NEON_KERNELS && defined __linux__
    if (isa == QM_ISA_NEON)
        return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined QM_NEON_KERNELS && defined __ARM_FEATURE_DOTPROD
    if (isa == QM_ISA_NEON)
        return true;
#endif
    return isa == QM_ISA_SCALAR;
}

qm_isa qm_isa_best(void)
{
    int isa = QM_ISA_COUNT - 1;
    while (!qm_isa_available((qm_isa)isa))
        isa--;
    return (qm_isa)isa;
}

#define INSTALL(installer) installer(&table);

qm_kernels qm_kernels_for(qm_isa isa)
{
    qm_kernels table = {.isa = isa};
    qm_install_gemm_scalar(&table);
    qm_install_window_scalar(&table);
    qm_install_elementwise_scalar(&table);
    qm_install_moves_scalar(&table);
#ifdef QM_X86_KERNELS
    if (isa == QM_ISA_AVX2) {
        qm_install_dot_avx2(&table);
        qm_install_paired_avx2(&table);
        qm_install_depthwise_avx2(&table);
        qm_install_winograd_avx2(&table);
        QM_EACH_VECTOR_FILE(INSTALL, avx2)
    } else if (isa == QM_ISA_AVX512_VNNI) {
        qm_install_dot_avx512(&table);
        qm_install_winograd_avx512(&table);
        QM_EACH_VECTOR_FILE(INSTALL, avx512)
        if (__builtin_cpu_supports("avx512vbmi"))
            qm_install_lookup_vbmi(&table);
    }
#elif defined QM_NEON_KERNELS
    if (isa == QM_ISA_NEON) {
        qm_install_dot_neon(&table);
        QM_EACH_VECTOR_FILE(INSTALL, neon)
    }
#endif
    return table;
}
