/* Depthwise convolution with the DSP extension, four channels at a time. */
#ifndef QM_KERNELS_ARM_DEPTHWISE_DSP_H
#define QM_KERNELS_ARM_DEPTHWISE_DSP_H

#include "kernels/arm/finish_dsp.h"

/* One tap of four channels: the even ones, and then the odd ones. */
#define QM_QUAD_TAP                                                                                \
    "ldr %[codes], [%[offsets]], #4\n"                                                             \
    "ldr %[codes], [%[x], %[codes]]\n"                                                             \
    "ldr %[weights], [%[w]], #4\n"                                                                 \
    "uxtb16 %[p], %[codes]\n"                                                                      \
    "sxtb16 %[q], %[weights]\n"                                                                    \
    "smlabb %[s0], %[p], %[q], %[s0]\n"                                                            \
    "smlatt %[s2], %[p], %[q], %[s2]\n"                                                            \
    "uxtb16 %[p], %[codes], ror #8\n"                                                              \
    "sxtb16 %[q], %[weights], ror #8\n"                                                            \
    "smlabb %[s1], %[p], %[q], %[s1]\n"                                                            \
    "smlatt %[s3], %[p], %[q], %[s3]\n"

/* Sums one block, and returns the next. An odd number of taps starts in the middle of the loop. */
static inline const int32_t *qm_sum_quad(const uint8_t *x, const size_t *offsets, size_t taps,
                                         const int32_t *w, uint32_t *sums)
{
    uint32_t s0, s1, s2, s3, codes, weights, p, q;
    /* clang-format off */
    __asm__ volatile(
        "ldrd %[s0], %[s1], [%[w]], #8\n"
        "ldrd %[s2], %[s3], [%[w]], #8\n"
        "tst %[taps], #1\n"
        "bne 2f\n"
        "1: " QM_QUAD_TAP
        "2: " QM_QUAD_TAP
        "subs %[taps], #2\n"
        "bgt 1b"
        : [s0] "=&r"(s0), [s1] "=&r"(s1), [s2] "=&r"(s2), [s3] "=&r"(s3), [codes] "=&r"(codes),
          [weights] "=&r"(weights), [p] "=&r"(p), [q] "=&r"(q), [w] "+&r"(w),
          [offsets] "+&r"(offsets), [taps] "+&r"(taps)
        : [x] "r"(x)
        : "cc", "memory");
    /* clang-format on */
    sums[0] = s0;
    sums[1] = s1;
    sums[2] = s2;
    sums[3] = s3;
    return w;
}

/* Gives what qm_depthwise_u8_scalar() does. The channels are a multiple of 4. */
static inline void qm_depthwise_u8_dsp(const qm_sweep *sweep, const int32_t *packed,
                                       const qm_requant *requant, qm_shortcut shortcut)
{
    const size_t channels = sweep->channels;
    uint32_t sums[QM_BATCH];
    for (size_t p = 0; p < sweep->pixels; p++) {
        const uint8_t *x = (const uint8_t *)sweep->in + p * sweep->step;
        const int32_t *w = packed;
        for (size_t first = 0; first < channels; first += QM_BATCH) {
            const size_t count = channels - first < QM_BATCH ? channels - first : QM_BATCH;
            const size_t at = p * channels + first;
            for (uint32_t *quad = sums; quad < sums + count; quad += QM_QUAD, x += QM_QUAD)
                w = qm_sum_quad(x, sweep->offsets, sweep->taps, w, quad);
            uint8_t *y = (uint8_t *)sweep->out + at;
            for (size_t i = qm_finish_dsp(sums, count, requant, shortcut, first, y); i < count; i++)
                qm_finish_sum(sums[i], requant, first + i, sweep->out, at + i);
        }
    }
}

#endif
