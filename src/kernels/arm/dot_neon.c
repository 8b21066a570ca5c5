/* Integer dot products on NEON, whose sdot adds four int8 * int8 products to each lane. So the
 * activations lose 128 as they are loaded, and the sums start with what that takes away. */
#include "kernels/vector/vec.h"

enum { ROWS = 4, STEP = 4, LONG_STEP = LANES * STEP, PIXELS = 4 };

INLINE int8x16_t to_signed(vint codes)
{
    return veorq_s8((int8x16_t)codes, vdupq_n_s8(INT8_MIN));
}

INLINE int8x16_t weights_at(const int32_t *w, size_t step, size_t v)
{
    return (int8x16_t)load_ints(w + (1 + step) * QUAD_LANES + v * LANES);
}

/* For a panel, or a block of depthwise weights. */
INLINE void find_start(const int32_t *w, size_t steps, vint start[QUAD])
{
    vint lost[QUAD] = {0};
    for (size_t step = 0; step < steps; step++) {
        UNROLL
        for (size_t v = 0; v < QUAD; v++)
            lost[v] = vdotq_s32(lost[v], weights_at(w, step, v), vdupq_n_s8(INT8_MIN));
    }
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        start[v] = V(sub_epi32)(load_ints(w + v * LANES), lost[v]);
}

/* The lane must be a literal. */
#define ADD_STEP(lane)                                                                             \
    UNROLL                                                                                         \
    for (size_t i = 0; i < rows * QUAD; i++)                                                       \
    sums[i] = vdotq_laneq_s32(sums[i], weights_at(gemm->panel, k / STEP + (lane), i % QUAD),       \
                              x[i / QUAD], lane)

INLINE void multiply_tile(const qm_gemm *gemm, size_t row, size_t rows, const vint *start,
                          vint *out)
{
    const uint8_t *a = (const uint8_t *)gemm->a + row * gemm->a_stride;
    vint sums[ROWS * QUAD];
    int8x16_t x[ROWS];
    UNROLL
    for (size_t i = 0; i < rows * QUAD; i++)
        sums[i] = start[i % QUAD];
    size_t k = 0;
    for (; k + LONG_STEP <= gemm->depth; k += LONG_STEP) {
        UNROLL
        for (size_t m = 0; m < rows; m++)
            x[m] = to_signed(load_ints(a + m * gemm->a_stride + k));
        ADD_STEP(0);
        ADD_STEP(1);
        ADD_STEP(2);
        ADD_STEP(3);
    }
    for (; k < gemm->depth; k += STEP) {
        UNROLL
        for (size_t m = 0; m < rows; m++)
            x[m] = to_signed(load_bytes(a + m * gemm->a_stride + k, STEP));
        ADD_STEP(0);
    }
    UNROLL
    for (size_t i = 0; i < rows * QUAD; i++)
        out[i] = sums[i];
}

static void gemm_u8(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    vint start[QUAD], sums[ROWS * QUAD];
    find_start(gemm->panel, gemm->depth / STEP, start);
    for (size_t row = 0, rows; row < gemm->rows; row += rows) {
        if (gemm->rows - row >= ROWS)
            multiply_tile(gemm, row, rows = ROWS, start, sums);
        else
            multiply_tile(gemm, row, rows = 1, start, sums);
        store_product(sums, row, rows, QUAD, gemm, requant, channel);
    }
}

/* From channel 4 * lane + v in vector v, to channels in order. */
INLINE void unspread(const vint spread[QUAD], vint *out)
{
    const int32x4x2_t even = vzipq_s32(spread[0], spread[2]), odd = vzipq_s32(spread[1], spread[3]);
    UNROLL
    for (size_t half = 0; half < 2; half++) {
        out[2 * half] = vzip1q_s32(even.val[half], odd.val[half]);
        out[2 * half + 1] = vzip2q_s32(even.val[half], odd.val[half]);
    }
}

/* A lane holds four channels. Each of four weight vectors is zero in all but one of those bytes,
 * so it picks out its own channels, and the input needs no shuffle. */
INLINE void convolve_pixels(const qm_sweep *sweep, const uint8_t *x, size_t pixels,
                            const int32_t *w, const vint *start, vint *out)
{
    vint sums[PIXELS][QUAD];
    UNROLL
    for (size_t i = 0; i < pixels * QUAD; i++)
        sums[i / QUAD][i % QUAD] = start[i % QUAD];
    for (size_t tap = 0; tap < sweep->taps; tap++) {
        UNROLL
        for (size_t p = 0; p < pixels; p++) {
            const int8x16_t bytes = to_signed(load_ints(x + p * sweep->step + sweep->offsets[tap]));
            UNROLL
            for (size_t v = 0; v < QUAD; v++)
                sums[p][v] = vdotq_s32(sums[p][v], weights_at(w, tap, v), bytes);
        }
    }
    UNROLL
    for (size_t p = 0; p < pixels; p++)
        unspread(sums[p], out + p * QUAD);
}

static void depthwise_u8(const qm_sweep *sweep, const int32_t *packed, const qm_requant *requant)
{
    for (size_t c = 0; c < sweep->channels; c += QUAD_LANES) {
        const int32_t *w = packed + c * (1 + sweep->taps);
        vint start[QUAD], sums[PIXELS * QUAD];
        find_start(w, sweep->taps, start);
        for (size_t p = 0, pixels; p < sweep->pixels; p += pixels) {
            const uint8_t *x = (const uint8_t *)sweep->in + p * sweep->step + c;
            if (sweep->pixels - p >= PIXELS)
                convolve_pixels(sweep, x, pixels = PIXELS, w, start, sums);
            else
                convolve_pixels(sweep, x, pixels = 1, w, start, sums);
            store_sums(sums, p, pixels, QUAD, requant, sweep_destination(sweep, requant, c));
        }
    }
}

void qm_install_dot_neon(qm_kernels *table)
{
    table->gemm_u8 =
        (qm_gemm_u8_form){gemm_u8, .tile = {ROWS, QUAD_LANES, QUAD_LANES, STEP, false}};
    table->depthwise_u8 = depthwise_u8;
    table->depthwise_u8_block = (qm_block){QUAD_LANES, QM_BLOCK_SPREAD};
}
