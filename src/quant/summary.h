/* A fixed-size summary of all the values that a tensor has had. */
#ifndef QM_QUANT_SUMMARY_H
#define QM_QUANT_SUMMARY_H

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/kernels.h"

enum { QM_BINS = 4096 };

/* Bin b counts the values from (b - QM_BINS / 2) * 2^exponent up to the next bin. As the edges are
 * anchored at zero and the width is a power of two, widening only adds neighbours together, so
 * summaries merge exactly and in any order. Zeros, which always have a code, are not counted. */
typedef struct {
    qm_bounds range; /* min > max while it is empty */
    int exponent;
    uint64_t *bins; /* NULL if only the range is kept */
} qm_summary;

/* Beyond this, a range is taken for a mask or an overflow. The bins stop counting. */
#define QM_LARGEST_RANGE 1e18F

/* `bins` is QM_BINS zeros, or NULL. */
qm_summary qm_summary_make(uint64_t *bins);
/* One whose bins, if any, hold the counts of values with this range. */
qm_summary qm_summary_with(qm_bounds range, uint64_t *bins);
bool qm_summary_is_bounded(const qm_summary *summary);

typedef struct {
    qm_kernels kernels;
    const qm_threads *threads;
    uint64_t *counts; /* each worker's own */
} qm_counter;

qm_status qm_counter_init(qm_counter *counter, const qm_threads *threads, qm_arena *arena,
                          qm_error *err);
/* NaN is passed over. */
void qm_summary_add(qm_summary *summary, const float *values, size_t count,
                    const qm_counter *counter);
void qm_summary_merge(qm_summary *into, const qm_summary *from);

#endif
