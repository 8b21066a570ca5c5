/* The algebra of error-compensated rounding, against the textbook forms in double. */
#include <math.h>

#include "quant/fit/compensate.h"
#include "support/check.h"

static qm_grid random_grid(qm_arena *arena, rng *random, size_t rows, size_t columns)
{
    const qm_grid m = qm_new_grid(arena, rows, columns);
    for (size_t i = 0; i < rows * columns; i++)
        m.data[i] = random_float(random, -1, 1);
    return m;
}

static void check_product(const qm_algebra *algebra, rng *random, qm_product_form form)
{
    qm_arena arena = {0};
    const bool lower = form == QM_LOWER_OF_B_TRANSPOSED;
    const size_t m = (size_t)random_int(random, 1, lower ? 90 : 520),
                 k = (size_t)random_int(random, 1, 300),
                 n = lower ? m : (size_t)random_int(random, 1, 70);
    const qm_grid a = random_grid(&arena, random, m, k), c = qm_new_grid(&arena, m, n),
                  b = form == QM_TIMES_B ? random_grid(&arena, random, k, n)
                                         : random_grid(&arena, random, n, k);
    qm_add_product(algebra, c, -2, a, b, form);
    for (size_t i = 0; i < m; i++) {
        for (size_t j = 0; j < (lower ? i + 1 : n); j++) {
            double sum = 0;
            for (size_t d = 0; d < k; d++)
                sum += qm_row(a, i)[d] *
                       (double)(form == QM_TIMES_B ? qm_row(b, d)[j] : qm_row(b, j)[d]);
            EXPECT(fabs(qm_row(c, i)[j] + 2 * sum) < 1e-3, "%zux%zux%zu at %zu,%zu", m, k, n, i, j);
        }
    }
    qm_arena_free(&arena);
}

TEST(products_are_right_on_every_instruction_set)
{
    rng random = {1};
    for (qm_isa isa = 0; isa < QM_ISA_COUNT; isa++)
        for (int trial = 0; qm_isa_available(isa) && trial < 9; trial++)
            check_product(&(qm_algebra){qm_kernels_for(isa), &(qm_threads){0}}, &random,
                          (qm_product_form)(trial % 3));
}

enum { DEPTH = 75, ROWS = 5, PATCHES = 400 };
static const float damping = 0.01F;

typedef struct {
    qm_arena arena;
    qm_algebra algebra;
    qm_curvature curvature;
    qm_grid moments, weights;
    double damped[DEPTH][DEPTH]; /* H, in the curvature's unit */
    float scratch[QM_LANES * DEPTH];
} problem;

/* The inputs are alike to their neighbours, and shrink along the depth, so they are settled in
 * turn. */
static problem *make_problem(void)
{
    static const qm_threads alone;
    rng random = {2};
    problem *p = calloc(1, sizeof *p);
    EXPECT(p && qm_curvature_init(&p->curvature, DEPTH, ROWS, &p->arena), "no memory");
    p->algebra = (qm_algebra){qm_kernels_for(qm_isa_best()), &alone};
    p->weights = random_grid(&p->arena, &random, ROWS, DEPTH);
    const qm_grid x = random_grid(&p->arena, &random, DEPTH + ROWS, PATCHES);
    for (size_t k = 0; k < DEPTH; k++) {
        double squares = 0;
        for (size_t i = 0; i < PATCHES; i++)
            squares += pow(qm_row(x, k)[i] += k ? qm_row(x, k - 1)[i] : 0, 2);
        for (size_t i = 0; i < PATCHES; i++)
            qm_row(x, k)[i] *= (float)(20 * pow(0.99, (double)k) / sqrt(squares));
    }
    p->moments = qm_new_grid(&p->arena, DEPTH + ROWS, DEPTH);
    qm_add_product(&p->algebra, p->moments, 1, x, qm_rows(x, 0, DEPTH), QM_TIMES_B_TRANSPOSED);
    qm_curvature_set(&p->curvature, &p->algebra, p->moments, damping);
    for (size_t i = 0; i < DEPTH; i++) {
        for (size_t j = 0; j < DEPTH; j++)
            p->damped[i][j] = qm_row(p->moments, i)[j] / p->curvature.unit;
        p->damped[i][i] += damping * (p->damped[i][i] + 1);
    }
    return p;
}

static qm_grid copy_of_weights(problem *p)
{
    qm_grid copy = p->weights;
    copy.data = qm_arena_copy(&p->arena, copy.data, (size_t)ROWS * DEPTH, sizeof(float));
    return copy;
}

TEST(a_refit_solves_the_normal_equations)
{
    problem *p = make_problem();
    const qm_grid refitted = copy_of_weights(p);
    qm_refit(&p->curvature, &p->algebra.kernels, refitted, 0, p->scratch);
    for (size_t n = 0; n < ROWS; n++) {
        for (size_t i = 0; i < DEPTH; i++) {
            double sum = 0;
            for (size_t j = 0; j < DEPTH; j++)
                sum += p->damped[i][j] * (qm_row(refitted, n)[j] - qm_row(p->weights, n)[j]);
            EXPECT(fabs(sum - qm_row(p->moments, DEPTH + n)[i] / p->curvature.unit) < 1e-4,
                   "row %zu, input %zu", n, i);
        }
    }
    qm_arena_free(&p->arena);
    free(p);
}

static void round_to_quarters(void *user, size_t k, size_t rows, float *values)
{
    (void)user, (void)k;
    for (size_t i = 0; i < rows; i++)
        values[i] = roundf(4 * values[i]) / 4;
}

/* Gauss and Jordan's step on one pivot. All of them invert the matrix; on an inverse, one takes
 * that input out of the problem. */
static void pivot(double m[DEPTH][DEPTH], size_t k)
{
    const double inverse = 1 / m[k][k];
    m[k][k] = 1;
    for (size_t j = 0; j < DEPTH; j++)
        m[k][j] *= inverse;
    for (size_t i = 0; i < DEPTH; i++) {
        const double factor = i == k ? 0 : m[i][k];
        m[i][k] -= factor;
        for (size_t j = 0; j < DEPTH; j++)
            m[i][j] -= factor * m[k][j];
    }
}

TEST(compensation_gives_the_codes_of_optimal_brain_quantization)
{
    problem *p = make_problem();
    const qm_grid ours = copy_of_weights(p);
    qm_compensate(&p->curvature, &p->algebra.kernels, ours, round_to_quarters, NULL, p->scratch);
    for (size_t k = 0; k < DEPTH; k++)
        pivot(p->damped, k);
    for (size_t k = 0; k < DEPTH; k++) {
        for (size_t n = 0; n < ROWS; n++) {
            float *w = qm_row(p->weights, n);
            const double error = w[k] - qm_row(ours, n)[k];
            EXPECT(fabs(error) < 0.125 + 1e-4 && fmodf(qm_row(ours, n)[k], 0.25F) == 0,
                   "row %zu, input %zu", n, k);
            for (size_t j = k + 1; j < DEPTH; j++)
                w[j] -= (float)(error * p->damped[k][j] / p->damped[k][k]);
        }
        pivot(p->damped, k);
    }
    qm_arena_free(&p->arena);
    free(p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_right_on_every_instruction_set),
        cmocka_unit_test(a_refit_solves_the_normal_equations),
        cmocka_unit_test(compensation_gives_the_codes_of_optimal_brain_quantization),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
