/* Dense float algebra on the engine's product kernel. No result depends on the thread count. */
#ifndef QM_QUANT_FIT_MATRICES_H
#define QM_QUANT_FIT_MATRICES_H

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/kernels.h"

typedef struct {
    qm_kernels kernels;
    const qm_threads *threads;
} qm_algebra;

/* Rows of floats that start `stride` apart. */
typedef struct {
    float *data;
    size_t rows, columns, stride;
} qm_grid;

/* Zeros. The data is NULL if there is no memory. */
static inline qm_grid qm_new_grid(qm_arena *arena, size_t rows, size_t columns)
{
    return (qm_grid){qm_arena_alloc(arena, rows, columns * sizeof(float)), rows, columns, columns};
}

static inline float *qm_row(qm_grid m, size_t row)
{
    return m.data + row * m.stride;
}

static inline qm_grid qm_rows(qm_grid m, size_t first, size_t count)
{
    return (qm_grid){qm_row(m, first), count, m.columns, m.stride};
}

static inline qm_grid qm_columns(qm_grid m, size_t first, size_t count)
{
    return (qm_grid){m.data + first, m.rows, count, m.stride};
}

typedef enum {
    QM_TIMES_B,
    QM_TIMES_B_TRANSPOSED,
    QM_LOWER_OF_B_TRANSPOSED /* what lies above the diagonal of `c` is then of no use */
} qm_product_form;

/* c += factor * a * b */
void qm_add_product(const qm_algebra *algebra, qm_grid c, float factor, qm_grid a, qm_grid b,
                    qm_product_form form);

/* The square on top of `m` holds a symmetric H in its lower triangle, which becomes L with
 * L * transpose(L) = H. Each row r below becomes r / transpose(L). No squared pivot is taken to be
 * under `least`, so rounding errors cannot make it fail. */
void qm_cholesky(const qm_algebra *algebra, qm_grid m, float least);

#endif
