#include "quant/observer.h"

#include <math.h>

enum { CANDIDATES = 64, ROUNDS = 2 };

/* Rounding errors are independent, and later layers average them away. Clipping errors all have one
 * sign and come in clusters, on the strongest features, so they count for more. */
static const double clipping_weight = 16;

static double squared_error(const qm_summary *summary, const qm_format *format, qm_bounds range)
{
    const qm_affine affine = qm_affine_for_range(format, range.min, range.max);
    const double low = qm_decode(format->min, affine), high = qm_decode(format->max, affine);
    const double width = ldexp(1, summary->exponent),
                 rounding = (double)affine.scale * affine.scale / 12;
    double total = 0;
    for (int bin = 0; bin < QM_BINS; bin++) {
        if (summary->bins[bin] == 0)
            continue;
        const double centre = (bin - QM_BINS / 2.0 + 0.5) * width;
        const double value = QM_MIN(QM_MAX(centre, summary->range.min), summary->range.max);
        const double clipped = value < low ? low - value : value > high ? value - high : 0;
        total += (double)summary->bins[bin] *
                 (QM_MIN(rounding, value * value) + clipping_weight * clipped * clipped);
    }
    return total;
}

/* Tries each end in turn, from the extreme down to 1/16 of it. */
static qm_bounds least_error(const qm_summary *summary, const qm_format *format)
{
    qm_bounds best = summary->range;
    double least = squared_error(summary, format, best);
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        const bool moves_top = format->symmetric || turn % 2 == 0;
        const bool moves_bottom = format->symmetric || turn % 2 == 1;
        if (!(moves_top && summary->range.max > 0) && !(moves_bottom && summary->range.min < 0))
            continue;
        qm_bounds range = best;
        for (int i = 0; i < CANDIDATES; i++) {
            const float share = exp2f(-4.0F * (float)i / CANDIDATES);
            range.max = moves_top ? summary->range.max * share : range.max;
            range.min = moves_bottom ? summary->range.min * share : range.min;
            const double error = squared_error(summary, format, range);
            if (error < least) {
                least = error;
                best = range;
            }
        }
    }
    return best;
}

qm_affine qm_observe(const qm_summary *summary, qm_observer observer, const qm_format *format)
{
    qm_bounds range = summary->range;
    if (range.min > range.max)
        range = (qm_bounds){0, 0};
    else if (observer == QM_OBSERVER_MSE)
        range = least_error(summary, format);
    return qm_affine_for_range(format, range.min, range.max);
}
