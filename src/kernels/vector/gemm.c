/* The float matrix product. */
#include "kernels/vector/vec.h"

enum { ROWS = 6 };

INLINE void multiply_tile(const qm_gemm *gemm, size_t row, size_t rows, size_t vectors,
                          qm_bounds bounds)
{
    const size_t stride = gemm->a_stride;
    const float *a = (const float *)gemm->a + row * stride, *end = a + gemm->depth;
    const float *w = gemm->panel;
    vfloat sums[ROWS][QUAD];
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = V(loadu_ps)(w + i % vectors * LANES);
    const size_t share = vectors * sizeof(vfloat) / FETCHING_TILES;
    uintptr_t ahead = share_of_next_panel(w, gemm->depth * share, row / ROWS);
    for (; a < end; a++, ahead += share) {
        fetch(ahead);
        w += vectors * LANES;
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const vfloat x = V(set1_ps)(a[m * stride]);
            UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[m][v] = V(fmadd_ps)(x, V(loadu_ps)(w + v * LANES), sums[m][v]);
        }
    }
    const size_t c_stride = gemm->c_stride, rest = gemm->columns - (vectors - 1) * LANES;
    float *c = (float *)gemm->c + row * c_stride;
    UNROLL
    for (size_t i = 0; i < rows * vectors; i++) {
        const size_t m = i / vectors, v = i % vectors;
        store_floats(c + m * c_stride + v * LANES, v + 1 < vectors ? LANES : rest,
                     bound(sums[m][v], bounds));
    }
}

INLINE void multiply_panel(const qm_gemm *gemm, size_t vectors, qm_bounds bounds)
{
    size_t row = 0;
    for (; row + ROWS <= gemm->rows; row += ROWS)
        multiply_tile(gemm, row, ROWS, vectors, bounds);
    for (; row + 2 <= gemm->rows; row += 2)
        multiply_tile(gemm, row, 2, vectors, bounds);
    if (row < gemm->rows)
        multiply_tile(gemm, row, 1, vectors, bounds);
}

static void gemm_f32(const qm_gemm *gemm, qm_bounds bounds)
{
    if (GEMM_VECTORS > 3 && gemm->columns > 3 * (size_t)LANES)
        multiply_panel(gemm, 4, bounds);
    else if (GEMM_VECTORS > 2 && gemm->columns > 2 * (size_t)LANES)
        multiply_panel(gemm, 3, bounds);
    else if (gemm->columns > LANES)
        multiply_panel(gemm, 2, bounds);
    else
        multiply_panel(gemm, 1, bounds);
}

void INSTALL(gemm)(qm_kernels *table)
{
    table->gemm_f32 = gemm_f32;
    table->gemm_f32_tile = (qm_tile){ROWS, GEMM_VECTORS * LANES, LANES, 1, false};
}
