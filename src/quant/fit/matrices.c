#include "quant/fit/matrices.h"

#include <math.h>
#include <string.h>

#include "ops/rows.h"

enum {
    SLAB = 256,        /* of the depth, so that a panel stays in the first cache */
    WIDEST_PANEL = 64, /* of any instruction set */
    ROWS_AT_ONCE = 48,
    ROWS_PER_TASK = 10 * ROWS_AT_ONCE,
    LEAST_SHARED_WORK = 1 << 18,
    PIVOTS_AT_ONCE = 32
};

typedef struct {
    const qm_kernels *kernels;
    qm_grid c, a, b; /* the last two are cut to one slab */
    float factor;
    qm_product_form form;
    size_t panels;
} product;

static void pack(const product *p, size_t first, size_t columns, float *panel)
{
    const size_t depth = p->a.columns,
                 width = qm_round_up(columns, p->kernels->gemm_f32_tile.lanes);
    memset(panel, 0, (columns < width ? depth + 1 : 1) * width * sizeof *panel);
    if (p->form != QM_TIMES_B)
        qm_transpose(columns, depth, sizeof *panel, qm_row(p->b, first), p->b.stride, panel + width,
                     width);
    for (size_t k = 0; p->form == QM_TIMES_B && k < depth; k++)
        memcpy(panel + (k + 1) * width, qm_row(p->b, k) + first, columns * sizeof *panel);
}

static void multiply_panel(void *context, size_t item, size_t worker)
{
    (void)worker;
    const product *p = context;
    const size_t width = p->kernels->gemm_f32_tile.columns, first = item % p->panels * width,
                 columns = QM_MIN(width, p->c.columns - first);
    const size_t top = item / p->panels * ROWS_PER_TASK,
                 end = QM_MIN(top + ROWS_PER_TASK, p->c.rows),
                 start = p->form == QM_LOWER_OF_B_TRANSPOSED ? QM_MAX(top, first) : top;
    _Alignas(QM_CACHE_LINE) float panel[(SLAB + 1) * WIDEST_PANEL],
        sums[ROWS_AT_ONCE][WIDEST_PANEL];
    if (start < end)
        pack(p, first, columns, panel);
    for (size_t row = start; row < end; row += ROWS_AT_ONCE) {
        const qm_gemm gemm = {QM_MIN(ROWS_AT_ONCE, end - row),
                              columns,
                              p->a.columns,
                              qm_row(p->a, row),
                              panel,
                              sums,
                              p->a.stride,
                              .c_stride = WIDEST_PANEL};
        p->kernels->gemm_f32(&gemm, (qm_bounds){-INFINITY, INFINITY});
        for (size_t i = 0; i < gemm.rows; i++)
            qm_add_scaled(qm_row(p->c, row + i) + first, sums[i], p->factor, columns);
    }
}

void qm_add_product(const qm_algebra *algebra, qm_grid c, float factor, qm_grid a, qm_grid b,
                    qm_product_form form)
{
    const size_t panels = qm_divide_up(c.columns, algebra->kernels.gemm_f32_tile.columns);
    for (size_t k = 0; k < a.columns; k += SLAB) {
        const size_t depth = QM_MIN(SLAB, a.columns - k);
        product p = {&algebra->kernels,
                     c,
                     qm_columns(a, k, depth),
                     (form == QM_TIMES_B ? qm_rows : qm_columns)(b, k, depth),
                     factor,
                     form,
                     panels};
        const bool shared = c.rows * c.columns > LEAST_SHARED_WORK / depth;
        qm_threads_run(shared ? algebra->threads : &(qm_threads){0},
                       panels * qm_divide_up(c.rows, ROWS_PER_TASK), multiply_panel, &p);
    }
}

/* Each row of the strip, once the square on its top is done, is a small triangular system. */
static void factor_strip(qm_grid strip, float least)
{
    float by_pivot[PIVOTS_AT_ONCE][PIVOTS_AT_ONCE] = {0}; /* the transpose of that square */
    for (size_t i = 0; i < strip.rows; i++) {
        float *row = qm_row(strip, i);
        const size_t count = QM_MIN(i + 1, strip.columns);
        for (size_t j = 0; j < count; j++) {
            const float own = j == i ? sqrtf(fmaxf(row[j], least)) : row[j] / by_pivot[j][j];
            if (i < strip.columns)
                by_pivot[j][i] = own;
            row[j] = own;
            for (size_t later = j + 1; later < count; later++)
                row[later] -= own * by_pivot[j][later];
        }
    }
}

void qm_cholesky(const qm_algebra *algebra, qm_grid m, float least)
{
    for (size_t first = 0; first < m.columns; first += PIVOTS_AT_ONCE) {
        const size_t count = QM_MIN(PIVOTS_AT_ONCE, m.columns - first);
        const qm_grid below = qm_rows(m, first, m.rows - first), done = qm_columns(below, 0, first),
                      strip = qm_columns(below, first, count);
        qm_add_product(algebra, strip, -1, done, qm_rows(done, 0, count), QM_TIMES_B_TRANSPOSED);
        factor_strip(strip, least);
    }
}
