#include "kernels/forms.h"

const char *const qm_isa_names[] = {"scalar", "avx2", "avx512vnni"};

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

qm_kernels qm_kernels_for(qm_isa isa)
{
    qm_kernels table = {.isa = isa};
    qm_install_gemm_scalar(&table);
    qm_install_window_scalar(&table);
    qm_install_elementwise_scalar(&table);
    qm_install_moves_scalar(&table);
#ifdef QM_X86_KERNELS
    if (isa != QM_ISA_SCALAR)
        qm_install_moves_avx2(&table);
    if (isa == QM_ISA_AVX2) {
        qm_install_dot_avx2(&table);
        qm_install_paired_avx2(&table);
        qm_install_depthwise_avx2(&table);
        qm_install_gemm_avx2(&table);
        qm_install_window_avx2(&table);
        qm_install_elementwise_avx2(&table);
    } else if (isa == QM_ISA_AVX512_VNNI) {
        qm_install_dot_avx512(&table);
        qm_install_gemm_avx512(&table);
        qm_install_window_avx512(&table);
        qm_install_elementwise_avx512(&table);
    }
#endif
    return table;
}
