/* What the SIMD kernels are written in. The files beside this one are compiled for each instruction
 * set, which defines:
 *
 *   vfloat, vint, LANES       vectors, and how many 32-bit lanes they have
 *   vsum                      a vint for a loop to add to; as any other type, GCC copies it about
 *   FORM(name)                qm_name with the instruction set after it
 *   V(add_ps)                 an operation, by the name that it has on x86
 *   load_*, store_*           touch only the first `count` elements, and load zeros for the rest
 *   load_widened              LANES bytes, as 32-bit lanes
 *   order_packed              puts the result of packing four vectors to bytes in order
 *   round_even, scale_fixed   as in requant.h, for results that fit a byte
 *   multiply_shorts           the 32-bit products of 16-bit lanes, in the order of unpacking
 *   load_table, look_up       table[byte] for each byte
 *   vpiece, pick_bytes        one step of a qm_shuffle
 *
 * Byte kernels work on a quad: the four vectors of lanes that pack into one vector of bytes. */
#ifndef QM_KERNELS_VECTOR_VEC_H
#define QM_KERNELS_VECTOR_VEC_H

#include "kernels/forms.h"

/* For functions whose loops must unroll over constant arguments, to keep sums in registers. */
#define INLINE __attribute__((always_inline)) static inline
#define APART __attribute__((noinline)) static
#define UNROLL _Pragma("GCC unroll 24")

#ifdef QM_NEON_FORMS
#include "kernels/arm/vec_neon.h"
#else
#include "kernels/x86/vec_x86.h"
#endif

#define INSTALL(family) FORM(install_##family)

enum { QUAD = 4, QUAD_LANES = QUAD * LANES };

INLINE vint zero_ints(void)
{
    return V(set1_epi32)(0);
}

/* A panel comes from memory faster than one tile can fetch it, so several tiles share the next. */
enum { FETCHING_TILES = 8 };

INLINE uintptr_t share_of_next_panel(const void *panel, size_t share_bytes, size_t tile)
{
    return (uintptr_t)panel + share_bytes * (FETCHING_TILES + tile % FETCHING_TILES);
}

/* Into the second-level cache. The address need not be valid. */
INLINE void fetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE vfloat size_of(vfloat x)
{
    return (vfloat)((vint)x & V(set1_epi32)(INT32_MAX));
}

INLINE vfloat bound(vfloat value, qm_bounds bounds)
{
    return V(min_ps)(V(set1_ps)(bounds.max), V(max_ps)(V(set1_ps)(bounds.min), value));
}

/* The output's codes, held in registers across a loop. */
typedef struct {
    vint zero_point, min, max;
} vcodes;

INLINE vcodes codes_of(int32_t zero_point, int32_t min, int32_t max)
{
    return (vcodes){V(set1_epi16)((int16_t)zero_point), V(set1_epi8)((char)min),
                    V(set1_epi8)((char)max)};
}

/* Adds the zero point. Every step saturates, so nothing wraps. */
INLINE vint pack_codes(const vint quad[QUAD], vcodes codes)
{
    return V(packus_epi16)(V(adds_epi16)(V(packs_epi32)(quad[0], quad[1]), codes.zero_point),
                           V(adds_epi16)(V(packs_epi32)(quad[2], quad[3]), codes.zero_point));
}

INLINE vint clamp_codes(vint bytes, vcodes codes)
{
    return V(min_epu8)(V(max_epu8)(bytes, codes.min), codes.max);
}

INLINE vint narrow(const vint quad[QUAD], vcodes codes)
{
    return clamp_codes(order_packed(pack_codes(quad, codes)), codes);
}

/* Scales the sums of LANES channels from `channel` on. narrow() does the rest. */
INLINE vint scale_channels(vint sum, const qm_requant *requant, size_t channel)
{
    if (requant->kind == QM_REQUANT_FIXED)
        return scale_fixed(sum, load_ints(requant->multiplier + channel),
                           load_ints(requant->shift + channel),
                           load_ints(requant->second_shift + channel));
    return round_even(V(mul_ps)(V(cvtepi32_ps)(sum), V(loadu_ps)(requant->scale + channel)));
}

/* The usual output stage is a float factor below 1, so that no product is too large to convert. */
INLINE bool is_usual(const qm_requant *requant, size_t channel, size_t vectors)
{
    if (requant->kind != QM_REQUANT_FLOAT)
        return false;
    vfloat most = V(setzero_ps)();
    for (size_t v = 0; v < vectors; v++)
        most = V(max_ps)(most, size_of(V(loadu_ps)(requant->scale + channel + v * LANES)));
    return largest_lane(most) < 1;
}

INLINE vint scale_usually(vint sum, vfloat scale)
{
    return V(cvtps_epi32)(V(mul_ps)(V(cvtepi32_ps)(sum), scale));
}

/* As scale_channels(), with channel 0 for every lane. */
INLINE vint scale_all(vint sum, const qm_requant *requant)
{
    if (requant->kind == QM_REQUANT_FIXED)
        return scale_fixed(sum, V(set1_epi32)(*requant->multiplier), V(set1_epi32)(*requant->shift),
                           V(set1_epi32)(*requant->second_shift));
    return round_even(V(mul_ps)(V(cvtepi32_ps)(sum), V(set1_ps)(*requant->scale)));
}

/* Where sums go: `count` channels from `channel` on, in rows that are `stride` elements apart. */
typedef struct {
    void *out;
    size_t stride, count, channel;
} destination;

/* Requantizes and stores `rows` rows from `row` on. Each row has `vectors` vectors of sums. */
INLINE void store_sums(const vint *sums, size_t row, size_t rows, size_t vectors,
                       const qm_requant *requant, destination to)
{
    const qm_requant r = *requant; /* a copy, which stores to bytes cannot alias */
    const vcodes codes = codes_of(r.zero_point, r.min, r.max);
    for (size_t m = row; m < row + rows; m++, sums += vectors) {
        if (r.kind == QM_REQUANT_NONE) {
            for (size_t v = 0, n = 0; v < vectors && n < to.count; v++, n += LANES)
                store_floats(
                    (float *)to.out + m * to.stride + n, to.count - n,
                    V(mul_ps)(V(cvtepi32_ps)(sums[v]), V(loadu_ps)(r.scale + to.channel + n)));
            continue;
        }
        vint quad[QUAD];
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            quad[v] =
                v < vectors ? scale_channels(sums[v], &r, to.channel + v * LANES) : zero_ints();
        store_bytes((uint8_t *)to.out + m * to.stride, to.count, narrow(quad, codes));
    }
}

INLINE vint less_zero_points(vint sum, const qm_gemm *gemm, size_t row, size_t channel)
{
    if (!gemm->row_sums)
        return sum;
    return V(sub_epi32)(sum, V(mullo_epi32)(V(set1_epi32)(gemm->row_sums[row]),
                                            load_ints(gemm->zero_points + channel)));
}

/* Stores `count` columns from `column` on as floats. The sums of each row are `vectors` apart. */
INLINE void store_scaled(const vint *sums, size_t row, size_t rows, size_t vectors,
                         const qm_gemm *gemm, const float *scales, size_t channel, size_t column,
                         size_t count)
{
    const qm_gemm g = *gemm; /* a copy, which stores cannot alias */
    const vfloat scale = V(loadu_ps)(scales + channel + column);
    const vfloat offset = g.offsets ? load_floats(g.offsets + column, count) : V(setzero_ps)();
    UNROLL
    for (size_t m = 0; m < rows; m++) {
        const vint sum = less_zero_points(sums[m * vectors], &g, row + m, channel + column);
        vfloat y = V(mul_ps)(V(cvtepi32_ps)(sum), scale);
        if (g.row_scales)
            y = V(add_ps)(V(mul_ps)(y, V(set1_ps)(g.row_scales[row + m])), offset);
        store_floats((float *)g.c + (row + m) * g.c_stride + column, count, y);
    }
}

INLINE void store_product(vint *sums, size_t row, size_t rows, size_t vectors, const qm_gemm *gemm,
                          const qm_requant *requant, size_t channel)
{
    if (requant->kind == QM_REQUANT_NONE) {
        for (size_t v = 0, n = 0; v < vectors && n < gemm->columns; v++, n += LANES)
            store_scaled(sums + v, row, rows, vectors, gemm, requant->scale, channel, n,
                         gemm->columns - n);
        return;
    }
    for (size_t i = 0; gemm->row_sums && i < rows * vectors; i++)
        sums[i] = less_zero_points(sums[i], gemm, row + i / vectors, channel + i % vectors * LANES);
    store_sums(sums, row, rows, vectors, requant,
               (destination){gemm->c, gemm->c_stride, gemm->columns, channel});
}

INLINE destination sweep_destination(const qm_sweep *sweep, const qm_requant *requant,
                                     size_t channel)
{
    const size_t size = requant->kind == QM_REQUANT_NONE ? sizeof(float) : 1;
    return (destination){(uint8_t *)sweep->out + channel * size, sweep->channels,
                         sweep->channels - channel, channel};
}

#endif
