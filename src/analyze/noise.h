/* The signal-to-quantization-noise ratio, summed over samples. */
#ifndef QM_ANALYZE_NOISE_H
#define QM_ANALYZE_NOISE_H

#include <math.h>

#include "base/tensor.h"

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

/* A detector may find another number of boxes. All of that result then counts as error. */
static inline void qm_noise_add_tensor(qm_noise *sums, const qm_tensor *wanted,
                                       const qm_tensor *got, size_t count)
{
    const bool comparable = qm_shape_equal(&wanted->shape, &got->shape);
    qm_noise own = *sums;
    if (comparable && wanted->dtype == QM_FLOAT32 && got->dtype == QM_FLOAT32)
        for (size_t i = 0; i < count; i++)
            qm_noise_add(&own, ((const float *)wanted->data)[i], ((const float *)got->data)[i]);
    else
        for (size_t i = 0; i < count; i++)
            qm_noise_add(&own, qm_tensor_double(wanted, i),
                         comparable ? qm_tensor_double(got, i) : 0);
    *sums = own;
}

static inline double qm_decibels(qm_noise sums)
{
    return sums.noise == 0 ? INFINITY : 10 * log10(sums.signal / sums.noise);
}

#endif
