#include <float.h>
#include <math.h>

#include "ops/formulas.h"
#include "quant/modes/storage.h"

enum { LANES = 8 };

/* The distance from the zero point to the nearest code, without branches. */
static float steps_of(float weight, float factor, qm_bounds codes)
{
    const float no_fraction_bits = 0x1.8p23F;
    const float shifted = qm_clamp_float(weight * factor, codes.min, codes.max) + no_fraction_bits;
    return shifted - no_fraction_bits;
}

typedef struct {
    float factor; /* from weights to steps */
    int32_t zero_point;
} grid;

static qm_bounds steps_within(grid g, int32_t last)
{
    return (qm_bounds){(float)-g.zero_point, (float)(last - g.zero_point)};
}

/* The grid on which the range spans `more` steps than there are. */
static grid grid_for(qm_bounds range, int32_t last, bool centred, float more)
{
    const int32_t middle = (last + 1) / 2;
    const float extreme = range.max > -range.min ? range.max : range.min;
    if (centred) /* the side with one code more goes to the extreme */
        return (grid){-((float)middle + more / 2) / extreme, middle};
    const float factor = ((float)last + more) / (range.max - range.min);
    return (grid){factor, qm_clamp(qm_round_even(-range.min * factor - more / 2), 0, last)};
}

/* The scale with the least squared error for the grid's codes, and how much of the weights' squares
 * it explains. Sums are kept by lane so that the loop vectorizes. */
static float fit_scale(const float *weights, const float *importances, size_t count, grid g,
                       int32_t last, float *explained)
{
    const qm_bounds codes = steps_within(g, last);
    float products[LANES] = {0}, squares[LANES] = {0};
    for (size_t first = 0; first < count; first += LANES) {
        for (size_t i = 0; i < LANES; i++) {
            const float steps = steps_of(weights[first + i], g.factor, codes);
            const float counted = steps * importances[first + i];
            products[i] += counted * weights[first + i];
            squares[i] += counted * steps;
        }
    }
    for (size_t i = 1; i < LANES; i++) {
        products[0] += products[i];
        squares[0] += squares[i];
    }
    const float scale = products[0] / squares[0];
    *explained = scale * products[0];
    return scale;
}

qm_affine qm_round_block(const float *weights, size_t count, int bits, bool centred,
                         const float *importances, uint8_t *codes)
{
    static const float stretches[] = {0, -0.9F, -0.6F, -0.3F, 0.3F, 0.6F, 0.9F, 1.2F};
    const int32_t last = (1 << bits) - 1;
    qm_bounds range = {0, 0};
    for (size_t i = 0; i < count; i++)
        range = (qm_bounds){QM_MIN(weights[i], range.min), QM_MAX(weights[i], range.max)};
    range = (qm_bounds){QM_MAX(range.min, -FLT_MAX / 2), QM_MIN(range.max, FLT_MAX / 2)};
    range.max = QM_MAX(range.max, QM_LEAST_INPUT);

    grid best = grid_for(range, last, centred, 0);
    float scale = 1 / best.factor, most = 0;
    for (size_t i = 0; importances && i < QM_COUNT(stretches); i++) {
        const grid g = grid_for(range, last, centred, stretches[i]);
        float explained;
        const float fitted = fit_scale(weights, importances, count, g, last, &explained);
        if (explained > most && isfinite(explained)) {
            most = explained;
            best = g;
            scale = fitted;
        }
    }
    for (size_t i = 0; i < count; i++)
        codes[i] = (uint8_t)((int32_t)steps_of(weights[i], best.factor, steps_within(best, last)) +
                             best.zero_point);
    return (qm_affine){scale, best.zero_point};
}
