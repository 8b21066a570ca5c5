/* Integer number formats, and the affine map x = scale * (code - zero_point). */
#ifndef QM_SCHEME_FORMAT_H
#define QM_SCHEME_FORMAT_H

#include "base/dtype.h"
#include "kernels/requant.h"

typedef struct {
    qm_dtype dtype;   /* how codes are stored */
    int32_t min, max; /* the codes in use */
    bool symmetric;   /* zero lies in the middle of the codes */
    bool per_channel;
    bool safe_pairs; /* two neighbouring weights never add up to more than 128 */
} qm_format;

typedef struct {
    float scale;
    int32_t zero_point;
} qm_affine;

/* How a range is chosen from what calibration saw. */
typedef enum { QM_OBSERVER_MINMAX, QM_OBSERVER_MSE } qm_observer;

/* Every code of an integer type of at most 32 bits, asymmetric and per tensor. */
qm_format qm_format_of(qm_dtype dtype);

static inline bool qm_format_equal(const qm_format *a, const qm_format *b)
{
    return a->dtype == b->dtype && a->min == b->min && a->max == b->max &&
           a->symmetric == b->symmetric && a->per_channel == b->per_channel &&
           a->safe_pairs == b->safe_pairs;
}

/* The map that covers low..high and holds zero exactly. Its scale is finite and positive for any
 * finite range, an empty one included. */
qm_affine qm_affine_for_range(const qm_format *format, float low, float high);

/* As ONNX's QuantizeLinear: divide, round ties to even, shift, saturate. Codes of up to 16 bits. */
static inline int32_t qm_encode(float value, qm_affine affine, const qm_format *format)
{
    return qm_clamp(qm_round_even(value / affine.scale) + affine.zero_point, format->min,
                    format->max);
}

static inline float qm_decode(int32_t code, qm_affine affine)
{
    return (float)((int64_t)code - affine.zero_point) * affine.scale;
}

#endif
