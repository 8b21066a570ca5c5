/* Depthwise convolution, two taps at a time: a lane holds one channel's byte from each, and
 * vpmaddwd sums their products. Masks and shifts take the bytes apart, as shuffles are scarce. */
#include "kernels/x86/products_avx2.h"

/* From the order of QM_BLOCK_TAP_PAIRS to that of the channels. */
INLINE void put_in_order(const vint sums[QUAD], vint *out)
{
    UNROLL
    for (size_t v = 0; v < 2; v++) {
        const vint first = _mm256_unpacklo_epi32(sums[2 * v], sums[2 * v + 1]);
        const vint second = _mm256_unpackhi_epi32(sums[2 * v], sums[2 * v + 1]);
        out[v] = _mm256_permute2x128_si256(first, second, 0x20);
        out[v + 2] = _mm256_permute2x128_si256(first, second, 0x31);
    }
}

INLINE void add_taps(vint sums[QUAD], vint first, vint second, const int32_t *w)
{
    const vint halves[] = {_mm256_unpacklo_epi16(first, second),
                           _mm256_unpackhi_epi16(first, second)};
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const vint x = v % 2 ? _mm256_srli_epi16(halves[v / 2], 8)
                             : _mm256_and_si256(halves[v / 2], _mm256_set1_epi16(UINT8_MAX));
        sums[v] = dot(sums[v], x, load_ints(w + v * LANES));
    }
}

INLINE void convolve_block(const qm_sweep *sweep, size_t taps, size_t channel, size_t count,
                           const int32_t *packed, const qm_requant *requant)
{
    const qm_sweep s = *sweep; /* copies, which stores to bytes cannot alias */
    const qm_requant r = *requant;
    destination to = sweep_destination(sweep, requant, channel);
    to.count = count;
    for (size_t p = 0; p < s.pixels; p++) {
        const uint8_t *x = (const uint8_t *)s.in + p * s.step + channel;
        const int32_t *w = packed;
        vint sums[QUAD], ordered[QUAD];
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            sums[v] = load_ints(w + v * LANES);
        for (size_t tap = 0; tap + 1 < taps; tap += 2)
            add_taps(sums, load_bytes(x + s.offsets[tap], count),
                     load_bytes(x + s.offsets[tap + 1], count), w += QUAD_LANES);
        if (taps % 2)
            add_taps(sums, load_bytes(x + s.offsets[taps - 1], count), zero_ints(), w + QUAD_LANES);
        put_in_order(sums, ordered);
        store_sums(ordered, p, 1, QUAD, &r, to);
    }
}

static void depthwise_u8(const qm_sweep *sweep, const int32_t *packed, const qm_requant *requant)
{
    enum { USUAL_TAPS = 3 * 3, HALF = QUAD_LANES / 2 };
    for (size_t c = 0; c < sweep->channels; c += QUAD_LANES) {
        const int32_t *w = packed + c * (1 + sweep->taps);
        const size_t count = sweep->channels - c;
        if (count >= QUAD_LANES && sweep->taps == USUAL_TAPS)
            convolve_block(sweep, USUAL_TAPS, c, QUAD_LANES, w, requant);
        else if (count >= QUAD_LANES)
            convolve_block(sweep, sweep->taps, c, QUAD_LANES, w, requant);
        else if (count == HALF)
            convolve_block(sweep, sweep->taps, c, HALF, w, requant);
        else if (count == LANES)
            convolve_block(sweep, sweep->taps, c, LANES, w, requant);
        else
            convolve_block(sweep, sweep->taps, c, count, w, requant);
    }
}

void qm_install_depthwise_avx2(qm_kernels *table)
{
    table->depthwise_u8 = depthwise_u8;
    table->depthwise_u8_block = (qm_block){QUAD_LANES, QM_BLOCK_TAP_PAIRS};
}
