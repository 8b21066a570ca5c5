#include "kernels/curves.h"

#include "kernels/vector/vec.h"

/* A function of each lane, as a kernel. */
#define CURVE(name, function)                                                                      \
    static void name(size_t count, const float *x, float *y)                                       \
    {                                                                                              \
        size_t i = 0;                                                                              \
        for (; i + LANES <= count; i += LANES)                                                     \
            V(storeu_ps)(y + i, function(V(loadu_ps)(x + i)));                                     \
        if (i < count)                                                                             \
            store_floats(y + i, count - i, function(load_floats(x + i, count - i)));               \
    }

INLINE vfloat spread(float value)
{
    return V(set1_ps)(value);
}

INLINE vfloat polynomial(vfloat x, const float *coefficients, size_t count)
{
    vfloat sum = spread(coefficients[count - 1]);
    UNROLL
    for (size_t i = count - 1; i > 0; i--)
        sum = V(fmadd_ps)(sum, x, spread(coefficients[i - 1]));
    return sum;
}

static const float log2_e = 1.44269504F;
/* Adding it rounds to a whole number, and leaves that as a biased exponent in the lowest bits. */
static const float exponent_shift = 0x1.8p23F + 127;

/* exp(x) is power * (1 + rest). The power is 0 below -87.7 and infinite above 88.4. */
typedef struct {
    vfloat power, rest;
} exponential;

INLINE exponential split_exp(vfloat x)
{
    static const float taylor[] = {1.0F / 2,   1.0F / 6,   1.0F / 24,
                                   1.0F / 120, 1.0F / 720, 1.0F / 5040};
    const float log_2_head = 0x1.63p-1F, log_2_tail = -2.12194440e-4F;
    x = bound(x, (qm_bounds){-88, 89});
    const vfloat shifted = V(fmadd_ps)(x, spread(log2_e), spread(exponent_shift)),
                 n = shifted - exponent_shift;
    const vfloat r = V(fnmadd_ps)(n, spread(log_2_tail), V(fnmadd_ps)(n, spread(log_2_head), x));
    return (exponential){
        (vfloat)V(slli_epi32)((vint)shifted, 23),
        V(fmadd_ps)(r * r, polynomial(r, taylor, sizeof taylor / sizeof *taylor), r)};
}

INLINE vfloat exp_of(vfloat x)
{
    const exponential e = split_exp(x);
    return e.power * (e.rest + 1);
}

INLINE vfloat sigmoid_of(vfloat x)
{
    return 1 / (1 + exp_of(-x));
}

/* From exp(2x) - 1, which keeps its precision near zero. */
INLINE vfloat tanh_of(vfloat x)
{
    const exponential e = split_exp(2 * V(min_ps)(spread(10), size_of(x)));
    const vfloat grown = V(fmadd_ps)(e.power, e.rest, e.power - 1);
    return (vfloat)((vint)(grown / (grown + 2)) | ((vint)spread(-0.0F) & (vint)x));
}

/* 2^x for x up to 0, with half the operations of exp_of(). It is 0 from -126.5 down. The quintic is
 * a minimax fit, whose relative error is 1e-7. */
INLINE vfloat halvings_of(vfloat x)
{
    static const float quintic[] = {
        1, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151798F, 0.00132647423F};
    x = V(max_ps)(spread(-127), x);
    const vfloat shifted = x + exponent_shift;
    return (vfloat)V(slli_epi32)((vint)shifted, 23) *
           polynomial(x - (shifted - exponent_shift), quintic, sizeof quintic / sizeof *quintic);
}

/* max(x, 0) less |x| times the normal distribution's tail. The polynomial is a minimax fit to that
 * tail's logarithm up to 6, which leaves an error of 1.3e-7 in the result. */
INLINE vfloat gelu_of(vfloat x)
{
    static const float sextic[] = {-1,
                                   -1.15112768F,
                                   -0.459001816F,
                                   -0.0531052411F,
                                   0.00788569867F,
                                   -0.000711021807F,
                                   2.65748066e-05F};
    const vfloat size = V(min_ps)(spread(6), size_of(x));
    const vfloat tail = halvings_of(polynomial(size, sextic, sizeof sextic / sizeof *sextic));
    return V(fnmadd_ps)(size, tail, V(max_ps)(spread(0), x));
}

/* (1 + tanh(u)) / 2 is the sigmoid of 2u. */
INLINE vfloat tanh_gelu_of(vfloat x)
{
    const float linear = -2 * 0.79788456F, cubic = linear * 0.044715F;
    return x / (1 + exp_of(x * V(fmadd_ps)(x * x, spread(cubic), spread(linear))));
}

CURVE(sigmoid, sigmoid_of)
CURVE(hyperbolic, tanh_of)
CURVE(gelu, gelu_of)
CURVE(tanh_gelu, tanh_gelu_of)

/* The first `count` lanes of one vector, and the others of `rest`. */
INLINE vfloat blend(size_t count, vfloat first, vfloat rest)
{
    return (vfloat)(((vint)first & first_lanes(count)) | ((vint)rest & ~first_lanes(count)));
}

INLINE vfloat load_or(const float *x, size_t count, float filler)
{
    if (count >= LANES)
        return V(loadu_ps)(x);
    return blend(count, load_floats(x, count), spread(filler));
}

/* The three passes of a softmax, for `count` elements from `i` on. Each gives what it folds. */

INLINE vfloat add_mask(const qm_scores *s, size_t row, size_t i, size_t count, vfloat largest)
{
    const size_t at = row * s->columns + i;
    const vfloat mask =
        s->mask ? load_floats(s->mask + row * s->mask_stride + i, count) : spread(0);
    const vfloat score = V(fmadd_ps)(load_floats(s->x + at, count), spread(s->factor), mask);
    store_floats(s->y + at, count, score);
    return V(max_ps)(count < LANES ? blend(count, score, largest) : score, largest);
}

INLINE vfloat exponentiate(float *y, size_t count, float most, vfloat sums)
{
    const vfloat term = halvings_of((load_or(y, count, -__builtin_inff()) - most) * log2_e);
    store_floats(y, count, term);
    return sums + term;
}

INLINE void share_out(float *y, size_t count, float share, vint kept)
{
    store_floats(y, count, (vfloat)((vint)(load_floats(y, count) * share) & kept));
}

/* A pass waits for the end of the one before, so each takes several rows in turn. */
INLINE void softmax_rows(const qm_scores *s, size_t first, size_t end, float *folded)
{
    const size_t rest = s->columns % LANES, whole = s->columns - rest;
    for (size_t row = first; row < end; row++) {
        vfloat largest = spread(-__builtin_inff());
        for (size_t i = 0; i < whole; i += LANES)
            largest = add_mask(s, row, i, LANES, largest);
        folded[row - first] = largest_lane(rest ? add_mask(s, row, whole, rest, largest) : largest);
    }
    for (size_t row = first; row < end; row++) {
        float *y = s->y + row * s->columns;
        const float most = folded[row - first];
        vfloat sums = spread(0);
        for (size_t i = 0; i < whole; i += LANES)
            sums = exponentiate(y + i, LANES, most, sums);
        folded[row - first] = sum_of_lanes(rest ? exponentiate(y + whole, rest, most, sums) : sums);
    }
    for (size_t row = first; row < end; row++) {
        float *y = s->y + row * s->columns;
        const float share = 1 / folded[row - first];
        const bool cleared = s->clears_nan && __builtin_isnan(share);
        if (s->peaks)
            s->peaks[row] = cleared ? 0 : share;
        if (s->peaks && !cleared)
            continue;
        const vint kept = V(set1_epi32)(cleared ? 0 : -1);
        for (size_t i = 0; i < whole; i += LANES)
            share_out(y + i, LANES, share, kept);
        if (rest)
            share_out(y + whole, rest, share, kept);
    }
}

/* For rows that fill at most half of a vector, each lane takes one. */
INLINE void softmax_across(const qm_scores *s, size_t first, size_t columns)
{
    const float *x = s->x + first * columns;
    vfloat terms[LANES / 2] = {0}, largest = spread(-__builtin_inff()), sum = spread(0);
    for (size_t i = 0; i < columns; i++) {
        UNROLL
        for (size_t lane = 0; lane < LANES; lane++)
            terms[i][lane] = x[(first + lane < s->rows ? lane : 0) * columns + i];
        terms[i] *= s->factor;
        largest = V(max_ps)(terms[i], largest);
    }
    for (size_t i = 0; i < columns; i++)
        sum += terms[i] = halvings_of((terms[i] - largest) * log2_e);
    for (size_t i = 0; i < columns; i++) {
        const vfloat shares = terms[i] / sum;
        for (size_t lane = 0; lane < LANES && first + lane < s->rows; lane++)
            s->y[(first + lane) * columns + i] = shares[lane];
    }
}

static void softmax(const qm_scores *scores)
{
    enum { ROWS = 8 };
    const qm_scores s = *scores; /* a copy, which stores cannot alias */
    const bool across = s.columns <= LANES / 2 && !s.mask && !s.clears_nan && !s.peaks;
    for (size_t first = 0; across && first < s.rows; first += LANES)
        softmax_across(&s, first, s.columns);
    float folded[ROWS];
    for (size_t first = 0; !across && first < s.rows; first += ROWS)
        softmax_rows(&s, first, s.rows - first < ROWS ? s.rows : first + ROWS, folded);
}

INLINE vfloat add_power(vfloat sum, vfloat x, bool squared)
{
    return squared ? V(fmadd_ps)(x, x, sum) : V(add_ps)(sum, x);
}

/* The mean of x - centre, or of its square. Four sums hide the latency of adding. */
INLINE float moment(size_t count, const float *x, float centre, bool squared)
{
    vfloat sums[QUAD] = {0};
    size_t i = 0;
    for (; i + QUAD_LANES <= count; i += QUAD_LANES) {
        UNROLL
        for (size_t v = 0; v < QUAD; v++) {
            const vfloat d = V(loadu_ps)(x + i + v * LANES) - centre;
            sums[v] = add_power(sums[v], d, squared);
        }
    }
    for (; i < count; i += LANES) {
        const vfloat d = load_or(x + i, count - i, centre) - centre;
        sums[0] = add_power(sums[0], d, squared);
    }
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) / (float)count;
}

INLINE void rescale(const float *x, float *y, size_t i, size_t count, float mean, float factor,
                    qm_norm n)
{
    store_floats(y + i, count,
                 V(fmadd_ps)((load_floats(x + i, count) - mean) * factor,
                             load_floats(n.scale + i, count),
                             n.bias ? load_floats(n.bias + i, count) : spread(0)));
}

static void normalize(size_t count, const float *x, float *y, const qm_norm *norm)
{
    const qm_norm n = *norm;
    float mean = n.centred ? moment(count, x, 0, false) : 0;
    if (n.centred) /* a second round, for a mean that dwarfs the spread */
        mean += moment(count, x, mean, false);
    const float factor = 1 / V(sqrt_ps)(spread(moment(count, x, mean, true) + n.epsilon))[0];
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        rescale(x, y, i, LANES, mean, factor, n);
    if (i < count)
        rescale(x, y, i, count - i, mean, factor, n);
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
                sums[v] = V(fmadd_ps)(spread(weights[row]),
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
            sums = V(fmadd_ps)(load_floats(x + k, depth - k), load_floats(matrix + k, depth - k),
                               sums);
        y[column] = sum_of_lanes(sums);
    }
}

const qm_curve_kernels FORM(curves) = {sigmoid, hyperbolic, gelu,       tanh_gelu,
                                       softmax, normalize,  weigh_rows, dot_rows};
