/* Each file of kernels has one public function, which writes its forms into the table. */
#ifndef QM_KERNELS_FORMS_H
#define QM_KERNELS_FORMS_H

#include "kernels/winograd.h"

void qm_install_gemm_scalar(qm_kernels *table);
void qm_install_window_scalar(qm_kernels *table);
void qm_install_moves_scalar(qm_kernels *table);
void qm_install_elementwise_scalar(qm_kernels *table);

void qm_install_dot_avx2(qm_kernels *table);
void qm_install_paired_avx2(qm_kernels *table);
void qm_install_depthwise_avx2(qm_kernels *table);
void qm_install_winograd_avx2(qm_kernels *table);
void qm_install_dot_avx512(qm_kernels *table);
void qm_install_winograd_avx512(qm_kernels *table);
void qm_install_lookup_vbmi(qm_kernels *table);
void qm_install_dot_neon(qm_kernels *table);

/* vector/ is compiled once for each instruction set. */
#define QM_EACH_VECTOR_FILE(apply, isa)                                                            \
    apply(qm_install_gemm_##isa) apply(qm_install_tiles_##isa) apply(qm_install_window_##isa)      \
        apply(qm_install_elementwise_##isa) apply(qm_install_moves_##isa)
#define QM_DECLARE_INSTALLER(name) void name(qm_kernels *table);
QM_EACH_VECTOR_FILE(QM_DECLARE_INSTALLER, avx2)
QM_EACH_VECTOR_FILE(QM_DECLARE_INSTALLER, avx512)
QM_EACH_VECTOR_FILE(QM_DECLARE_INSTALLER, neon)

/* For the kernels that memory bounds, or that matter less: AVX-512 runs their AVX2 forms. */
#ifdef QM_X86_KERNELS
#define QM_FORM(isa, scalar, avx2) ((isa) == QM_ISA_SCALAR ? (scalar) : (avx2))
#else
#define QM_FORM(isa, scalar, avx2) ((void)(isa), (scalar))
#endif

/* The scalar end of a weighted sum: element `at` of the output, which is codes or floats. */
static inline void qm_finish_sum(uint32_t sum, const qm_requant *requant, size_t channel, void *out,
                                 size_t at)
{
#ifndef QM_INTEGER_ONLY
    if (requant->kind == QM_REQUANT_NONE) {
        ((float *)out)[at] = (float)(int32_t)sum * requant->scale[channel];
        return;
    }
#endif
    ((uint8_t *)out)[at] = (uint8_t)qm_requantize((int32_t)sum, requant, channel);
}

/* Compilers make vectors of this. */
static inline void qm_interleave_planes(size_t count, const uint8_t *restrict x, size_t stride,
                                        uint8_t *restrict y)
{
    for (size_t i = 0; i < count; i++) {
        y[3 * i] = x[i];
        y[3 * i + 1] = x[stride + i];
        y[3 * i + 2] = x[2 * stride + i];
    }
}

/* Keeps NaN, as the vector instructions do with the bound as their first operand. */
static inline float qm_bound(float value, qm_bounds bounds)
{
    value = bounds.min > value ? bounds.min : value;
    return bounds.max < value ? bounds.max : value;
}

#endif
