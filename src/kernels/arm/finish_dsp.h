/* From sums to codes with the DSP extension. The loops are assembly, here and in the other Arm
 * forms, so that their cost depends on neither the compiler nor its options. */
#ifndef QM_KERNELS_ARM_FINISH_DSP_H
#define QM_KERNELS_ARM_FINISH_DSP_H

#include "kernels/arm/shortcut.h"
#include "kernels/scalar/products.h"

/* The sums that are kept on the stack, and then finished together. */
enum { QM_BATCH = 32 };

/* Twice the multiplier is negative as a word, so smmlar adds the sum back. Taking 1 off a negative
 * result sends its ties away from zero; the bit that is shifted out last does the rounding. */
#define QM_TWO_SHIFTS_STEP(SUM, FACTOR)                                                            \
    "lsl %[" FACTOR "], %[" FACTOR "], #1\n"                                                       \
    "smmlar %[" SUM "], %[" SUM "], %[" FACTOR "], %[" SUM "]\n"                                   \
    "add %[" SUM "], %[" SUM "], %[" SUM "], asr #31\n"

#define QM_SHIFT_AND_STORE(SUM, SHIFT)                                                             \
    "asrs %[" SUM "], %[" SUM "], %[" SHIFT "]\n"                                                  \
    "adc %[" SUM "], %[" SUM "], %[zero]\n"                                                        \
    "usat %[" SUM "], #8, %[" SUM "]\n"                                                            \
    "strb %[" SUM "], [%[y]], #1\n"

/* These three take an even count above 0, and saturate to 0..255. */
static inline void qm_finish_two_shifts(const uint32_t *sums, size_t count,
                                        const qm_requant *requant, size_t channel, uint8_t *y)
{
    const int32_t *factors = requant->multiplier + channel;
    const int32_t *shifts = requant->second_shift + channel;
    uint32_t a, b, p, q;
    /* clang-format off */
    __asm__ volatile(
        "1: ldrd %[a], %[b], [%[sums]], #8\n"
        "ldrd %[p], %[q], [%[factors]], #8\n"
        QM_TWO_SHIFTS_STEP("a", "p")
        QM_TWO_SHIFTS_STEP("b", "q")
        "ldrd %[p], %[q], [%[shifts]], #8\n"
        QM_SHIFT_AND_STORE("a", "p")
        QM_SHIFT_AND_STORE("b", "q")
        "subs %[count], #2\n"
        "bne 1b"
        : [a] "=&r"(a), [b] "=&r"(b), [p] "=&r"(p), [q] "=&r"(q), [sums] "+&r"(sums),
          [factors] "+&r"(factors), [shifts] "+&r"(shifts), [y] "+&r"(y), [count] "+&r"(count)
        : [zero] "r"(requant->zero_point)
        : "cc", "memory");
    /* clang-format on */
}

/* The high word of the product is a shift by 32 already. */
#define QM_LONG_SHIFT_STEP(SUM, SHIFT)                                                             \
    "sub %[" SHIFT "], %[" SHIFT "], #32\n" QM_SHIFT_AND_STORE(SUM, SHIFT)

static inline void qm_finish_long_shift(const uint32_t *sums, size_t count,
                                        const qm_requant *requant, size_t channel, uint8_t *y)
{
    const int32_t *factors = requant->multiplier + channel, *shifts = requant->shift + channel;
    uint32_t a, b, p, q;
    /* clang-format off */
    __asm__ volatile(
        "1: ldrd %[a], %[b], [%[sums]], #8\n"
        "ldrd %[p], %[q], [%[factors]], #8\n"
        "smmul %[a], %[a], %[p]\n"
        "smmul %[b], %[b], %[q]\n"
        "ldrd %[p], %[q], [%[shifts]], #8\n"
        QM_LONG_SHIFT_STEP("a", "p")
        QM_LONG_SHIFT_STEP("b", "q")
        "subs %[count], #2\n"
        "bne 1b"
        : [a] "=&r"(a), [b] "=&r"(b), [p] "=&r"(p), [q] "=&r"(q), [sums] "+&r"(sums),
          [factors] "+&r"(factors), [shifts] "+&r"(shifts), [y] "+&r"(y), [count] "+&r"(count)
        : [zero] "r"(requant->zero_point)
        : "cc", "memory");
    /* clang-format on */
}

#ifndef QM_INTEGER_ONLY
#ifdef __ARM_FP
#define QM_ONE_FACTOR_STEP(SUM, FACTOR)                                                            \
    "vcvt.f32.s32 " SUM ", " SUM "\n"                                                              \
    "vmul.f32 " SUM ", " SUM ", " FACTOR "\n"                                                      \
    "vcvtr.s32.f32 " SUM ", " SUM "\n"                                                             \
    "vmov %[code], " SUM "\n"                                                                      \
    "qadd %[code], %[code], %[zero]\n"                                                             \
    "usat %[code], #8, %[code]\n"                                                                  \
    "strb %[code], [%[y]], #1\n"
static inline void qm_finish_one_factor(const uint32_t *sums, size_t count,
                                        const qm_requant *requant, size_t channel, uint8_t *y)
{
    const float *factors = requant->scale + channel;
    uint32_t code;
    /* clang-format off */
    __asm__ volatile(
        "1: vldmia %[sums]!, {s0, s1}\n"
        "vldmia %[factors]!, {s2, s3}\n"
        QM_ONE_FACTOR_STEP("s0", "s2")
        QM_ONE_FACTOR_STEP("s1", "s3")
        "subs %[count], #2\n"
        "bne 1b"
        : [code] "=&r"(code), [sums] "+&r"(sums), [factors] "+&r"(factors), [y] "+&r"(y),
          [count] "+&r"(count)
        : [zero] "r"(requant->zero_point)
        : "s0", "s1", "s2", "s3", "cc", "memory");
    /* clang-format on */
}
#endif
#endif

/* Raises each code to `min` and lowers it to `max`, by saturating. The count is as above. */
static inline void qm_narrow_codes(uint8_t *y, size_t count, int32_t min, int32_t max)
{
    const uint32_t both = 0x0101, below = both * (uint32_t)min;
    const uint32_t spare = both * (uint32_t)(UINT8_MAX - (max - min));
    const uint32_t above = both * (uint32_t)(UINT8_MAX - max);
    uint32_t codes;
    __asm__ volatile("1: ldrh %[codes], [%[y]]\n"
                     "uqsub8 %[codes], %[codes], %[below]\n"
                     "uqadd8 %[codes], %[codes], %[spare]\n"
                     "sub %[codes], %[codes], %[above]\n"
                     "strh %[codes], [%[y]], #2\n"
                     "subs %[count], #2\n"
                     "bne 1b"
                     : [codes] "=&r"(codes), [y] "+&r"(y), [count] "+&r"(count)
                     : [below] "r"(below), [spare] "r"(spare), [above] "r"(above)
                     : "cc", "memory");
}

/* Requantizes the first sums by the shortcut, and returns how many. The rest are the caller's. */
static inline size_t qm_finish_dsp(const uint32_t *sums, size_t count, const qm_requant *requant,
                                   qm_shortcut shortcut, size_t channel, uint8_t *y)
{
    count -= count % 2;
    if (count == 0)
        return 0;
    if (shortcut == QM_TWO_SHIFTS)
        qm_finish_two_shifts(sums, count, requant, channel, y);
    else if (shortcut == QM_LONG_SHIFT)
        qm_finish_long_shift(sums, count, requant, channel, y);
#ifndef QM_INTEGER_ONLY
#ifdef __ARM_FP
    else if (shortcut == QM_ONE_FACTOR)
        qm_finish_one_factor(sums, count, requant, channel, y);
#endif
#endif
    else
        return 0;
    if (requant->min > 0 || requant->max < (int32_t)UINT8_MAX)
        qm_narrow_codes(y, count, requant->min, requant->max);
    return count;
}

#endif
