/* The vocabulary of vector/vec.h, in 512 bits. */
#ifndef QM_KERNELS_X86_VEC_AVX512_H
#define QM_KERNELS_X86_VEC_AVX512_H

typedef __m512 vfloat;
typedef __m512i vint;
typedef int32_t vsum __attribute__((vector_size(sizeof(vint))));
enum { LANES = 16, GEMM_VECTORS = 4, HAS_BYTE_DOTS = 1 };
#define V(operation) _mm512_##operation
#define FORM(name) qm_##name##_avx512

INLINE uint64_t first_bits(size_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

INLINE vint first_lanes(size_t count)
{
    return _mm512_maskz_set1_epi32((__mmask16)first_bits(count), -1);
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

INLINE void store_rows(vint codes, size_t columns, uint8_t *first, uint8_t *second)
{
    _mm256_mask_storeu_epi8(first, (uint32_t)first_bits(columns), _mm512_castsi512_si256(codes));
    _mm256_mask_storeu_epi8(second, (uint32_t)first_bits(columns),
                            _mm512_extracti64x4_epi64(codes, 1));
}

typedef __mmask64 vspan;

INLINE vspan span_of(size_t first, size_t end)
{
    return first_bits(end) & ~first_bits(first);
}

INLINE vint load_span(const uint8_t *line, ptrdiff_t at, vspan span, vint filler)
{
    return _mm512_mask_loadu_epi8(filler, span, line + at);
}

INLINE vint load_shorts(const uint8_t *from)
{
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from));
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

INLINE void transpose_pieces(vint quad[4])
{
    const vint low[2] = {_mm512_shuffle_i32x4(quad[0], quad[1], 0x44),
                         _mm512_shuffle_i32x4(quad[2], quad[3], 0x44)},
               high[2] = {_mm512_shuffle_i32x4(quad[0], quad[1], 0xee),
                          _mm512_shuffle_i32x4(quad[2], quad[3], 0xee)};
    quad[0] = _mm512_shuffle_i32x4(low[0], low[1], 0x88);
    quad[1] = _mm512_shuffle_i32x4(low[0], low[1], 0xdd);
    quad[2] = _mm512_shuffle_i32x4(high[0], high[1], 0x88);
    quad[3] = _mm512_shuffle_i32x4(high[0], high[1], 0xdd);
}

enum { CENTRE = 0 };

INLINE vint centred(vint codes)
{
    return codes;
}

INLINE vsum dot(vsum sum, vint x, vint w)
{
    return (vsum)_mm512_dpbusd_epi32((vint)sum, x, w);
}

INLINE void dot_twice(vsum sums[2], vint x, vint low, vint high)
{
    sums[0] = (vsum)_mm512_dpwssd_epi32((vint)sums[0], x, low);
    sums[1] = (vsum)_mm512_dpwssd_epi32((vint)sums[1], x, high);
}

INLINE vint spread_word(const void *from)
{
    return _mm512_broadcastd_epi32(_mm_loadu_si32(from));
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

INLINE float sum_of_lanes(vfloat value)
{
    return _mm512_reduce_add_ps(value);
}

INLINE float largest_lane(vfloat value)
{
    return _mm512_reduce_max_ps(value);
}

#endif
