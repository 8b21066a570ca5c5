#include "quant/fit/guide.h"

#include <math.h>

#include "ops/formulas.h"
#include "quant/pairs.h"

static size_t rows_per_group(const qm_guide *guide)
{
    return guide->unfolding.rows / guide->unfolding.groups;
}

/* Up to QM_LANES rows of one group. */
typedef struct {
    const qm_curvature *curvature;
    size_t first, in_group, count;
    float *scratch;
} strip;

static size_t strip_count(const qm_guide *guide)
{
    return guide->unfolding.groups * qm_divide_up(rows_per_group(guide), QM_LANES);
}

static strip strip_at(const qm_guide *guide, size_t item, size_t worker)
{
    const size_t rows = rows_per_group(guide), strips = qm_divide_up(rows, QM_LANES),
                 group = item / strips, in_group = item % strips * QM_LANES;
    return (strip){&guide->curvatures[group], group * rows + in_group, in_group,
                   QM_MIN(QM_LANES, rows - in_group),
                   guide->scratch + worker * QM_LANES * guide->unfolding.depth};
}

static qm_grid copy_strip(strip s, qm_grid from, qm_grid to)
{
    memcpy(qm_row(to, s.first), qm_row(from, s.first), s.count * from.stride * sizeof(float));
    return qm_rows(to, s.first, s.count);
}

static void refit_strip(void *context, size_t item, size_t worker)
{
    const qm_guide *guide = context;
    const strip s = strip_at(guide, item, worker);
    qm_refit(s.curvature, &guide->algebra->kernels, copy_strip(s, guide->exact, guide->refitted),
             s.in_group, s.scratch);
}

void qm_guide_refit(const qm_guide *guide)
{
    qm_threads_run(guide->algebra->threads, strip_count(guide), refit_strip, (void *)guide);
}

/* ---- Ranges ---- */

/* Sums are kept by lane, and nothing branches, so that the loop vectorizes. */
static double row_error(const float *weights, const float *importances, size_t count, qm_affine map,
                        const qm_format *format)
{
    enum { LANES = 8 };
    const float no_fraction_bits = 0x1.8p23F, factor = 1 / map.scale,
                low = (float)(format->min - map.zero_point),
                high = (float)(format->max - map.zero_point);
    float sums[LANES] = {0};
    for (size_t first = 0; first < count; first += LANES) {
        for (size_t i = 0; i < QM_MIN(LANES, count - first); i++) {
            const float steps = weights[first + i] * factor,
                        shifted = qm_clamp_float(steps, low, high) + no_fraction_bits,
                        error = steps - (shifted - no_fraction_bits);
            sums[i] += importances[first + i] * error * error;
        }
    }
    for (size_t i = 1; i < LANES; i++)
        sums[0] += sums[i];
    return (double)sums[0] * map.scale * map.scale;
}

static double rows_error(const qm_guide *guide, size_t first, size_t count, qm_bounds range)
{
    const qm_affine map = qm_affine_for_range(guide->format, range.min, range.max);
    double total = 0;
    for (size_t n = first; n < first + count; n++) {
        const qm_curvature *curvature = &guide->curvatures[n / rows_per_group(guide)];
        total += curvature->unit * row_error(qm_row(guide->refitted, n), curvature->importances,
                                             curvature->depth, map, guide->format);
    }
    return total;
}

typedef struct {
    const qm_guide *guide;
    qm_bounds *ranges;
    size_t rows; /* that share a range */
} range_job;

/* Shrinks the range step by step, until the error is well past its least. */
static void fit_range(void *context, size_t item, size_t worker)
{
    (void)worker;
    enum { MOST_STEPS = 96 };
    const float step = 0.95F;
    const double given_up = 1.5;
    const range_job *job = context;
    const qm_guide *guide = job->guide;
    const size_t first = item * job->rows;
    qm_bounds range = {0, 0};
    guide->algebra->kernels.range(job->rows * guide->refitted.stride,
                                  qm_row(guide->refitted, first), &range);
    job->ranges[item] = range;
    double least = INFINITY;
    for (int i = 0; i < MOST_STEPS && least > 0; i++) {
        const double error = rows_error(guide, first, job->rows, range);
        if (!(error < given_up * least))
            break;
        if (error < least) {
            least = error;
            job->ranges[item] = range;
        }
        const float reach = fmaxf(-range.min, range.max) * step;
        range = (qm_bounds){fmaxf(range.min, -reach), fminf(range.max, reach)};
    }
}

void qm_guide_ranges(const qm_guide *guide, qm_bounds *ranges, size_t count)
{
    range_job job = {guide, ranges, guide->unfolding.rows / count};
    qm_threads_run(guide->algebra->threads, count, fit_range, &job);
}

/* ---- Rounding ---- */

typedef struct {
    const qm_guide *guide;
    const qm_affine *maps;
    size_t map_count;
    qm_pairing pairing;
    size_t first;  /* the row at which a strip starts */
    bool *settled; /* along the depth */
} rounding;

/* The codes that are safe beside a neighbour's. They always include zero. */
static void mind_neighbour(const rounding *r, size_t row, size_t k, qm_format *codes)
{
    if (k >= r->guide->unfolding.depth || !r->settled[k])
        return;
    const int32_t other =
        qm_encode(qm_row(r->guide->rounded, row)[k], r->maps[row % r->map_count], r->guide->format);
    codes->min = QM_MAX(codes->min, INT8_MIN - other);
    codes->max = QM_MIN(codes->max, -INT8_MIN - other);
}

static void settle(void *user, size_t k, size_t rows, float *values)
{
    const rounding *r = user;
    for (size_t i = 0; i < rows; i++) {
        const size_t row = r->first + i;
        const qm_affine map = r->maps[row % r->map_count];
        qm_format codes = *r->guide->format;
        if (r->pairing == QM_PAIRS_ANYWHERE || (r->pairing == QM_PAIRS_FROM_EVEN && k % 2 == 1))
            mind_neighbour(r, row, k - 1, &codes);
        if (r->pairing == QM_PAIRS_ANYWHERE || (r->pairing == QM_PAIRS_FROM_EVEN && k % 2 == 0))
            mind_neighbour(r, row, k + 1, &codes);
        values[i] = qm_decode(qm_encode(values[i], map, &codes), map);
    }
    r->settled[k] = true;
}

static void round_strip(void *context, size_t item, size_t worker)
{
    rounding r = *(const rounding *)context;
    const qm_guide *guide = r.guide;
    const strip s = strip_at(guide, item, worker);
    r.first = s.first;
    r.settled = memset(guide->settled + worker * s.curvature->depth, 0, s.curvature->depth);
    qm_compensate(s.curvature, &guide->algebra->kernels,
                  copy_strip(s, guide->refitted, guide->rounded), settle, &r, s.scratch);
}

void qm_guide_round(const qm_guide *guide, const qm_affine *maps, size_t count, float *rounded)
{
    rounding r = {guide, maps, count,
                  .pairing =
                      guide->format->safe_pairs ? qm_pairing_of(guide->layer) : QM_PAIRS_NOWHERE};
    qm_threads_run(guide->algebra->threads, strip_count(guide), round_strip, &r);
    qm_rows_to_weights(&guide->unfolding, guide->rounded, rounded);
}

void qm_guide_bias(const qm_guide *guide, const float *rounded, double *bias)
{
    const size_t depth = guide->unfolding.depth;
    qm_weights_to_rows(&guide->unfolding, rounded, guide->rounded);
    for (size_t n = 0; n < guide->unfolding.rows; n++) {
        const double *means = guide->input_means + n / rows_per_group(guide) * depth;
        bias[n] += guide->error_means[n];
        for (size_t k = 0; k < depth; k++)
            bias[n] += (qm_row(guide->exact, n)[k] - qm_row(guide->rounded, n)[k]) * means[k];
    }
}
