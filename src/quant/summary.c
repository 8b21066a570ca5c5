#include "quant/summary.h"

#include <math.h>
#include <string.h>

enum {
    HALF = QM_BINS / 2,
    FINEST_EXPONENT = -100,
    /* Zeros are many, and would wait for each other in one counter; so they go to a few spare ones.
     */
    SPARE = 16,
    COUNTERS = QM_BINS + SPARE,
    SPAN = 16 * 1024
};

static int exponent_for(qm_bounds range)
{
    const float reach = fminf(fmaxf(-range.min, range.max), QM_LARGEST_RANGE);
    return reach > 0 ? QM_MAX(ilogbf(reach) + 1 - ilogb(HALF), FINEST_EXPONENT) : FINEST_EXPONENT;
}

qm_summary qm_summary_with(qm_bounds range, uint64_t *bins)
{
    return (qm_summary){range, exponent_for(range), bins};
}

qm_summary qm_summary_make(uint64_t *bins)
{
    return qm_summary_with((qm_bounds){INFINITY, -INFINITY}, bins);
}

bool qm_summary_is_bounded(const qm_summary *summary)
{
    return summary->range.min > -QM_LARGEST_RANGE && summary->range.max < QM_LARGEST_RANGE;
}

qm_status qm_counter_init(qm_counter *counter, const qm_threads *threads, qm_arena *arena,
                          qm_error *err)
{
    *counter = (qm_counter){qm_kernels_for(qm_isa_best()), threads,
                            QM_NEW(arena, uint64_t, qm_threads_count(threads) * COUNTERS)};
    return counter->counts ? QM_OK : QM_NOMEM(err);
}

static void add_bins(uint64_t *into, const uint64_t *from, int doublings)
{
    for (int64_t bin = 0; bin < QM_BINS; bin++)
        into[((bin - HALF) >> QM_MIN(doublings, 32)) + HALF] += from[bin];
}

static void cover_range(qm_summary *summary)
{
    const int exponent = exponent_for(summary->range);
    if (exponent <= summary->exponent)
        return;
    uint64_t wider[QM_BINS] = {0};
    add_bins(wider, summary->bins, exponent - summary->exponent);
    memcpy(summary->bins, wider, sizeof wider);
    summary->exponent = exponent;
}

typedef struct {
    const float *values;
    size_t count;
    float per_bin;
    uint64_t *counts;
} count_job;

static void count_span(void *context, size_t item, size_t worker)
{
    enum { BATCH = 256 };
    const count_job *job = context;
    const float per_bin = job->per_bin;
    uint64_t *counts = job->counts + worker * COUNTERS;
    const size_t end = QM_MIN((item + 1) * SPAN, job->count);
    for (size_t first = item * SPAN; first < end; first += BATCH) {
        const int size = (int)QM_MIN(end - first, BATCH);
        const float *values = job->values + first;
        int32_t bins[BATCH];
        /* Without branches, so that it is vectorized. */
        for (int i = 0; i < size; i++) {
            const float place = values[i] == values[i] ? values[i] * per_bin : 0;
            const int32_t whole = (int32_t)place, skipped = -(place == 0);
            const int32_t bin = whole - (place < (float)whole) + HALF;
            bins[i] = (bin & ~skipped) | ((QM_BINS + (i & (SPARE - 1))) & skipped);
        }
        for (int i = 0; i < size; i++)
            counts[bins[i]]++;
    }
}

void qm_summary_add(qm_summary *summary, const float *values, size_t count,
                    const qm_counter *counter)
{
    counter->kernels.range(count, values, &summary->range);
    if (!summary->bins || !qm_summary_is_bounded(summary))
        return;
    cover_range(summary);
    const size_t spans = qm_divide_up(count, SPAN),
                 workers = spans > 1 ? qm_threads_count(counter->threads) : 1;
    memset(counter->counts, 0, workers * COUNTERS * sizeof *counter->counts);
    count_job job = {values, count, ldexpf(1, -summary->exponent), counter->counts};
    qm_threads_run(counter->threads, spans, count_span, &job);
    for (size_t worker = 0; worker < workers; worker++)
        for (size_t bin = 0; bin < QM_BINS; bin++)
            summary->bins[bin] += counter->counts[worker * COUNTERS + bin];
}

void qm_summary_merge(qm_summary *into, const qm_summary *from)
{
    into->range.min = fminf(into->range.min, from->range.min);
    into->range.max = fmaxf(into->range.max, from->range.max);
    if (!into->bins || !from->bins || !qm_summary_is_bounded(into))
        return;
    cover_range(into);
    add_bins(into->bins, from->bins, into->exponent - from->exponent);
}
