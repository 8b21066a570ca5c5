#include "ops/rows.h"

#include "base/memory.h"
#include "ops/formulas.h"

enum { WAYS = 8 }; /* independent sums, which the compiler keeps in vector registers */

float qm_dot_floats(const float *a, const float *b, size_t count)
{
    enum { LANES = 2 * WAYS };
    float sums[LANES] = {0}, sum = 0;
    const size_t whole = count / LANES * LANES;
    for (size_t i = 0; i < whole; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (size_t i = whole; i < count; i++)
        sum += a[i] * b[i];
    for (size_t lane = 0; lane < WAYS; lane++)
        sum += sums[lane] + sums[WAYS + lane];
    return sum;
}

static double total(const double sums[WAYS])
{
    double sum = 0;
    for (size_t way = 0; way < WAYS; way++)
        sum += sums[way];
    return sum;
}

double qm_sum_floats(const float *x, size_t count)
{
    double sums[WAYS] = {0}, rest = 0;
    for (; count >= WAYS; count -= WAYS, x += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            sums[way] += x[way];
    for (size_t i = 0; i < count; i++)
        rest += x[i];
    return total(sums) + rest;
}

static double square(double x)
{
    return x * x;
}

double qm_sum_squares(const float *x, size_t count, float centre)
{
    double sums[WAYS] = {0}, rest = 0;
    for (; count >= WAYS; count -= WAYS, x += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            sums[way] += square(x[way] - centre);
    for (size_t i = 0; i < count; i++)
        rest += square(x[i] - centre);
    return total(sums) + rest;
}

void qm_add_scaled(float *restrict y, const float *restrict x, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] += factor * x[i];
}

static float largest(const float *x, size_t count, size_t stride)
{
    float most = -INFINITY;
    for (size_t i = 0; i < count; i++)
        most = QM_MAX(x[i * stride], most);
    return most;
}

static float largest_in_row(const float *x, size_t count)
{
    const size_t whole = count / WAYS * WAYS;
    float most[WAYS];
    for (size_t way = 0; way < WAYS; way++)
        most[way] = -INFINITY;
    for (size_t i = 0; i < whole; i += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            most[way] = QM_MAX(x[i + way], most[way]);
    return fmaxf(largest(most, WAYS, 1), largest(x + whole, count - whole, 1));
}

void qm_softmax(const float *x, float *y, size_t count)
{
    const float most = largest_in_row(x, count);
    for (size_t i = 0; i < count; i++)
        y[i] = qm_exp_float(x[i] - most);
    const float share = (float)(1 / qm_sum_floats(y, count));
    for (size_t i = 0; i < count; i++)
        y[i] *= share;
}

void qm_log_softmax(const float *x, float *y, size_t count, size_t stride)
{
    const float most = largest(x, count, stride);
    /* The largest element adds exactly 1. Keeping it apart saves the digits of a tiny rest. */
    double rest = 0, ties = 0;
    for (size_t i = 0; i < count; i++) {
        const float gap = x[i * stride] - most;
        ties += gap == 0;
        rest += gap == 0 ? 0 : expf(gap);
    }
    const float shift = (float)log1p(ties - 1 + rest);
    for (size_t i = 0; i < count; i++)
        y[i * stride] = x[i * stride] - most - shift;
}
