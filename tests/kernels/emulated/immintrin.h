/* Stands in for the compiler's header when the AVX-512 kernels are compiled for emulation. */
#ifndef QM_TESTS_KERNELS_EMULATED_IMMINTRIN_H
#define QM_TESTS_KERNELS_EMULATED_IMMINTRIN_H

#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <math.h>
#include <simde/x86/avx512.h>
#include <stdbool.h>

#define __AVX512VNNI__
#define __mmask16 simde__mmask16
#define __mmask64 simde__mmask64

/* What SIMDe 0.7 lacks, or does not do to the bit. Lane `i` of the result is `value`. */
typedef uint8_t u8x16 __attribute__((vector_size(16)));
typedef uint8_t u8x32 __attribute__((vector_size(32)));
typedef uint16_t u16x32 __attribute__((vector_size(64)));
typedef uint8_t u8x64 __attribute__((vector_size(64)));
typedef int32_t i32x16 __attribute__((vector_size(64)));
typedef int64_t i64x8 __attribute__((vector_size(64)));
typedef float f32x16 __attribute__((vector_size(64)));

#define LANEWISE(result, name, parameters, lanes, value)                                           \
    static inline result emulated_##name parameters                                                \
    {                                                                                              \
        lanes y;                                                                                   \
        for (size_t i = 0; i < sizeof y / sizeof y[0]; i++)                                        \
            y[i] = (value);                                                                        \
        return (result)y;                                                                          \
    }

LANEWISE(__m128i, load_16_bytes, (uint16_t mask, const uint8_t *x), u8x16, mask >> i & 1 ? x[i] : 0)
LANEWISE(__m512i, load_bytes, (uint64_t mask, const uint8_t *x), u8x64, mask >> i & 1 ? x[i] : 0)
LANEWISE(__m512i, merge_bytes, (__m512i rest, uint64_t mask, const uint8_t *x), u8x64,
         mask >> i & 1 ? x[i] : ((u8x64)rest)[i])
LANEWISE(__m512i, widen_to_16, (__m256i x), u16x32, ((u8x32)x)[i])
LANEWISE(__m512, load_floats, (uint16_t mask, const float *x), f32x16, mask >> i & 1 ? x[i] : 0)
LANEWISE(__m512i, widen, (__m128i x), i32x16, ((u8x16)x)[i])
LANEWISE(__m512i, shift_32, (__m512i x, int count), i32x16, ((i32x16)x)[i] >> count)
LANEWISE(__m512i, shift_64, (__m512i x, __m512i count), i64x8, ((i64x8)x)[i] >> ((i64x8)count)[i])
LANEWISE(__m512, to_floats, (__m512i x), f32x16, (float)((i32x16)x)[i])
LANEWISE(__m512i, to_ints, (__m512 x), i32x16,
         fabsf(x[i]) < 0x1p31F ? (int32_t)rintf(x[i]) : INT32_MIN)
LANEWISE(__m512, fused, (__m512 a, __m512 b, __m512 c), f32x16, fmaf(a[i], b[i], c[i]))
LANEWISE(__m512, fused_less, (__m512 a, __m512 b, __m512 c), f32x16, fmaf(-a[i], b[i], c[i]))

static inline float emulated_fold(__m512 x, bool adds)
{
    for (size_t i = 1; i < sizeof x / sizeof x[0]; i++)
        x[0] = adds ? x[0] + x[i] : x[0] > x[i] ? x[0] : x[i];
    return x[0];
}

static inline void emulated_store_bytes(uint8_t *y, uint64_t mask, const void *x)
{
    for (size_t i = 0; i < sizeof(__m512i); i++)
        if (mask >> i & 1)
            y[i] = ((const uint8_t *)x)[i];
}

static inline void emulated_store_floats(float *y, uint16_t mask, __m512 x)
{
    for (size_t i = 0; i < sizeof x / sizeof *y; i++)
        if (mask >> i & 1)
            y[i] = x[i];
}

#undef _mm256_mask_storeu_epi8
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtps_epi32
#undef _mm512_fmadd_ps
#undef _mm512_fnmadd_ps
#undef _mm512_mask_loadu_epi8
#undef _mm512_mask_storeu_epi8
#undef _mm512_mask_storeu_ps
#undef _mm512_maskz_loadu_epi8
#undef _mm512_maskz_loadu_ps
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_max_ps
#undef _mm512_srai_epi32
#undef _mm512_srav_epi64
#undef _mm_mask_storeu_epi8
#undef _mm_maskz_loadu_epi8
#define _mm256_mask_storeu_epi8(y, mask, x) emulated_store_bytes(y, mask, (__m256i[]){x})
#define _mm512_cvtepi32_ps emulated_to_floats
#define _mm512_cvtepu8_epi16 emulated_widen_to_16
#define _mm512_cvtepu8_epi32 emulated_widen
#define _mm512_cvtps_epi32 emulated_to_ints
#define _mm512_fmadd_ps emulated_fused
#define _mm512_fnmadd_ps emulated_fused_less
#define _mm512_mask_loadu_epi8 emulated_merge_bytes
#define _mm512_mask_storeu_epi8(y, mask, x) emulated_store_bytes(y, mask, (__m512i[]){x})
#define _mm512_mask_storeu_ps emulated_store_floats
#define _mm512_maskz_loadu_epi8 emulated_load_bytes
#define _mm512_maskz_loadu_ps emulated_load_floats
#define _mm512_reduce_add_ps(x) emulated_fold(x, true)
#define _mm512_reduce_max_ps(x) emulated_fold(x, false)
#define _mm512_srai_epi32 emulated_shift_32
#define _mm512_srav_epi64 emulated_shift_64
#define _mm_mask_storeu_epi8(y, mask, x) emulated_store_bytes(y, mask, (__m128i[]){x})
#define _mm_maskz_loadu_epi8 emulated_load_16_bytes

#endif
