/* Integer dot products on NEON, whose sdot adds four int8 * int8 products to each lane. So the
 * activations lose 128 as they are loaded, and the sums start with what that takes away. */
#include "kernels/vector/strips.h"

enum { ROWS = 4, STEP = 4, LONG_STEP = LANES * STEP };

INLINE int8x16_t weights_at(const int32_t *w, size_t step, size_t v)
{
    return (int8x16_t)load_ints(w + (1 + step) * QUAD_LANES + v * LANES);
}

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
            x[m] = (int8x16_t)centred(load_ints(a + m * gemm->a_stride + k));
        ADD_STEP(0);
        ADD_STEP(1);
        ADD_STEP(2);
        ADD_STEP(3);
    }
    for (; k < gemm->depth; k += STEP) {
        UNROLL
        for (size_t m = 0; m < rows; m++)
            x[m] = (int8x16_t)centred(load_bytes(a + m * gemm->a_stride + k, STEP));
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

void qm_install_dot_neon(qm_kernels *table)
{
    table->gemm_u8 =
        (qm_gemm_u8_form){gemm_u8, .tile = {ROWS, QUAD_LANES, QUAD_LANES, STEP, false}};
    table->strips = &strips;
}
