/* The vocabulary of x86/vec.h, in 256 bits. */
#ifndef QM_KERNELS_X86_VEC_AVX2_H
#define QM_KERNELS_X86_VEC_AVX2_H

typedef __m256 vfloat;
typedef __m256i vint;
enum { LANES = 8, GEMM_VECTORS = 2 };
#define V(operation) _mm256_##operation
#define INSTALL(family) qm_install_##family##_avx2

INLINE vint first_lanes(size_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vint load_ints(const void *from)
{
    return _mm256_loadu_si256(from);
}

INLINE vfloat load_floats(const float *from, size_t count)
{
    return count >= LANES ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}

INLINE void store_floats(float *to, size_t count, vfloat value)
{
    if (count >= LANES)
        _mm256_storeu_ps(to, value);
    else
        _mm256_maskstore_ps(to, first_lanes(count), value);
}

/* AVX2 has no byte masks. Copies up to 32 bytes, with a single move for the usual counts. */
INLINE void copy_part(void *to, const void *from, size_t count)
{
    if (count >= 32)
        __builtin_memcpy(to, from, 32);
    else if (count == 16)
        __builtin_memcpy(to, from, 16);
    else if (count == 8)
        __builtin_memcpy(to, from, 8);
    else
        __builtin_memcpy(to, from, count);
}

INLINE vint load_bytes(const uint8_t *from, size_t count)
{
    if (count >= sizeof(vint))
        return load_ints(from);
    if (count == 16)
        return _mm256_zextsi128_si256(_mm_loadu_si128((const void *)from));
    if (count == 8)
        return _mm256_zextsi128_si256(_mm_loadl_epi64((const void *)from));
    if (count % 4 == 0)
        return _mm256_maskload_epi32((const void *)from, first_lanes(count / 4));
    vint value = _mm256_setzero_si256();
    copy_part(&value, from, count);
    return value;
}

INLINE void store_bytes(uint8_t *to, size_t count, vint value)
{
    copy_part(to, &value, count);
}

INLINE vint load_widened(const uint8_t *from, size_t count)
{
    if (count >= LANES)
        return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes |= (uint64_t)from[i] << 8 * i;
    return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
}

INLINE vint order_packed(vint bytes)
{
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE vint shift_and_saturate(vint wide, vint shift)
{
    /* There is no arithmetic shift of 64 bits: flip negative values before and after. */
    const vint sign = _mm256_cmpgt_epi64(_mm256_setzero_si256(), wide);
    const vint high = _mm256_set1_epi64x(INT32_MAX), low = _mm256_set1_epi64x(-INT32_MAX);
    vint value = _mm256_xor_si256(_mm256_srlv_epi64(_mm256_xor_si256(wide, sign), shift), sign);
    value = _mm256_blendv_epi8(value, high, _mm256_cmpgt_epi64(value, high));
    return _mm256_blendv_epi8(value, low, _mm256_cmpgt_epi64(low, value));
}

INLINE vint take_odd_lanes(vint even, vint odd)
{
    return _mm256_blend_epi32(even, odd, 0xaa);
}

/* Sixteen entries at a time. The saturating add sets the top bit of every index outside them, and
 * for those the shuffle gives zero. */
INLINE vint look_up(vint bytes, const uint8_t *table)
{
    vint found = _mm256_setzero_si256();
    UNROLL
    for (size_t first = 0; first < 256; first += 16) {
        const vint entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + first)));
        found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(bytes, _mm256_set1_epi8(0x70)));
        bytes = _mm256_sub_epi8(bytes, _mm256_set1_epi8(16));
    }
    return found;
}

#endif
