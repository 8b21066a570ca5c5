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
    qm_response response;
    /* For each bin that is not empty, in rising order. */
    struct {
        float count, value, response, steepness; /* the slope, squared */
    } bins[QM_BINS];
    size_t bin_count;
} search;

static double steepness_at(qm_response response, double x)
{
    const double step = 1e-3 * (fabs(x) + 1e-3);
    return response.at
               ? pow((qm_respond(response, x + step) - qm_respond(response, x - step)) / (2 * step),
                     2)
               : 1;
}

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
    const double rounding = (double)affine.scale * affine.scale / 12,
                 bottom = qm_respond(s->response, low), top = qm_respond(s->response, high);
    double total = clipping_weight * (steepness_at(s->response, summary->range.min) *
                                          unseen_error(s->bottom_tail, summary->range.min - low) +
                                      steepness_at(s->response, summary->range.max) *
                                          unseen_error(s->top_tail, high - summary->range.max));
    for (size_t i = 0; i < s->bin_count; i++) {
        const double value = s->bins[i].value, response = s->bins[i].response;
        const double clipped = value < low ? bottom - response : value > high ? response - top : 0;
        total += s->bins[i].count * (s->bins[i].steepness * QM_MIN(rounding, value * value) +
                                     clipping_weight * clipped * clipped);
    }
    return total;
}

static void list_bins(search *s)
{
    const double width = ldexp(1, s->summary->exponent);
    for (int bin = 0; bin < QM_BINS; bin++) {
        const double value = value_of_bin(s->summary, bin, width);
        if (s->summary->bins[bin] == 0)
            continue;
        s->bins[s->bin_count].count = (float)s->summary->bins[bin];
        s->bins[s->bin_count].value = (float)value;
        s->bins[s->bin_count].response = (float)qm_respond(s->response, value);
        s->bins[s->bin_count++].steepness = (float)steepness_at(s->response, value);
    }
}

/* Tries each end in turn, from twice the extreme down to 1/16 of it. */
static qm_bounds least_error(const qm_summary *summary, const qm_format *format, qm_bounds limits,
                             qm_response response)
{
    const qm_bounds seen = summary->range;
    search s = {summary, format, seen.min > limits.min ? tail_length(summary, -1) : 0,
                seen.max < limits.max ? tail_length(summary, 1) : 0, .response = response};
    list_bins(&s);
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

/* The outer edge of the bin where so many values lie beyond, from one end. */
static float cut_tail(const qm_summary *summary, int direction, double beyond)
{
    int bin = direction > 0 ? QM_BINS - 1 : 0;
    for (int i = 1; i < QM_BINS / 2 && (beyond -= (double)summary->bins[bin]) >= 0; i++)
        bin -= direction;
    const int edge = bin - QM_BINS / 2 + (direction > 0);
    return ldexpf((float)edge, summary->exponent);
}

static qm_bounds most_values(const qm_summary *summary)
{
    const double cut_share = 1e-5; /* at each end */
    double count = 0;
    for (int bin = 0; bin < QM_BINS; bin++)
        count += (double)summary->bins[bin];
    return (qm_bounds){fmaxf(cut_tail(summary, -1, cut_share * count), summary->range.min),
                       fminf(cut_tail(summary, 1, cut_share * count), summary->range.max)};
}

/* From the values, with the tails folded into the last bins that have codes, to what the codes make
 * of those within the range: each spreads its count evenly over its bins that are not empty. */
static double divergence(const qm_summary *summary, const qm_format *format, qm_bounds range)
{
    const qm_affine affine = qm_affine_for_range(format, range.min, range.max);
    const double width = ldexp(1, summary->exponent), middle = QM_BINS / 2.0;
    const int first = (int)fmax(floor(range.min / width) + middle, 0),
              last = (int)fmin(floor(range.max / width) + middle, QM_BINS - 1);
    double folded[QM_BINS] = {0}, all = 0, within = 0, total = 0;
    for (int bin = 0; bin < QM_BINS; bin++) {
        folded[QM_MIN(QM_MAX(bin, first), last)] += (double)summary->bins[bin];
        all += (double)summary->bins[bin];
    }
    for (int start = first, end; start <= last; start = end) {
        const int32_t code = qm_encode((float)value_of_bin(summary, start, width), affine, format);
        double count = 0, filled = 0;
        for (end = start; end <= last && qm_encode((float)value_of_bin(summary, end, width), affine,
                                                   format) == code;
             end++) {
            count += (double)summary->bins[end];
            filled += folded[end] > 0;
        }
        for (int bin = start; bin < end; bin++)
            total +=
                folded[bin] > 0 ? folded[bin] * log(folded[bin] * filled / fmax(count, 0.5)) : 0;
        within += count;
    }
    return total / all + log(within / all);
}

static qm_bounds least_divergence(const qm_summary *summary, const qm_format *format)
{
    const float reach = fmaxf(-summary->range.min, summary->range.max);
    qm_bounds best = summary->range;
    double least = INFINITY;
    for (int i = 0; i < OCTAVES_DOWN * STEPS_PER_OCTAVE; i++) {
        const float end = reach * exp2f((float)-i / STEPS_PER_OCTAVE);
        const qm_bounds range = {fmaxf(summary->range.min, -end), fminf(summary->range.max, end)};
        const double own = range.min <= range.max ? divergence(summary, format, range) : INFINITY;
        if (own < least && isfinite(own)) {
            least = own;
            best = range;
        }
    }
    return best;
}

qm_affine qm_observe(const qm_summary *summary, qm_observer observer, const qm_format *format,
                     qm_bounds limits, qm_response response)
{
    qm_summary within = *summary;
    within.range =
        (qm_bounds){fmaxf(summary->range.min, limits.min), fminf(summary->range.max, limits.max)};
    qm_bounds range = summary->range;
    if (range.min > range.max)
        range = (qm_bounds){0, 0};
    else if (observer != QM_OBSERVER_MINMAX && qm_dtype_is_float(format->dtype))
        range = (qm_bounds){2 * range.min, 2 * range.max}; /* headroom costs a float no precision */
    else if (observer != QM_OBSERVER_MINMAX && within.range.min <= within.range.max)
        range = observer == QM_OBSERVER_MSE  ? least_error(&within, format, limits, response)
                : observer == QM_OBSERVER_KL ? least_divergence(&within, format)
                                             : most_values(&within);
    return qm_affine_for_range(format, range.min, range.max);
}
