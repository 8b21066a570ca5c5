/* Whole vectors of codes of any type, to and from memory. */
#ifndef QM_KERNELS_X86_CODES_AVX2_H
#define QM_KERNELS_X86_CODES_AVX2_H

#include "kernels/x86/typed_avx2.h"

/* The difference may need 33 bits. Those of the halves are exact, and their sum rounds once. */
INLINE vfloat subtract_words(vint codes, vint zero_points)
{
    const vint half = _mm256_set1_epi32(0xffff);
    const vint low = _mm256_sub_epi32(codes & half, zero_points & half);
    const vint high =
        _mm256_sub_epi32(_mm256_srai_epi32(codes, 16), _mm256_srai_epi32(zero_points, 16));
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(high), _mm256_set1_ps(0x1p16F),
                           _mm256_cvtepi32_ps(low));
}

/* AVX2 cannot convert 64-bit integers. */
static inline vfloat subtract_longs(const int64_t *codes, vint zero_points)
{
    int32_t zeros[LANES];
    float steps[LANES];
    _mm256_storeu_si256((void *)zeros, zero_points);
    for (size_t lane = 0; lane < LANES; lane++)
        steps[lane] = qm_wide_steps(codes[lane], zeros[lane]);
    return _mm256_loadu_ps(steps);
}

/* float32(code - zero point). */
INLINE vfloat load_steps(const void *q, qm_code_type type, size_t at, vint zero_points)
{
    if (type == QM_CODE_S32)
        return subtract_words(load_ints((const int32_t *)q + at), zero_points);
    if (type == QM_CODE_S64)
        return subtract_longs((const int64_t *)q + at, zero_points);
    const vint codes = type == QM_CODE_U8    ? load_widened((const uint8_t *)q + at, LANES)
                       : type == QM_CODE_S8  ? load_signed_bytes((const int8_t *)q + at)
                       : type == QM_CODE_U16 ? _mm256_cvtepu16_epi32(load_halves(q, at))
                                             : _mm256_cvtepi16_epi32(load_halves(q, at));
    return _mm256_cvtepi32_ps(_mm256_sub_epi32(codes, zero_points));
}

/* Sums with 32-bit zero points are exact only in float64. */
INLINE __m128i wide_codes_for(__m128 steps, __m128i zero_points, const qm_coding *c)
{
    const __m128 whole = _mm_round_ps(steps, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    const __m256d sum = _mm256_cvtps_pd(whole) + _mm256_cvtepi32_pd(zero_points);
    return _mm256_cvtpd_epi32(
        _mm256_min_pd(_mm256_max_pd(sum, _mm256_set1_pd(c->min)), _mm256_set1_pd(c->max)));
}

/* Rounds, adds the zero points and clamps. */
INLINE vint codes_for(vfloat steps, vint zero_points, const qm_coding *c)
{
    steps = _mm256_and_ps(steps, _mm256_cmp_ps(steps, steps, _CMP_ORD_Q));
    if (c->type >= QM_CODE_S32)
        return _mm256_set_m128i(
            wide_codes_for(_mm256_extractf128_ps(steps, 1),
                           _mm256_extracti128_si256(zero_points, 1), c),
            wide_codes_for(_mm256_castps256_ps128(steps), _mm256_castsi256_si128(zero_points), c));
    const vfloat zeros = _mm256_cvtepi32_ps(zero_points);
    const qm_bounds ends = {(float)c->min, (float)c->max};
    steps = _mm256_min_ps(_mm256_max_ps(steps, ends.min - zeros), ends.max - zeros);
    return _mm256_add_epi32(_mm256_cvtps_epi32(steps), zero_points);
}

/* The codes fit their type, so packing saturates none. */
INLINE void store_codes(void *q, qm_code_type type, size_t at, const vint quad[QUAD])
{
    vint *to = (void *)((char *)q + at * qm_code_size(type));
    if (qm_code_size(type) == 1) {
        const vint low = _mm256_packs_epi32(quad[0], quad[1]);
        const vint high = _mm256_packs_epi32(quad[2], quad[3]);
        const vint bytes =
            type == QM_CODE_U8 ? _mm256_packus_epi16(low, high) : _mm256_packs_epi16(low, high);
        _mm256_storeu_si256(to, order_packed(bytes));
        return;
    }
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        if (type == QM_CODE_S32) {
            _mm256_storeu_si256(to++, quad[v]);
        } else if (type == QM_CODE_S64) {
            _mm256_storeu_si256(to++, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(quad[v])));
            _mm256_storeu_si256(to++, _mm256_cvtepi32_epi64(_mm256_extracti128_si256(quad[v], 1)));
        } else if (v % 2 == 1) {
            const vint halves = type == QM_CODE_U16 ? _mm256_packus_epi32(quad[v - 1], quad[v])
                                                    : _mm256_packs_epi32(quad[v - 1], quad[v]);
            _mm256_storeu_si256(to++, _mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0)));
        }
    }
}

#endif
