/* Each byte kernel has a body for one quad, which is inlined twice: with a constant count for whole
 * quads, and once more for the rest. */
#include "kernels/vector/vec.h"

INLINE vint load_quarter(const uint8_t *x, size_t count, size_t v)
{
    return v * LANES < count ? load_widened(x + v * LANES, count - v * LANES) : zero_ints();
}

INLINE void add_quad(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y, qm_add_params p)
{
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const vfloat partial = V(fmadd_ps)(V(cvtepi32_ps)(load_quarter(b, count, v)),
                                           V(set1_ps)(p.b_ratio), V(set1_ps)(p.offset));
        quad[v] = round_even(
            V(fmadd_ps)(V(cvtepi32_ps)(load_quarter(a, count, v)), V(set1_ps)(p.a_ratio), partial));
    }
    store_bytes(y, count, narrow(quad, codes_of(0, p.min, p.max)));
}

static void add_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                   const qm_add_params *params)
{
    const qm_add_params p = *params;
    size_t i = 0;
    for (; i + QUAD_LANES <= count; i += QUAD_LANES)
        add_quad(QUAD_LANES, a + i, b + i, y + i, p);
    if (i < count)
        add_quad(count - i, a + i, b + i, y + i, p);
}

INLINE vint scale_by(vint value, qm_fixed_ratio ratio)
{
    return scale_fixed(value, V(set1_epi32)(ratio.multiplier), V(set1_epi32)(ratio.shift),
                       V(set1_epi32)(ratio.second_shift));
}

INLINE vint fixed_term(vint codes, const qm_fixed_add *add, size_t term)
{
    const vint steps = V(sub_epi32)(codes, V(set1_epi32)(add->zeros[term]));
    return scale_by(V(mullo_epi32)(steps, V(set1_epi32)(add->widening)), add->terms[term]);
}

static void add_fixed_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                         const qm_fixed_add *params)
{
    const qm_fixed_add add = *params;
    for (size_t i = 0; i < count; i += QUAD_LANES) {
        vint quad[QUAD];
        for (size_t v = 0; v < QUAD; v++)
            quad[v] = scale_by(V(add_epi32)(fixed_term(load_quarter(a + i, count - i, v), &add, 0),
                                            fixed_term(load_quarter(b + i, count - i, v), &add, 1)),
                               add.sum);
        store_bytes(y + i, count - i, narrow(quad, codes_of(add.zero_point, add.min, add.max)));
    }
}

/* Half a vector of bytes less their zero point, in the order of 16-bit lanes that packing undoes.
 */
INLINE vint steps_of(vint bytes, size_t half, vint zero)
{
    return V(sub_epi16)(
        half ? V(unpackhi_epi8)(bytes, zero_ints()) : V(unpacklo_epi8)(bytes, zero_ints()), zero);
}

/* `scale` is that of `requant` if it is usual, and else NULL. */
INLINE void multiply_quad(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                          const vint zeros[2], const qm_requant *requant, const vfloat *scale)
{
    const vint left = load_bytes(a, count), right = load_bytes(b, count);
    const vcodes codes = codes_of(requant->zero_point, requant->min, requant->max);
    vint quad[QUAD];
    UNROLL
    for (size_t half = 0; half < 2; half++)
        multiply_shorts(steps_of(left, half, zeros[0]), steps_of(right, half, zeros[1]),
                        quad + 2 * half);
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        quad[v] = scale ? scale_usually(quad[v], *scale) : scale_all(quad[v], requant);
    store_bytes(y, count, clamp_codes(pack_codes(quad, codes), codes));
}

static void multiply_u8(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                        const int32_t zeros[2], const qm_requant *requant)
{
    const qm_requant r = *requant;
    const vint both[2] = {V(set1_epi16)((int16_t)zeros[0]), V(set1_epi16)((int16_t)zeros[1])};
    size_t i = 0;
    if (r.kind == QM_REQUANT_FLOAT && __builtin_fabsf(*r.scale) < 1) {
        const vfloat scale = V(set1_ps)(*r.scale);
        for (; i + QUAD_LANES <= count; i += QUAD_LANES)
            multiply_quad(QUAD_LANES, a + i, b + i, y + i, both, &r, &scale);
    }
    for (; i < count; i += QUAD_LANES)
        multiply_quad(count - i, a + i, b + i, y + i, both, &r, NULL);
}

INLINE void quantize_quad(size_t count, const float *x, uint8_t *y, float scale, vcodes codes)
{
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        quad[v] = v * LANES < count
                      ? round_even(V(div_ps)(load_floats(x + v * LANES, count - v * LANES),
                                             V(set1_ps)(scale)))
                      : zero_ints();
    store_bytes(y, count, narrow(quad, codes));
}

static void quantize(size_t count, const float *x, uint8_t *y, float scale, int32_t zero_point)
{
    const vcodes codes = codes_of(zero_point, 0, UINT8_MAX);
    size_t i = 0;
    for (; i + QUAD_LANES <= count; i += QUAD_LANES)
        quantize_quad(QUAD_LANES, x + i, y + i, scale, codes);
    if (i < count)
        quantize_quad(count - i, x + i, y + i, scale, codes);
}

static void dequantize(size_t count, const uint8_t *x, float *y, float scale, int32_t zero_point)
{
    for (size_t i = 0; i < count; i += LANES) {
        const vint steps = V(sub_epi32)(load_widened(x + i, count - i), V(set1_epi32)(zero_point));
        store_floats(y + i, count - i, V(mul_ps)(V(cvtepi32_ps)(steps), V(set1_ps)(scale)));
    }
}

static void lookup(size_t count, const uint8_t *x, uint8_t *y, const uint8_t table[256])
{
    vtable loaded;
    load_table(table, &loaded);
    size_t i = 0;
    for (; i + QUAD_LANES <= count; i += QUAD_LANES)
        store_bytes(y + i, QUAD_LANES, look_up(load_ints(x + i), &loaded));
    if (i < count)
        store_bytes(y + i, count - i, look_up(load_bytes(x + i, count - i), &loaded));
}

static void add_f32(size_t count, const float *a, const float *b, float *y, qm_bounds bounds)
{
    for (size_t i = 0; i < count; i += LANES) {
        const vfloat sum = V(add_ps)(load_floats(a + i, count - i), load_floats(b + i, count - i));
        store_floats(y + i, count - i, bound(sum, bounds));
    }
}

static void multiply_f32(size_t count, const float *a, const float *b, float *y, qm_bounds bounds)
{
    for (size_t i = 0; i < count; i += LANES) {
        const vfloat product =
            V(mul_ps)(load_floats(a + i, count - i), load_floats(b + i, count - i));
        store_floats(y + i, count - i, bound(product, bounds));
    }
}

static void range(size_t count, const float *x, qm_bounds *bounds)
{
    vfloat low = V(set1_ps)(bounds->min), high = V(set1_ps)(bounds->max);
    size_t i = 0;
    /* Four chains hide the latency. */
    vfloat lows[QUAD] = {low, low, low, low}, highs[QUAD] = {high, high, high, high};
    for (; i + QUAD_LANES <= count; i += QUAD_LANES) {
        UNROLL
        for (size_t v = 0; v < QUAD; v++) {
            lows[v] = V(min_ps)(V(loadu_ps)(x + i + v * LANES), lows[v]);
            highs[v] = V(max_ps)(V(loadu_ps)(x + i + v * LANES), highs[v]);
        }
    }
    low = V(min_ps)(V(min_ps)(lows[0], lows[1]), V(min_ps)(lows[2], lows[3]));
    high = V(max_ps)(V(max_ps)(highs[0], highs[1]), V(max_ps)(highs[2], highs[3]));
    for (; i + LANES <= count; i += LANES) {
        low = V(min_ps)(V(loadu_ps)(x + i), low);
        high = V(max_ps)(V(loadu_ps)(x + i), high);
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        const bool in_rest = i + lane < count;
        const float least = in_rest && x[i + lane] < low[lane] ? x[i + lane] : low[lane];
        const float most = in_rest && x[i + lane] > high[lane] ? x[i + lane] : high[lane];
        bounds->min = least < bounds->min ? least : bounds->min;
        bounds->max = most > bounds->max ? most : bounds->max;
    }
}

void INSTALL(elementwise)(qm_kernels *table)
{
    table->add_u8 = add_u8;
    table->add_fixed_u8 = add_fixed_u8;
    table->multiply_u8 = multiply_u8;
    table->add_f32 = add_f32;
    table->multiply_f32 = multiply_f32;
    table->lookup = lookup;
    table->quantize = quantize;
    table->dequantize = dequantize;
    table->range = range;
}
