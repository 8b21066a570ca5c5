/* What the Arm forms need to be told, and when they apply. This file is for any processor. */
#ifndef QM_KERNELS_ARM_SHORTCUT_H
#define QM_KERNELS_ARM_SHORTCUT_H

#include <stdbool.h>

#include "kernels/requant.h"

/* 1 for the DSP extension of Cortex-M4, M7, M33 and their kin. Define it as 0 for plain C. */
#ifndef QM_ARM_DSP
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_SIMD32) &&                   \
    defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define QM_ARM_DSP 1
#else
#define QM_ARM_DSP 0
#endif
#endif

/* What holds for all channels of a layer, so that a few instructions can requantize a sum. */
typedef enum {
    QM_NO_SHORTCUT,
    QM_TWO_SHIFTS, /* multipliers from 2^30 up, a shift of 31, and a second shift from 1 up */
    QM_LONG_SHIFT, /* a shift from 33 up, and no second one */
    QM_ONE_FACTOR  /* of the kind QM_REQUANT_FLOAT */
} qm_shortcut;

static inline qm_shortcut qm_shortcut_for(const qm_requant *requant, size_t channels)
{
    if (requant->kind != QM_REQUANT_FIXED)
        return requant->kind == QM_REQUANT_FLOAT ? QM_ONE_FACTOR : QM_NO_SHORTCUT;
    bool two_shifts = true, long_shift = true;
    for (size_t c = 0; c < channels; c++) {
        two_shifts &= requant->multiplier[c] >= 1 << 30 && requant->shift[c] == 31 &&
                      requant->second_shift[c] >= 1;
        long_shift &= requant->shift[c] >= 33 && requant->second_shift[c] == 0;
    }
    return two_shifts ? QM_TWO_SHIFTS : long_shift ? QM_LONG_SHIFT : QM_NO_SHORTCUT;
}

#endif
