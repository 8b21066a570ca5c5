/* What both widths of x86 share of the vocabulary of vector/vec.h. Each also has
 *
 *   shift_and_saturate        an arithmetic shift of 64-bit lanes, clamped to +-INT32_MAX
 *   take_odd_lanes            the even lanes of one vector with the odd lanes of another
 *   load_shorts               2 * LANES bytes, as 16-bit lanes
 *   store_rows                the first bytes of each half of a vector, to a row each
 *   spread_word, dot_twice    four bytes in every lane, and sums of their 16-bit products */
#ifndef QM_KERNELS_X86_VEC_X86_H
#define QM_KERNELS_X86_VEC_X86_H

#include <immintrin.h>

#ifdef __AVX512VNNI__
#include "kernels/x86/vec_avx512.h"
#else
#include "kernels/x86/vec_avx2.h"
#endif

/* NaN and very low values convert to INT32_MIN. */
INLINE vint round_even(vfloat value)
{
    return V(cvtps_epi32)(V(min_ps)(V(set1_ps)(0x1p22F), value));
}

INLINE void multiply_shorts(vint a, vint b, vint products[2])
{
    const vint low = V(mullo_epi16)(a, b), high = V(mulhi_epi16)(a, b);
    products[0] = V(unpacklo_epi16)(low, high);
    products[1] = V(unpackhi_epi16)(low, high);
}

/* The even lanes' part of qm_scale_fixed(), up to its second shift. */
INLINE vint scale_even_lanes(vint sum, vint multiplier, vint shift)
{
    const vint one = take_odd_lanes(V(set1_epi32)(1), V(set1_epi32)(0));
    const vint count = take_odd_lanes(shift, V(set1_epi32)(0));
    const vint half = V(sllv_epi64)(one, V(sub_epi64)(count, one));
    return shift_and_saturate(V(add_epi64)(V(mul_epi32)(sum, multiplier), half), count);
}

INLINE vint scale_fixed(vint sum, vint multiplier, vint shift, vint second_shift)
{
    const vint even = scale_even_lanes(sum, multiplier, shift);
    const vint odd = scale_even_lanes(V(srli_epi64)(sum, 32), V(srli_epi64)(multiplier, 32),
                                      V(srli_epi64)(shift, 32));
    const vint high = take_odd_lanes(even, V(slli_epi64)(odd, 32));
    const vint half = V(srli_epi32)(V(sllv_epi32)(V(set1_epi32)(1), second_shift), 1);
    const vint size = V(srlv_epi32)(V(add_epi32)(V(abs_epi32)(high), half), second_shift);
    const vint sign = V(srai_epi32)(high, 31);
    return V(sub_epi32)(size ^ sign, sign);
}

typedef __m128i vpiece;

INLINE vpiece pick_bytes(vpiece picked, vpiece bytes, vpiece picks)
{
    return _mm_blendv_epi8(_mm_shuffle_epi8(bytes, picks), picked, picks);
}

#endif
