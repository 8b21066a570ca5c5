/* The vocabulary of vector/vec.h, in 256 bits. */
#ifndef QM_KERNELS_X86_VEC_AVX2_H
#define QM_KERNELS_X86_VEC_AVX2_H

typedef __m256 vfloat;
typedef __m256i vint, vsum;
enum { LANES = 8, GEMM_VECTORS = 2, HAS_BYTE_DOTS = 0 };
#define V(operation) _mm256_##operation
#define FORM(name) qm_##name##_avx2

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

/* AVX2 has no byte masks. */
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
    __builtin_memcpy(&value, from, count);
    return value;
}

INLINE void store_half(uint8_t *to, size_t count, __m128i value)
{
    if (count >= sizeof value) {
        _mm_storeu_si128((void *)to, value);
        return;
    }
    if (count & 8) {
        _mm_storel_epi64((void *)to, value);
        value = _mm_unpackhi_epi64(value, value);
    }
    const uint64_t rest = (uint64_t)_mm_cvtsi128_si64(value);
    to += count & 8;
    if (count & 4)
        __builtin_memcpy(to, &(uint32_t){(uint32_t)rest}, 4);
    if (count & 2)
        __builtin_memcpy(to + (count & 4), &(uint16_t){(uint16_t)(rest >> 8 * (count & 4))}, 2);
    if (count & 1)
        to[count & 6] = (uint8_t)(rest >> 8 * (count & 6));
}

INLINE void store_bytes(uint8_t *to, size_t count, vint value)
{
    if (count >= sizeof value) {
        _mm256_storeu_si256((void *)to, value);
        return;
    }
    store_half(to, count, _mm256_castsi256_si128(value));
    if (count > sizeof(__m128i))
        store_half(to + sizeof(__m128i), count - sizeof(__m128i),
                   _mm256_extracti128_si256(value, 1));
}

INLINE void store_rows(vint codes, size_t columns, uint8_t *first, uint8_t *second)
{
    store_half(first, columns, _mm256_castsi256_si128(codes));
    store_half(second, columns, _mm256_extracti128_si256(codes, 1));
}

INLINE vint load_shorts(const uint8_t *from)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from));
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

/* Adds the products of x with two vectors of weights. In assembly, or GCC computes all the products
 * first and spills the sums. Zen runs two multiplications and then two additions best. */
INLINE void dot_twice(vsum sums[2], vint x, vint low, vint high)
{
    vint products;
    __asm__("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
            : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+&x"(x)
            : "x"(low), "x"(high));
}

/* Not vpbroadcastd, for which GCC goes through a second register. */
INLINE vint spread_word(const void *from)
{
#ifdef __clang__ /* whose intrinsic reads a float, and so asks for its alignment */
    return _mm256_broadcastd_epi32(_mm_loadu_si32(from));
#else
    return (vint)_mm256_broadcast_ss(from);
#endif
}

/* Sixteen entries to a row. In each half of the table, a row has its difference from the last. */
typedef struct {
    vint rows[2][8];
} vtable;

INLINE void load_table(const uint8_t *entries, vtable *table)
{
    vint before = _mm256_setzero_si256();
    for (size_t i = 0; i < 16; i++) {
        const vint row = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)entries + i));
        table->rows[i / 8][i % 8] = row ^ before;
        before = i == 7 ? _mm256_setzero_si256() : row;
    }
}

/* A shuffle gives zero for a negative index, so the differences add up as far as a byte's row. */
INLINE vint look_up(vint bytes, const vtable *table)
{
    vint index = bytes & _mm256_set1_epi8(INT8_MAX);
    vint low = _mm256_shuffle_epi8(table->rows[0][0], index),
         high = _mm256_shuffle_epi8(table->rows[1][0], index);
    UNROLL
    for (size_t row = 1; row < 8; row++) {
        index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
        low ^= _mm256_shuffle_epi8(table->rows[0][row], index);
        high ^= _mm256_shuffle_epi8(table->rows[1][row], index);
        __asm__("" : "+x"(index), "+x"(low), "+x"(high)); /* or GCC reorders them, and spills */
    }
    return _mm256_blendv_epi8(low, high, bytes);
}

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
