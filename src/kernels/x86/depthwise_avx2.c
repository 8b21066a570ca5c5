/* Depthwise convolution, two taps at a time. Each weight is split as 16 * high + low, with both
 * parts within 8 either way. Then the products of sixteen taps sum in 16 bits, for each part, and
 * are joined once. */
#include "kernels/x86/products_avx2.h"

enum { HALF = QUAD_LANES / 2, MOST_TAPS = 16, PARTS = 2 };

/* A block of up to HALF channels has its weights twice, and takes a pixel in each half. */
typedef struct {
    const uint8_t *first, *second;
    bool halves;
} pixels;

INLINE vint load_tap(pixels x, size_t offset)
{
    return x.halves ? _mm256_loadu2_m128i((const void *)(x.second + offset),
                                          (const void *)(x.first + offset))
                    : load_ints(x.first + offset);
}

INLINE void add_pair(vint parts[QUAD], bool starts, vint first, vint second, const vint *w)
{
    const vint pairs[] = {_mm256_unpacklo_epi8(first, second), _mm256_unpackhi_epi8(first, second)};
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const vint products = _mm256_maddubs_epi16(pairs[v / PARTS], load_ints(w + v));
        parts[v] = starts ? products : _mm256_add_epi16(parts[v], products);
    }
    /* Or GCC computes all the products first, and spills them. */
    __asm__("" : "+x"(parts[0]), "+x"(parts[1]), "+x"(parts[2]), "+x"(parts[3]));
}

/* Each half of sums[v] has the channels of that half from 4 * v on. */
INLINE void add_taps(vint sums[QUAD], pixels x, const size_t *offsets, size_t taps, const vint *w)
{
    vint parts[QUAD] = {0};
    UNROLL
    for (size_t tap = 0; tap < taps; tap += 2, w += QUAD) {
        const vint first = load_tap(x, offsets[tap]);
        add_pair(parts, tap == 0, first, tap + 1 < taps ? load_tap(x, offsets[tap + 1]) : first, w);
    }
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const vint low = parts[v / 2 * PARTS], high = parts[v / 2 * PARTS + 1];
        const vint both =
            v % 2 ? _mm256_unpackhi_epi16(low, high) : _mm256_unpacklo_epi16(low, high);
        sums[v] = _mm256_add_epi32(sums[v], _mm256_madd_epi16(both, _mm256_set1_epi32(0x100001)));
    }
}

INLINE void sum_pixel(vint sums[QUAD], pixels x, const size_t *offsets, size_t taps, const vint *w)
{
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        sums[v] = load_ints(w + v);
    size_t tap = 0;
    for (; tap + MOST_TAPS < taps; tap += MOST_TAPS)
        add_taps(sums, x, offsets + tap, MOST_TAPS, w + (1 + tap / 2) * QUAD);
    add_taps(sums, x, offsets + tap, taps - tap, w + (1 + tap / 2) * QUAD);
}

/* Packing within halves undoes the unpacking, so the codes come out in order. */
INLINE void convolve_usually(const qm_sweep *sweep, size_t taps, size_t channel, bool halves,
                             const vint *w, const qm_requant *requant)
{
    const qm_sweep s = *sweep; /* a copy, which stores to bytes cannot alias */
    const vcodes codes = codes_of(requant->zero_point, requant->min, requant->max);
    const size_t count = s.channels - channel;
    vfloat scales[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const float *scale = requant->scale + channel + 4 * v;
        scales[v] = _mm256_loadu2_m128(halves ? scale : scale + HALF, scale);
    }
    const uint8_t *x = (const uint8_t *)s.in + channel;
    uint8_t *y = (uint8_t *)s.out + channel;
    for (size_t p = 0; p < s.pixels; p += 1 + halves) {
        const size_t next = p + 1 < s.pixels ? p + 1 : p;
        vint sums[QUAD];
        sum_pixel(sums, (pixels){x + p * s.step, x + next * s.step, halves}, s.offsets, taps, w);
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            sums[v] = scale_usually(sums[v], scales[v]);
        const vint bytes = clamp_codes(pack_codes(sums, codes), codes);
        if (halves)
            store_rows(bytes, count, y + p * s.channels, y + next * s.channels);
        else
            store_bytes(y + p * s.channels, count, bytes);
    }
}

INLINE void convolve_block(const qm_sweep *sweep, size_t taps, size_t channel, const vint *w,
                           const qm_requant *requant)
{
    if (sweep->channels - channel <= HALF)
        convolve_usually(sweep, taps, channel, true, w, requant);
    else
        convolve_usually(sweep, taps, channel, false, w, requant);
}

static void convolve_otherwise(const qm_sweep *sweep, size_t channel, const vint *w,
                               const qm_requant *requant)
{
    for (size_t p = 0; p < sweep->pixels; p++) {
        const pixels x = {.first = (const uint8_t *)sweep->in + p * sweep->step + channel};
        vint sums[QUAD];
        sum_pixel(sums, x, sweep->offsets, sweep->taps, w);
        const vint ordered[QUAD] = {_mm256_permute2x128_si256(sums[0], sums[1], 0x20),
                                    _mm256_permute2x128_si256(sums[2], sums[3], 0x20),
                                    _mm256_permute2x128_si256(sums[0], sums[1], 0x31),
                                    _mm256_permute2x128_si256(sums[2], sums[3], 0x31)};
        store_sums(ordered, p, 1, QUAD, requant, sweep_destination(sweep, requant, channel));
    }
}

static void depthwise_u8(const qm_sweep *sweep, const int32_t *packed, const qm_requant *requant)
{
    enum { SMALL = 3 * 3, LARGE = 5 * 5 };
    for (size_t c = 0; c < sweep->channels; c += QUAD_LANES) {
        const vint *w = (const void *)(packed + c * (1 + sweep->taps));
        if (!is_usual(requant, c, QUAD))
            convolve_otherwise(sweep, c, w, requant);
        else if (sweep->taps == SMALL)
            convolve_block(sweep, SMALL, c, w, requant);
        else if (sweep->taps == LARGE)
            convolve_block(sweep, LARGE, c, w, requant);
        else
            convolve_block(sweep, sweep->taps, c, w, requant);
    }
}

void qm_install_depthwise_avx2(qm_kernels *table)
{
    table->depthwise_u8 = depthwise_u8;
    table->depthwise_u8_block = (qm_block){QUAD_LANES, QM_BLOCK_NIBBLES};
}
