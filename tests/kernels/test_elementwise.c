#include <float.h>
#include <math.h>

#include "kernels/harness.h"
#include "scheme/arithmetic.h"

static size_t draw_count(trial *t)
{
    return draw_size(t, 1, 300, 8192);
}

/* Halves are ties once they are divided by a power of two. */
static float *draw_awkward_floats(trial *t, size_t count)
{
    static const float awkward[] = {NAN,  INFINITY, -INFINITY, FLT_MAX, -FLT_MAX,
                                    3e9F, -3e9F,    0.5F,      1.5F,    -2.5F};
    float *x = draw_floats(t, count, -200, 200);
    for (size_t i = 0; t->extreme && i < count; i++)
        if (draw_rarely(t, 3))
            x[i] = awkward[draw_size(t, 0, QM_COUNT(awkward) - 1, 0)];
    return x;
}

static void add_u8(trial *t)
{
    const size_t count = draw_count(t);
    const uint8_t *a = draw_bytes(t, count), *b = draw_bytes(t, count);
    qm_add_params params = {.min = (int32_t)draw_size(t, 0, 20, 0), .max = UINT8_MAX};
    params.a_ratio = draw_rarely(t, 3) ? 0.5F : random_float(&t->random, 0.01F, 1.5F);
    params.b_ratio =
        draw_rarely(t, 3) ? 0.5F : random_float(&t->random, 0.01F, t->extreme ? 999 : 1);
    params.offset = draw_rarely(t, 2) ? -7 : random_float(&t->random, -100, 50);
    EXPECT(qm_add_fits(&params), "the ratios are too far apart");
    uint8_t *y = exact_output(t, count);
    MEASURE (t, count)
        t->kernels.add_u8(count, a, b, y, &params);
}

static qm_affine draw_map(trial *t)
{
    const float spread = t->extreme ? 30 : 2, exponent = random_float(&t->random, -spread, spread);
    return (qm_affine){exp2f(draw_rarely(t, 2) ? floorf(exponent) : exponent),
                       (int32_t)draw_size(t, 0, UINT8_MAX, 128)};
}

static void add_fixed_u8(trial *t)
{
    const size_t count = draw_count(t);
    const uint8_t *a = draw_bytes(t, count), *b = draw_bytes(t, count);
    const qm_arithmetic arithmetic = {.requantize = QM_RULE_DOUBLE_ROUNDING,
                                      .add =
                                          (qm_add_rule)draw_size(t, 0, QM_ADD_RULE_COUNT - 1, 0)};
    const qm_affine first = draw_map(t), second = draw_map(t), sum = draw_map(t);
    const qm_fixed_add add =
        qm_fixed_add_prepare(&arithmetic, first, second, sum, &(qm_format){.min = 3, .max = 250});
    uint8_t *y = exact_output(t, count);
    MEASURE (t, count)
        t->kernels.add_fixed_u8(count, a, b, y, &add);
}

static void multiply_u8(trial *t)
{
    const size_t count = draw_count(t);
    const uint8_t *a = draw_bytes(t, count), *b = draw_bytes(t, count);
    const int32_t *zeros = draw_ints(t, 2, 0, UINT8_MAX);
    const qm_requant requant = draw_requant(t, 1, 2e4F, false);
    uint8_t *y = exact_output(t, count);
    MEASURE (t, count)
        t->kernels.multiply_u8(count, a, b, y, zeros, &requant);
}

static void binary_f32(trial *t, qm_binary_f32_fn *kernel)
{
    const size_t count = draw_count(t);
    const float *a = draw_awkward_floats(t, count), *b = draw_awkward_floats(t, count);
    const qm_bounds bounds = draw_bounds(t);
    float *y = float_output(t, count, FLT_MIN);
    MEASURE (t, count)
        kernel(count, a, b, y, bounds);
}

static void add_f32(trial *t)
{
    binary_f32(t, t->kernels.add_f32);
}

static void multiply_f32(trial *t)
{
    binary_f32(t, t->kernels.multiply_f32);
}

static void lookup(trial *t)
{
    const size_t count = draw_count(t);
    const uint8_t *x = draw_bytes(t, count), *table = draw_bytes(t, UINT8_MAX + 1);
    uint8_t *y = exact_output(t, count);
    MEASURE (t, count)
        t->kernels.lookup(count, x, y, table);
}

static void quantize(trial *t)
{
    const size_t count = draw_count(t);
    const float *x = draw_awkward_floats(t, count);
    const float scale = draw_rarely(t, 2) ? 1 : random_float(&t->random, 0.1F, 3);
    const int32_t zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 128);
    uint8_t *y = exact_output(t, count);
    MEASURE (t, count)
        t->kernels.quantize(count, x, y, scale, zero_point);
}

static void dequantize(trial *t)
{
    const size_t count = draw_count(t);
    const uint8_t *x = draw_bytes(t, count);
    const float scale = random_float(&t->random, 0.001F, 3);
    const int32_t zero_point = (int32_t)draw_size(t, 0, UINT8_MAX, 128);
    float *y = exact_output(t, count * sizeof *y);
    MEASURE (t, count)
        t->kernels.dequantize(count, x, y, scale, zero_point);
}

static void range(trial *t)
{
    const size_t count = draw_count(t);
    const float *x = draw_awkward_floats(t, count);
    qm_bounds *seen = exact_output(t, sizeof *seen);
    *seen = draw_rarely(t, 2) ? (qm_bounds){-199, 199} : (qm_bounds){INFINITY, -INFINITY};
    MEASURE (t, count)
        t->kernels.range(count, x, seen);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {
        {"add_u8", add_u8},
        {"multiply_u8", multiply_u8},
        {"add_f32", add_f32},
        {"multiply_f32", multiply_f32},
        {"lookup", lookup},
        {"range", range},
        {"quantize", quantize},
        {"dequantize", dequantize},
        {"add_fixed_u8", add_fixed_u8},
    };
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
