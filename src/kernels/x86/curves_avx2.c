#include "kernels/curves.h"

#include "kernels/x86/across_avx2.h"

/* A function of each lane, as a kernel. */
#define CURVE(name, function)                                                                      \
    static void name(size_t count, const float *x, float *y)                                       \
    {                                                                                              \
        for (size_t i = 0; i < count; i += LANES)                                                  \
            store_floats(y + i, count - i, function(load_floats(x + i, count - i)));               \
    }

INLINE vfloat spread(float value)
{
    return _mm256_set1_ps(value);
}

INLINE vfloat polynomial(vfloat x, const float *coefficients, size_t count)
{
    vfloat sum = spread(coefficients[count - 1]);
    UNROLL
    for (size_t i = count - 1; i > 0; i--)
        sum = _mm256_fmadd_ps(sum, x, spread(coefficients[i - 1]));
    return sum;
}

/* exp(x) is power * (1 + rest). The power is 0 below -87.7 and infinite above 88.4. */
typedef struct {
    vfloat power, rest;
} exponential;

INLINE exponential split_exp(vfloat x)
{
    static const float taylor[] = {1.0F / 2,   1.0F / 6,   1.0F / 24,
                                   1.0F / 120, 1.0F / 720, 1.0F / 5040};
    const float log_2_head = 0x1.63p-1F, log_2_tail = -2.12194440e-4F, log2_e = 1.44269504F;
    const float shift = 0x1.8p23F + 127; /* leaves the biased exponent in the lowest bits */
    x = bound(x, (qm_bounds){-88, 89});
    const vfloat shifted = _mm256_fmadd_ps(x, spread(log2_e), spread(shift)), n = shifted - shift;
    const vfloat r =
        _mm256_fnmadd_ps(n, spread(log_2_tail), _mm256_fnmadd_ps(n, spread(log_2_head), x));
    return (exponential){
        (vfloat)_mm256_slli_epi32((vint)shifted, 23),
        _mm256_fmadd_ps(r * r, polynomial(r, taylor, sizeof taylor / sizeof *taylor), r)};
}

INLINE vfloat exp_of(vfloat x)
{
    const exponential e = split_exp(x);
    return e.power * (e.rest + 1);
}

INLINE vfloat size_of(vfloat x)
{
    return _mm256_andnot_ps(spread(-0.0F), x);
}

INLINE vfloat sigmoid_of(vfloat x)
{
    return 1 / (1 + exp_of(-x));
}

/* From exp(2x) - 1, which keeps its precision near zero. */
INLINE vfloat tanh_of(vfloat x)
{
    const exponential e = split_exp(2 * _mm256_min_ps(spread(10), size_of(x)));
    const vfloat grown = _mm256_fmadd_ps(e.power, e.rest, e.power - 1);
    return _mm256_or_ps(grown / (grown + 2), _mm256_and_ps(spread(-0.0F), x));
}

/* erfc(u) is exp(-u^2) times a quintic in 1 / (1 + p u), to 1.5e-7: Abramowitz and Stegun, 7.1.26.
 */
INLINE vfloat gelu_of(vfloat x)
{
    static const float quintic[] = {0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F,
                                    1.061405429F};
    const float p_over_root_2 = 0.3275911F * 0.70710678F;
    const vfloat size = _mm256_min_ps(spread(12), size_of(x)); /* keeps the tail a normal number */
    const vfloat t = 1 / _mm256_fmadd_ps(size, spread(p_over_root_2), spread(1));
    const vfloat half_t = t * 0.5F;
    const vfloat tail = half_t * polynomial(t, quintic, sizeof quintic / sizeof *quintic) *
                        exp_of(size * size * -0.5F);
    return x * _mm256_blendv_ps(1 - tail, tail, x);
}

/* (1 + tanh(u)) / 2 is the sigmoid of 2u. */
INLINE vfloat tanh_gelu_of(vfloat x)
{
    const float linear = -2 * 0.79788456F, cubic = linear * 0.044715F;
    return x / (1 + exp_of(x * _mm256_fmadd_ps(x * x, spread(cubic), spread(linear))));
}

CURVE(sigmoid, sigmoid_of)
CURVE(hyperbolic, tanh_of)
CURVE(gelu, gelu_of)
CURVE(tanh_gelu, tanh_gelu_of)

INLINE vfloat load_or(const float *x, size_t count, float filler)
{
    if (count >= LANES)
        return _mm256_loadu_ps(x);
    return _mm256_blendv_ps(spread(filler), load_floats(x, count), (vfloat)first_lanes(count));
}

static void softmax(size_t count, const float *x, float *y)
{
    const float lowest = -__builtin_inff();
    vfloat largest = spread(lowest), sums = spread(0);
    for (size_t i = 0; i < count; i += LANES)
        largest = _mm256_max_ps(load_or(x + i, count - i, lowest), largest);
    const float most = largest_lane(largest);
    for (size_t i = 0; i < count; i += LANES) {
        const vfloat term = exp_of(load_or(x + i, count - i, lowest) - most);
        store_floats(y + i, count - i, term);
        sums += term;
    }
    const float share = 1 / sum_of_lanes(sums);
    for (size_t i = 0; i < count; i += LANES)
        store_floats(y + i, count - i, load_floats(y + i, count - i) * share);
}

/* The mean of x - centre, or of its square. Four sums hide the latency of adding. */
INLINE float moment(size_t count, const float *x, float centre, bool squared)
{
    vfloat sums[QUAD] = {0};
    for (size_t first = 0; first < count; first += QUAD_LANES) {
        UNROLL
        for (size_t v = 0; v < QUAD; v++) {
            const size_t i = first + v * LANES;
            if (i >= count)
                break;
            const vfloat d = load_or(x + i, count - i, centre) - centre;
            sums[v] = _mm256_fmadd_ps(d, squared ? d : spread(1), sums[v]);
        }
    }
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) / (float)count;
}

static void normalize(size_t count, const float *x, float *y, const qm_norm *norm)
{
    const qm_norm n = *norm;
    float mean = n.centred ? moment(count, x, 0, false) : 0;
    if (n.centred) /* a second round, for a mean that dwarfs the spread */
        mean += moment(count, x, mean, false);
    const float factor = 1 / _mm256_sqrt_ps(spread(moment(count, x, mean, true) + n.epsilon))[0];
    for (size_t i = 0; i < count; i += LANES)
        store_floats(y + i, count - i,
                     _mm256_fmadd_ps((load_floats(x + i, count - i) - mean) * factor,
                                     load_floats(n.scale + i, count - i),
                                     n.bias ? load_floats(n.bias + i, count - i) : spread(0)));
}

enum { STRIP_VECTORS = 8, STRIP = STRIP_VECTORS * LANES };

INLINE void weigh_strip(size_t rows, size_t stride, size_t count, const float *weights,
                        const float *matrix, float *y)
{
    vfloat sums[STRIP_VECTORS] = {0};
    for (size_t row = 0; row < rows; row++, matrix += stride) {
        UNROLL
        for (size_t v = 0; v < STRIP_VECTORS; v++)
            if (v * LANES < count)
                sums[v] =
                    _mm256_fmadd_ps(spread(weights[row]),
                                    load_floats(matrix + v * LANES, count - v * LANES), sums[v]);
    }
    UNROLL
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        if (v * LANES < count)
            store_floats(y + v * LANES, count - v * LANES, sums[v]);
}

static void weigh_rows(size_t rows, size_t columns, const float *weights, const float *matrix,
                       float *y)
{
    size_t first = 0;
    for (; first + STRIP <= columns; first += STRIP)
        weigh_strip(rows, columns, STRIP, weights, matrix + first, y + first);
    if (first < columns)
        weigh_strip(rows, columns, columns - first, weights, matrix + first, y + first);
}

static void dot_rows(size_t depth, size_t columns, const float *x, const float *matrix, float *y)
{
    for (size_t column = 0; column < columns; column++, matrix += depth) {
        vfloat sums = spread(0);
        for (size_t k = 0; k < depth; k += LANES)
            sums = _mm256_fmadd_ps(load_floats(x + k, depth - k),
                                   load_floats(matrix + k, depth - k), sums);
        y[column] = sum_of_lanes(sums);
    }
}

const qm_curve_kernels qm_curves_avx2 = {sigmoid, hyperbolic, gelu,       tanh_gelu,
                                         softmax, normalize,  weigh_rows, dot_rows};
