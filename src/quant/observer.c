#include "quant/observer.h"

#include <math.h>

enum { STEPS_PER_OCTAVE = 16, OCTAVES_UP = 1, OCTAVES_DOWN = 4, ROUNDS = 2, TAIL_VALUES = 16 };

/* Rounding errors are independent, and later layers average them away. Clipping errors all have one
 * sign and come in clusters, on the strongest features, so they count for more. */
static const double clipping_weight = 16;

typedef struct {
    const qm_summary *summary;
    const qm_format *format;
    double bottom_tail, top_tail; /* the mean distance by which new values pass the extremes */
} search;

static double value_of_bin(const qm_summary *summary, int bin, double width)
{
    return QM_MIN(QM_MAX((bin - QM_BINS / 2.0 + 0.5) * width, summary->range.min),
                  summary->range.max);
}

/* The mean distance of the outermost values from the last of them. */
static double tail_length(const qm_summary *summary, int direction)
{
    const double width = ldexp(1, summary->exponent);
    double sum = 0, last = 0;
    uint64_t count = 0;
    for (int i = 0; i < QM_BINS / 2 && count < TAIL_VALUES; i++) {
        const int bin = direction > 0 ? QM_BINS - 1 - i : i;
        const uint64_t taken = QM_MIN(summary->bins[bin], TAIL_VALUES - count);
        last = taken ? fabs(value_of_bin(summary, bin, width)) : last;
        sum += (double)taken * last;
        count += taken;
    }
    return count ? fmax(sum / (double)count - last, 0) : 0;
}

/* Among as many samples again, about one value passes the extreme, by an exponential amount. This
 * is the mean square of what it loses to codes that end `room` beyond that extreme. */
static double unseen_error(double tail, double room)
{
    if (tail == 0)
        return 0;
    return room > 0 ? 2 * tail * tail * exp(-room / tail) : room * room + 2 * tail * (tail - room);
}

static double squared_error(const search *s, qm_bounds range)
{
    const qm_summary *summary = s->summary;
    const qm_affine affine = qm_affine_for_range(s->format, range.min, range.max);
    const double low = qm_decode(s->format->min, affine), high = qm_decode(s->format->max, affine);
    const double width = ldexp(1, summary->exponent),
                 rounding = (double)affine.scale * affine.scale / 12;
    double total = clipping_weight * (unseen_error(s->bottom_tail, summary->range.min - low) +
                                      unseen_error(s->top_tail, high - summary->range.max));
    for (int bin = 0; bin < QM_BINS; bin++) {
        if (summary->bins[bin] == 0)
            continue;
        const double value = value_of_bin(summary, bin, width);
        const double clipped = value < low ? low - value : value > high ? value - high : 0;
        total += (double)summary->bins[bin] *
                 (QM_MIN(rounding, value * value) + clipping_weight * clipped * clipped);
    }
    return total;
}

/* Tries each end in turn, from twice the extreme down to 1/16 of it. */
static qm_bounds least_error(const qm_summary *summary, const qm_format *format, qm_bounds limits)
{
    const qm_bounds seen = summary->range;
    const search s = {summary, format, seen.min > limits.min ? tail_length(summary, -1) : 0,
                      seen.max < limits.max ? tail_length(summary, 1) : 0};
    qm_bounds best = seen;
    double least = squared_error(&s, best);
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        const bool moves_top = seen.max > 0 && (format->symmetric || turn % 2 == 0);
        const bool moves_bottom = seen.min < 0 && (format->symmetric || turn % 2 == 1);
        qm_bounds range = best;
        for (int i = OCTAVES_UP * STEPS_PER_OCTAVE;
             (moves_top || moves_bottom) && i > -OCTAVES_DOWN * STEPS_PER_OCTAVE; i--) {
            const float share = exp2f((float)i / STEPS_PER_OCTAVE);
            range.max = moves_top ? fminf(seen.max * share, limits.max) : range.max;
            range.min = moves_bottom ? fmaxf(seen.min * share, limits.min) : range.min;
            const double error = squared_error(&s, range);
            if (error < least) {
                least = error;
                best = range;
            }
        }
    }
    return best;
}

qm_affine qm_observe(const qm_summary *summary, qm_observer observer, const qm_format *format,
                     qm_bounds limits)
{
    qm_summary within = *summary;
    within.range =
        (qm_bounds){fmaxf(summary->range.min, limits.min), fminf(summary->range.max, limits.max)};
    qm_bounds range = summary->range;
    if (range.min > range.max)
        range = (qm_bounds){0, 0};
    else if (observer == QM_OBSERVER_MSE && qm_dtype_is_float(format->dtype))
        range = (qm_bounds){2 * range.min, 2 * range.max}; /* headroom costs a float no precision */
    else if (observer == QM_OBSERVER_MSE && within.range.min <= within.range.max)
        range = least_error(&within, format, limits);
    return qm_affine_for_range(format, range.min, range.max);
}
