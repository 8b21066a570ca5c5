/* The signal-to-quantization-noise ratio, summed over samples. */
#ifndef QM_ANALYZE_NOISE_H
#define QM_ANALYZE_NOISE_H

#include <math.h>

#include "base/memory.h"

typedef struct {
    double signal, noise;
} qm_noise;

/* An infinity or a NaN that both sides have is no error, and no signal either. */
static inline void qm_noise_add(qm_noise *sums, double wanted, double got)
{
    if (!isfinite(wanted) && (wanted == got || (isnan(wanted) && isnan(got))))
        return;
    const double error = wanted - got;
    sums->signal += isfinite(wanted) ? wanted * wanted : 0;
    sums->noise += isnan(error) ? INFINITY : error * error;
}

/* NULL if there is no memory. */
static inline const qm_tensor_report *qm_noise_report(const qm_noise *sums, const char *name,
                                                      qm_arena *arena)
{
    const qm_tensor_report report = {qm_arena_string(arena, name),
                                     sums->noise == 0 ? INFINITY
                                                      : 10 * log10(sums->signal / sums->noise)};
    return report.name ? qm_arena_copy(arena, &report, 1, sizeof report) : NULL;
}

#endif
