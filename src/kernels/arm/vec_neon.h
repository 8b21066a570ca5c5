/* The vocabulary of vector/vec.h, in the 128 bits of NEON. */
#ifndef QM_KERNELS_ARM_VEC_NEON_H
#define QM_KERNELS_ARM_VEC_NEON_H

#include <arm_neon.h>

typedef float32x4_t vfloat;
typedef int32x4_t vint, vsum;
enum { LANES = 4, GEMM_VECTORS = 4 };
#define V(operation) neon_##operation
#define FORM(name) qm_##name##_neon

/* The shared operations have x86's names and meanings. */
#define neon_set1_epi8(x) ((vint)vdupq_n_u8((uint8_t)(x)))
#define neon_set1_epi16(x) ((vint)vdupq_n_s16(x))
#define neon_set1_epi32 vdupq_n_s32
#define neon_add_epi16(a, b) ((vint)vaddq_s16((int16x8_t)(a), (int16x8_t)(b)))
#define neon_sub_epi16(a, b) ((vint)vsubq_s16((int16x8_t)(a), (int16x8_t)(b)))
#define neon_adds_epi16(a, b) ((vint)vqaddq_s16((int16x8_t)(a), (int16x8_t)(b)))
#define neon_add_epi32(a, b) ((vint)vaddq_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define neon_sub_epi32(a, b) ((vint)vsubq_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define neon_mullo_epi32(a, b) ((vint)vmulq_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define neon_slli_epi32 vshlq_n_s32
#define neon_min_epu8(a, b) ((vint)vminq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define neon_max_epu8(a, b) ((vint)vmaxq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define neon_unpacklo_epi8(a, b) ((vint)vzip1q_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define neon_unpackhi_epi8(a, b) ((vint)vzip2q_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define neon_unpacklo_epi16(a, b) ((vint)vzip1q_u16((uint16x8_t)(a), (uint16x8_t)(b)))
#define neon_unpackhi_epi16(a, b) ((vint)vzip2q_u16((uint16x8_t)(a), (uint16x8_t)(b)))
#define neon_packs_epi32(a, b) ((vint)vqmovn_high_s32(vqmovn_s32(a), b))
#define neon_packus_epi16(a, b)                                                                    \
    ((vint)vqmovun_high_s16(vqmovun_s16((int16x8_t)(a)), (int16x8_t)(b)))
#define neon_cvtepi32_ps vcvtq_f32_s32
#define neon_cvtps_epi32 vcvtnq_s32_f32
#define neon_set1_ps vdupq_n_f32
#define neon_setzero_ps() vdupq_n_f32(0)
#define neon_loadu_ps vld1q_f32
#define neon_storeu_ps vst1q_f32
#define neon_add_ps vaddq_f32
#define neon_mul_ps vmulq_f32
#define neon_div_ps vdivq_f32
#define neon_sqrt_ps vsqrtq_f32
#define neon_fmadd_ps(a, b, c) vfmaq_f32(c, a, b)
#define neon_fnmadd_ps(a, b, c) vfmsq_f32(c, a, b)

/* Where either is NaN, these give the second. */
INLINE vfloat neon_min_ps(vfloat a, vfloat b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

INLINE vfloat neon_max_ps(vfloat a, vfloat b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE vint first_lanes(size_t count)
{
    return (vint)vcgtq_s32(vdupq_n_s32((int32_t)count), (vint){0, 1, 2, 3});
}

INLINE vint load_ints(const void *from)
{
    return (vint)vld1q_u8(from);
}

INLINE vint load_bytes(const uint8_t *from, size_t count)
{
    if (count >= sizeof(vint))
        return load_ints(from);
    vint value = {0};
    __builtin_memcpy(&value, from, count);
    return value;
}

INLINE void store_bytes(uint8_t *to, size_t count, vint value)
{
    if (count >= sizeof value)
        vst1q_u8(to, (uint8x16_t)value);
    else if (count == sizeof value / 2)
        vst1_u8(to, vget_low_u8((uint8x16_t)value));
    else
        __builtin_memcpy(to, &value, count);
}

INLINE vfloat load_floats(const float *from, size_t count)
{
    return (vfloat)load_bytes((const uint8_t *)from, count * sizeof *from);
}

INLINE void store_floats(float *to, size_t count, vfloat value)
{
    store_bytes((uint8_t *)to, count * sizeof *to, (vint)value);
}

INLINE vint load_widened(const uint8_t *from, size_t count)
{
    uint32_t bytes = 0;
    if (count >= LANES)
        __builtin_memcpy(&bytes, from, LANES);
    else
        __builtin_memcpy(&bytes, from, count);
    return (vint)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

INLINE vint order_packed(vint bytes)
{
    return bytes;
}

INLINE void multiply_shorts(vint a, vint b, vint products[2])
{
    products[0] = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    products[1] = vmull_high_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE vint round_even(vfloat value)
{
    return vcvtnq_s32_f32(vmaxnmq_f32(value, vdupq_n_f32(-0x1p22F)));
}

INLINE vint scale_fixed(vint sum, vint multiplier, vint shift, vint second_shift)
{
    shift = vnegq_s32(shift);
    const int64x2_t low = vrshlq_s64(vmull_s32(vget_low_s32(sum), vget_low_s32(multiplier)),
                                     vmovl_s32(vget_low_s32(shift))),
                    high = vrshlq_s64(vmull_high_s32(sum, multiplier), vmovl_high_s32(shift));
    const vint scaled = vqmovn_high_s64(vqmovn_s64(low), high);
    const vint size = vrshlq_s32(vqabsq_s32(scaled), vnegq_s32(second_shift));
    return vbslq_s32(vcltzq_s32(scaled), vnegq_s32(size), size);
}

typedef struct {
    uint8x16x4_t quarters[4];
} vtable;

INLINE void load_table(const uint8_t *entries, vtable *table)
{
    __builtin_memcpy(table, entries, sizeof *table);
}

INLINE vint look_up(vint bytes, const vtable *table)
{
    uint8x16_t index = (uint8x16_t)bytes, found = vqtbl4q_u8(table->quarters[0], index);
    UNROLL
    for (size_t i = 1; i < 4; i++) {
        index = vsubq_u8(index, vdupq_n_u8(sizeof *table->quarters));
        found = vqtbx4q_u8(found, table->quarters[i], index);
    }
    return (vint)found;
}

typedef uint8x16_t vpiece;

INLINE vpiece pick_bytes(vpiece picked, vpiece bytes, vpiece picks)
{
    return vqtbx1q_u8(picked, bytes, picks);
}

enum { CENTRE = 128 };

INLINE vint centred(vint codes)
{
    return codes ^ neon_set1_epi8(CENTRE);
}

INLINE vsum dot(vsum sum, vint x, vint w)
{
    return vdotq_s32(sum, (int8x16_t)x, (int8x16_t)w);
}

typedef struct {
    size_t first, end;
} vspan;

INLINE vspan span_of(size_t first, size_t end)
{
    return (vspan){first, end};
}

INLINE vint load_span(const uint8_t *line, ptrdiff_t at, vspan span, vint filler)
{
    if (span.end - span.first == sizeof(vint))
        return load_ints(line + at);
    if (span.first < span.end)
        __builtin_memcpy((uint8_t *)&filler + span.first, line + (at + (ptrdiff_t)span.first),
                         span.end - span.first);
    return filler;
}

INLINE void transpose_pieces(const vint *quad)
{
    (void)quad;
}

INLINE float sum_of_lanes(vfloat value)
{
    return vaddvq_f32(value);
}

INLINE float largest_lane(vfloat value)
{
    return vmaxnmvq_f32(value);
}

#endif
