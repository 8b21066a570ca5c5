/* From the lanes of a vector to one number. */
#ifndef QM_KERNELS_X86_ACROSS_AVX2_H
#define QM_KERNELS_X86_ACROSS_AVX2_H

#include "kernels/x86/vec.h"

INLINE float sum_of_lanes(vfloat value)
{
    const __m128 four = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    const __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

INLINE float largest_lane(vfloat value)
{
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return two[0] > two[1] ? two[0] : two[1];
}

#endif
