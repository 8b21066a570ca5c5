/* These kernels have no scalar form in the library, so their definitions stand here, in double. */
#include <math.h>

#include "kernels/curves.h"
#include "kernels/harness.h"

static size_t draw_count(trial *t)
{
    return draw_size(t, 1, 100, 4096);
}

static void apply(trial *t, qm_curve_fn *kernel, double (*definition)(double), float tolerance)
{
    const size_t count = draw_count(t);
    const float reach = t->extreme ? 200 : 6, *x = draw_floats(t, count, -reach, reach);
    float *y = float_output(t, count, tolerance);
    MEASURE (t, count) {
        if (kernel)
            kernel(count, x, y);
        for (size_t i = 0; !kernel && i < count; i++)
            y[i] = (float)definition(x[i]);
    }
}

static double sigmoid_of(double x)
{
    return 1 / (1 + exp(-x));
}

static double gelu_of(double x)
{
    return x / 2 * (1 + erf(x * M_SQRT1_2));
}

static double tanh_gelu_of(double x)
{
    return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

static void sigmoid(trial *t)
{
    apply(t, t->curves ? t->curves->sigmoid : NULL, sigmoid_of, 3e-7F);
}

static void hyperbolic_tangent(trial *t)
{
    apply(t, t->curves ? t->curves->tanh : NULL, tanh, 5e-7F);
}

static void gelu(trial *t)
{
    apply(t, t->curves ? t->curves->gelu : NULL, gelu_of, 3e-6F);
}

static void tanh_gelu(trial *t)
{
    apply(t, t->curves ? t->curves->tanh_gelu : NULL, tanh_gelu_of, 3e-6F);
}

static double term_of(const qm_scores *s, size_t row, size_t i)
{
    return exp((double)s->x[row * s->columns + i] * s->factor +
               (s->mask ? s->mask[row * s->mask_stride + i] : 0));
}

static void plain_softmax(const qm_scores *s)
{
    for (size_t row = 0; row < s->rows; row++) {
        double sum = 0;
        for (size_t i = 0; i < s->columns; i++)
            sum += term_of(s, row, i);
        for (size_t i = 0; i < s->columns; i++)
            s->y[row * s->columns + i] = sum == 0 ? 0 : (float)(term_of(s, row, i) / sum);
    }
}

static void multiply_by_peaks(const qm_scores *s)
{
    for (size_t row = 0; row < s->rows; row++) {
        float *y = s->y + row * s->columns, largest = 0;
        for (size_t i = 0; i < s->columns; i++) {
            largest = fmaxf(largest, y[i]);
            y[i] *= s->peaks[row];
        }
        EXPECT(largest == (s->peaks[row] > 0), "the largest of row %zu is %g", row, largest);
    }
}

static void softmax(trial *t)
{
    const bool short_rows = t->extreme && draw_rarely(t, 2);
    qm_scores s = {draw_size(t, 1, 19, 24), .clears_nan = !short_rows};
    s.columns = draw_size(t, 1, short_rows ? 9 : 50, 128);
    const size_t count = s.rows * s.columns;
    const float reach = t->extreme ? 200 : 6;
    s.x = draw_floats(t, count, -reach, reach);
    s.factor = t->extreme ? 1 : -0.7F;
    s.mask_stride = draw_rarely(t, 2) ? 0 : s.columns;
    float *mask = draw_floats(t, (s.rows - 1) * s.mask_stride + s.columns, -2, 2);
    for (size_t i = draw_size(t, 0, s.columns, 0); i > 0; i--)
        mask[i - 1] = -INFINITY;
    s.mask = t->extreme ? NULL : mask;
    s.y = float_output(t, count, 1e-6F);
    s.peaks = draw_rarely(t, 3) ? guarded(t, s.rows * sizeof *s.peaks) : NULL;
    MEASURE (t, count)
        (t->curves ? t->curves->softmax : plain_softmax)(&s);
    if (t->curves && s.peaks)
        multiply_by_peaks(&s);
}

static void plain_normalize(size_t count, const float *x, float *y, const qm_norm *norm)
{
    double mean = 0, variance = 0;
    for (size_t i = 0; norm->centred && i < count; i++)
        mean += x[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        variance += (x[i] - mean) * (x[i] - mean) / (double)count;
    for (size_t i = 0; i < count; i++)
        y[i] = (float)((x[i] - mean) / sqrt(variance + norm->epsilon) * norm->scale[i] +
                       (norm->bias ? norm->bias[i] : 0));
}

static void normalize(trial *t)
{
    const size_t count = draw_count(t);
    const float *x = draw_floats(t, count, -2, 5);
    qm_norm norm = {draw_floats(t, count, -1, 1), .epsilon = 0.01F};
    norm.bias = draw_rarely(t, 2) ? NULL : draw_floats(t, count, -1, 1);
    norm.centred = !draw_rarely(t, 2);
    float *y = float_output(t, count, 1e-5F);
    MEASURE (t, count)
        (t->curves ? t->curves->normalize : plain_normalize)(count, x, y, &norm);
}

static void multiply(trial *t, qm_vector_product_fn *kernel, bool transposed)
{
    const size_t depth = draw_size(t, 1, 70, 64), columns = draw_size(t, 1, 70, 256);
    const float *x = draw_floats(t, depth, -1, 1), *matrix = draw_floats(t, depth * columns, -1, 1);
    float *y = float_output(t, columns, 1e-5F);
    MEASURE (t, depth * columns) {
        if (kernel)
            kernel(depth, columns, x, matrix, y);
        for (size_t n = 0; !kernel && n < columns; n++) {
            double sum = 0;
            for (size_t k = 0; k < depth; k++)
                sum += (double)x[k] * matrix[transposed ? n * depth + k : k * columns + n];
            y[n] = (float)sum;
        }
    }
}

static void weigh_rows(trial *t)
{
    multiply(t, t->curves ? t->curves->weigh_rows : NULL, false);
}

static void dot_rows(trial *t)
{
    multiply(t, t->curves ? t->curves->dot_rows : NULL, true);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {
        {"sigmoid", sigmoid},       {"tanh", hyperbolic_tangent}, {"gelu", gelu},
        {"tanh_gelu", tanh_gelu},   {"softmax", softmax},         {"normalize", normalize},
        {"weigh_rows", weigh_rows}, {"dot_rows", dot_rows},
    };
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
