/* The vocabulary of vector/vec.h, in 512 bits. */
#ifndef QM_KERNELS_X86_VEC_AVX512_H
#define QM_KERNELS_X86_VEC_AVX512_H

typedef __m512 vfloat;
typedef __m512i vint;
enum { LANES = 16, GEMM_VECTORS = 4 };
#define V(operation) _mm512_##operation
#define INSTALL(family) qm_install_##family##_avx512

INLINE uint64_t first_bits(size_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

INLINE vint load_ints(const void *from)
{
    return _mm512_loadu_si512(from);
}

INLINE vfloat load_floats(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)first_bits(count), from);
}

INLINE void store_floats(float *to, size_t count, vfloat value)
{
    _mm512_mask_storeu_ps(to, (__mmask16)first_bits(count), value);
}

INLINE vint load_bytes(const uint8_t *from, size_t count)
{
    return _mm512_maskz_loadu_epi8(first_bits(count), from);
}

INLINE void store_bytes(uint8_t *to, size_t count, vint value)
{
    _mm512_mask_storeu_epi8(to, first_bits(count), value);
}

INLINE vint load_widened(const uint8_t *from, size_t count)
{
    return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)first_bits(count), from));
}

INLINE vint order_packed(vint bytes)
{
    const vint order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_permutexvar_epi32(order, bytes);
}

INLINE vint shift_and_saturate(vint wide, vint shift)
{
    const vint shifted = _mm512_srav_epi64(wide, shift);
    return _mm512_max_epi64(_mm512_min_epi64(shifted, _mm512_set1_epi64(INT32_MAX)),
                            _mm512_set1_epi64(-INT32_MAX));
}

INLINE vint take_odd_lanes(vint even, vint odd)
{
    return _mm512_mask_blend_epi32(0xaaaa, even, odd);
}

typedef struct {
    vint quarters[4];
} vtable;

INLINE void load_table(const uint8_t *entries, vtable *table)
{
    for (size_t i = 0; i < 4; i++)
        table->quarters[i] = load_ints(entries + i * sizeof(vint));
}

/* The table as 128 pairs: bits 1 to 7 of an index choose a pair. Only bits 0 to 7 count. */
INLINE vint look_up_pairs(vint index, const vtable *table)
{
    const vint pair = _mm512_srli_epi16(index, 1);
    const vint low = _mm512_permutex2var_epi16(table->quarters[0], pair, table->quarters[1]);
    const vint high = _mm512_permutex2var_epi16(table->quarters[2], pair, table->quarters[3]);
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(0x80)), low,
                                   high);
}

INLINE vint look_up(vint bytes, const vtable *table)
{
    const vint even = look_up_pairs(bytes, table);
    const vint odd = look_up_pairs(_mm512_srli_epi16(bytes, 8), table);
    const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaaU;
    const vint firsts = _mm512_mask_blend_epi8(odd_bytes, even, _mm512_slli_epi16(odd, 8));
    const vint seconds = _mm512_mask_blend_epi8(odd_bytes, _mm512_srli_epi16(even, 8), odd);
    return _mm512_mask_blend_epi8(_mm512_test_epi8_mask(bytes, _mm512_set1_epi8(1)), firsts,
                                  seconds);
}

#endif
