#include "quant/fit/compensate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/rows.h"

typedef struct qm_ranked_input {
    float importance;
    size_t index;
} ranked_input;

bool qm_curvature_init(qm_curvature *curvature, size_t depth, size_t pulled_rows, qm_arena *arena)
{
    float *numbers = qm_arena_alloc(arena, depth + pulled_rows, depth * sizeof(float));
    *curvature =
        (qm_curvature){depth,
                       QM_NEW(arena, ranked_input, depth),
                       QM_NEW(arena, float, depth),
                       0,
                       {numbers, depth, depth, depth},
                       {numbers ? numbers + depth * depth : NULL, pulled_rows, depth, depth}};
    return numbers && curvature->order && curvature->importances;
}

static int by_importance(const void *a, const void *b)
{
    const ranked_input *x = a, *y = b;
    if (x->importance != y->importance)
        return x->importance < y->importance ? -1 : 1;
    return x->index < y->index ? -1 : 1;
}

static float mean_of_diagonal(qm_grid m)
{
    double sum = 0;
    for (size_t k = 0; k < m.columns; k++)
        sum += qm_row(m, k)[k];
    return (float)(sum / (double)m.columns);
}

void qm_curvature_set(qm_curvature *curvature, const qm_algebra *algebra, qm_grid moments,
                      float damping)
{
    const size_t depth = curvature->depth;
    const qm_grid all = qm_rows(curvature->factor, 0, depth + curvature->pulls.rows);
    ranked_input *order = curvature->order;
    /* Inputs that were constant or not finite tell nothing, and leave the damping alone. */
    const float mean = mean_of_diagonal(moments), unit = 1 / mean;
    const bool tells = isnormal(mean) && isnormal(unit);
    curvature->unit = tells ? mean : 0;
    for (size_t k = 0; k < depth; k++) {
        const float own = tells ? qm_row(moments, k)[k] * unit : 0;
        curvature->importances[k] = own + damping * (own + 1);
        order[k] = (ranked_input){curvature->importances[k], k};
    }
    qsort(order, depth, sizeof *order, by_importance);
    for (size_t i = 0; i < all.rows; i++) {
        const size_t from = i < depth ? order[i].index : i;
        float *row = qm_row(all, i);
        for (size_t j = 0; j < QM_MIN(i, depth); j++) {
            const size_t other = order[j].index;
            row[j] = tells ? qm_row(moments, QM_MAX(from, other))[QM_MIN(from, other)] * unit : 0;
        }
        if (i < depth)
            row[i] = order[i].importance;
    }
    qm_cholesky(algebra, all, damping);
    for (size_t i = 0; i < depth; i++)
        for (size_t j = 0; j < i; j++)
            qm_row(all, j)[i] = qm_row(all, i)[j];
}

/* With U the transposed factor, this brings U * v as near to `goals` as it can, by substitution
 * from the last row up. Each row of `goals` is replaced by that of v. */
static void substitute(const qm_curvature *curvature, const qm_kernels *kernels, qm_grid weights,
                       qm_settle_fn *settle, void *user, qm_grid goals)
{
    enum { AT_ONCE = 24 };
    const qm_algebra alone = {*kernels, &(qm_threads){0}};
    const size_t depth = curvature->depth;
    for (size_t end = depth, start; end > 0; end = start) {
        start = end - QM_MIN(end, AT_ONCE);
        qm_add_product(&alone, qm_rows(goals, start, end - start), -1,
                       qm_columns(qm_rows(curvature->factor, start, end - start), end, depth - end),
                       qm_rows(goals, end, depth - end), QM_TIMES_B);
        for (size_t j = end; j-- > start;) {
            const float *u = qm_row(curvature->factor, j);
            const size_t k = curvature->order[j].index;
            float *own = qm_row(goals, j), values[QM_LANES];
            for (size_t i = j + 1; i < end; i++)
                qm_add_scaled(own, qm_row(goals, i), -u[i], weights.rows);
            for (size_t n = 0; n < weights.rows; n++)
                values[n] = qm_row(weights, n)[k] + own[n] / u[j];
            if (settle)
                settle(user, k, weights.rows, values);
            for (size_t n = 0; n < weights.rows; n++) {
                own[n] = values[n] - qm_row(weights, n)[k];
                qm_row(weights, n)[k] = values[n];
            }
        }
    }
}

void qm_refit(const qm_curvature *curvature, const qm_kernels *kernels, qm_grid weights,
              size_t first, float *scratch)
{
    qm_transpose(weights.rows, curvature->depth, sizeof(float), qm_row(curvature->pulls, first),
                 curvature->pulls.stride, scratch, QM_LANES);
    substitute(curvature, kernels, weights, NULL, NULL,
               (qm_grid){scratch, curvature->depth, weights.rows, QM_LANES});
}

void qm_compensate(const qm_curvature *curvature, const qm_kernels *kernels, qm_grid weights,
                   qm_settle_fn *settle, void *user, float *scratch)
{
    memset(scratch, 0, QM_LANES * curvature->depth * sizeof *scratch);
    substitute(curvature, kernels, weights, settle, user,
               (qm_grid){scratch, curvature->depth, weights.rows, QM_LANES});
}
