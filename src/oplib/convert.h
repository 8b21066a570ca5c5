/* Quantizing and dequantizing, at any granularity. */
#ifndef QM_OPLIB_CONVERT_H
#define QM_OPLIB_CONVERT_H

#include <stdbool.h>

#include <qmill/ops.h>

typedef enum { QM_PER_TENSOR, QM_PER_CHANNEL, QM_PER_TOKEN } qm_granularity;

typedef struct {
    const char *op;
    const qm_tensor *input, *scales, *zero_points, *out;
    qm_granularity per;
    int64_t axis;
    bool quantizes;
    int64_t min, max; /* if it quantizes */
} qm_conversion;

/* Checks all of it, and then carries it out. */
qm_status qm_ops_convert(const qm_conversion *r, qm_error *err);

#endif
