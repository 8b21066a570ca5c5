/* Whole vectors of reals and of weights, to and from memory of any type. A caller passes a constant
 * type where it wants no branch. Every processor with AVX2 has the float16 conversions. */
#ifndef QM_KERNELS_X86_TYPED_AVX2_H
#define QM_KERNELS_X86_TYPED_AVX2_H

#include "kernels/typed_forms.h"
#include "kernels/vector/vec.h"

INLINE vfloat narrow_doubles(__m256d low, __m256d high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

INLINE __m128i load_halves(const void *data, size_t at)
{
    return _mm_loadu_si128((const void *)((const uint16_t *)data + at));
}

INLINE vfloat load_reals(qm_reals x, size_t at)
{
    if (x.type == QM_REAL_F32)
        return _mm256_loadu_ps((const float *)x.data + at);
    if (x.type == QM_REAL_F16)
        return _mm256_cvtph_ps(load_halves(x.data, at));
    if (x.type == QM_REAL_BF16)
        return (vfloat)_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_halves(x.data, at)), 16);
    const double *wide = (const double *)x.data + at;
    return narrow_doubles(_mm256_loadu_pd(wide), _mm256_loadu_pd(wide + LANES / 2));
}

/* One element, in every lane. */
INLINE vfloat spread_real(qm_reals x, size_t at)
{
    if (x.type == QM_REAL_F32)
        return _mm256_set1_ps(((const float *)x.data)[at]);
    const __m128i halves = _mm_set1_epi16(((const int16_t *)x.data)[at]);
    if (x.type == QM_REAL_F16)
        return _mm256_cvtph_ps(halves);
    return (vfloat)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
}

/* As qm_narrow_bf16(), for the results of arithmetic, whose NaNs are quiet already. */
INLINE __m128i narrow_bf16(vfloat value)
{
    const vint bits = (vint)value, odd = _mm256_srli_epi32(bits, 16) & _mm256_set1_epi32(1);
    const vint is_number = (vint)_mm256_cmp_ps(value, value, _CMP_ORD_Q);
    const vint nudge = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)) & is_number;
    const vint high = _mm256_srli_epi32(_mm256_add_epi32(bits, nudge), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(high), _mm256_extracti128_si256(high, 1));
}

/* A streaming store passes the caches by, and so saves reading the line that it replaces. It needs
 * an address that is a multiple of STREAM_ALIGNMENT, as malloc() gives, and _mm_sfence() after. */
typedef enum { CACHED, STREAMED } store_kind;
enum { STREAM_ALIGNMENT = sizeof(__m128i) };

INLINE void store_half_vector(void *to, __m128i value, store_kind kind)
{
    if (kind == STREAMED)
        _mm_stream_si128(to, value);
    else
        _mm_storeu_si128(to, value);
}

INLINE void store_vector(void *to, vint value, store_kind kind)
{
    if (kind == STREAMED) {
        _mm_stream_si128(to, _mm256_castsi256_si128(value));
        _mm_stream_si128((__m128i *)to + 1, _mm256_extracti128_si256(value, 1));
    } else {
        _mm256_storeu_si256(to, value);
    }
}

INLINE void store_reals(void *data, qm_real_type type, size_t at, vfloat value, store_kind kind)
{
    if (type == QM_REAL_F32) {
        store_vector((float *)data + at, (vint)value, kind);
    } else if (type == QM_REAL_F64) {
        double *wide = (double *)data + at;
        store_vector(wide, (vint)_mm256_cvtps_pd(_mm256_castps256_ps128(value)), kind);
        store_vector(wide + LANES / 2, (vint)_mm256_cvtps_pd(_mm256_extractf128_ps(value, 1)),
                     kind);
    } else {
        const __m128i halves = type == QM_REAL_F16
                                   ? _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
                                   : narrow_bf16(value);
        store_half_vector((uint16_t *)data + at, halves, kind);
    }
}

INLINE vint load_signed_bytes(const void *from)
{
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

/* Each lane takes the field of `word` that starts at its shift. */
INLINE vint take_fields(vint word, vint shifts, int bits)
{
    const vint fields = _mm256_srlv_epi32(word, shifts) & _mm256_set1_epi32((1 << bits) - 1);
    return _mm256_sub_epi32(fields, _mm256_set1_epi32(1 << (bits - 1)));
}

INLINE bool starts_byte(qm_fields fields, size_t column)
{
    return column * qm_field_bits(fields) % 8 == 0;
}

/* As qm_field_value(), from a column that starts a byte. */
INLINE vfloat load_fields(qm_fields fields, const uint8_t *row, size_t column)
{
    if (fields == QM_FIELDS_U8)
        return _mm256_cvtepi32_ps(load_widened(row + column, LANES));
    if (fields == QM_FIELDS_S8)
        return _mm256_cvtepi32_ps(load_signed_bytes(row + column));
    if (fields == QM_FIELDS_2_LOW_FIRST)
        return _mm256_cvtepi32_ps(
            take_fields(_mm256_broadcastw_epi16(_mm_loadu_si16(row + column / 4)),
                        _mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14), 2));
    const vint shifts = fields == QM_FIELDS_4_LOW_FIRST
                            ? _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28)
                            : _mm256_setr_epi32(4, 0, 12, 8, 20, 16, 28, 24);
    return _mm256_cvtepi32_ps(
        take_fields(_mm256_broadcastd_epi32(_mm_loadu_si32(row + column / 2)), shifts, 4));
}

INLINE vfloat spread_zero_point(const qm_weight_rows *w, size_t at)
{
    return w->zero_points.data ? spread_real(w->zero_points, at) : _mm256_setzero_ps();
}

#endif
