/* Pooling, and the float depthwise convolution. */
#include "kernels/vector/vec.h"

enum { PIXELS = 4 };

INLINE void convolve_pixels(const qm_sweep *sweep, size_t pixel, size_t pixels, size_t channel,
                            const float *w, qm_bounds bounds)
{
    const float *x = (const float *)sweep->in + pixel * sweep->step + channel;
    const size_t count = sweep->channels - channel;
    vfloat sums[PIXELS];
    UNROLL
    for (size_t p = 0; p < pixels; p++)
        sums[p] = V(loadu_ps)(w);
    for (size_t tap = 0; tap < sweep->taps; tap++) {
        w += LANES;
        UNROLL
        for (size_t p = 0; p < pixels; p++)
            sums[p] = V(fmadd_ps)(load_floats(x + p * sweep->step + sweep->offsets[tap], count),
                                  V(loadu_ps)(w), sums[p]);
    }
    UNROLL
    for (size_t p = 0; p < pixels; p++)
        store_floats((float *)sweep->out + (pixel + p) * sweep->channels + channel, count,
                     bound(sums[p], bounds));
}

static void depthwise_f32(const qm_sweep *sweep, const float *packed, qm_bounds bounds)
{
    for (size_t p = 0, pixels; p < sweep->pixels; p += pixels) {
        pixels = sweep->pixels - p >= PIXELS ? PIXELS : 1;
        for (size_t c = 0; c < sweep->channels; c += LANES) {
            if (pixels == PIXELS)
                convolve_pixels(sweep, p, PIXELS, c, packed + c * (1 + sweep->taps), bounds);
            else
                convolve_pixels(sweep, p, 1, c, packed + c * (1 + sweep->taps), bounds);
        }
    }
}

static void max_pool_u8(const qm_sweep *sweep)
{
    const qm_sweep s = *sweep; /* a copy, which stores to bytes cannot alias */
    for (size_t p = 0; p < s.pixels; p++) {
        for (size_t c = 0; c < s.channels; c += QUAD_LANES) {
            const uint8_t *x = (const uint8_t *)s.in + p * s.step + c;
            vint best = zero_ints();
            for (size_t tap = 0; tap < s.taps; tap++)
                best = V(max_epu8)(load_bytes(x + s.offsets[tap], s.channels - c), best);
            store_bytes((uint8_t *)s.out + p * s.channels + c, s.channels - c, best);
        }
    }
}

INLINE void pool_f32(const qm_sweep *sweep, bool average)
{
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c += LANES) {
            const float *x = (const float *)sweep->in + p * sweep->step + c;
            const size_t count = sweep->channels - c;
            vfloat result = load_floats(x + sweep->offsets[0], count);
            for (size_t tap = 1; tap < sweep->taps; tap++) {
                const vfloat next = load_floats(x + sweep->offsets[tap], count);
                result = average ? V(add_ps)(result, next) : V(max_ps)(next, result);
            }
            if (average)
                result = V(div_ps)(result, V(set1_ps)((float)sweep->taps));
            store_floats((float *)sweep->out + p * sweep->channels + c, count, result);
        }
    }
}

static void max_pool_f32(const qm_sweep *sweep)
{
    pool_f32(sweep, false);
}

static void average_f32(const qm_sweep *sweep)
{
    pool_f32(sweep, true);
}

/* Sums in 16 bits for as many taps as fit. The lanes are in the order that packing undoes. */
INLINE void sum_taps(const uint8_t *x, const size_t *offsets, size_t taps, size_t count,
                     vint quad[QUAD])
{
    enum { MOST_TAPS = UINT16_MAX / UINT8_MAX };
    for (size_t first = 0; first < taps; first += MOST_TAPS) {
        const size_t end = taps - first < MOST_TAPS ? taps : first + MOST_TAPS;
        vint halves[2] = {zero_ints(), zero_ints()};
        for (size_t tap = first; tap < end; tap++) {
            const vint bytes = load_bytes(x + offsets[tap], count);
            halves[0] = V(add_epi16)(halves[0], V(unpacklo_epi8)(bytes, zero_ints()));
            halves[1] = V(add_epi16)(halves[1], V(unpackhi_epi8)(bytes, zero_ints()));
        }
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            quad[v] = V(add_epi32)(quad[v], v % 2 ? V(unpackhi_epi16)(halves[v / 2], zero_ints())
                                                  : V(unpacklo_epi16)(halves[v / 2], zero_ints()));
    }
}

static void average_u8(const qm_sweep *sweep, int32_t bias, const qm_requant *requant)
{
    const vcodes codes = codes_of(requant->zero_point, requant->min, requant->max);
    const vint start = V(set1_epi32)(bias);
    for (size_t p = 0; p < sweep->pixels; p++) {
        for (size_t c = 0; c < sweep->channels; c += QUAD_LANES) {
            const uint8_t *x = (const uint8_t *)sweep->in + p * sweep->step + c;
            const size_t count = sweep->channels - c;
            vint quad[QUAD] = {start, start, start, start};
            if (count >= QUAD_LANES)
                sum_taps(x, sweep->offsets, sweep->taps, QUAD_LANES, quad);
            else
                sum_taps(x, sweep->offsets, sweep->taps, count, quad);
            UNROLL
            for (size_t v = 0; v < QUAD; v++)
                quad[v] = scale_all(quad[v], requant);
            store_bytes((uint8_t *)sweep->out + p * sweep->channels + c, count,
                        clamp_codes(pack_codes(quad, codes), codes));
        }
    }
}

void INSTALL(window)(qm_kernels *table)
{
    table->depthwise_f32 = depthwise_f32;
    table->depthwise_f32_block = (qm_block){LANES, QM_BLOCK_PLAIN};
    table->max_pool_u8 = max_pool_u8;
    table->max_pool_f32 = max_pool_f32;
    table->average_u8 = average_u8;
    table->average_f32 = average_f32;
}
