/* Number formats, and the affine map x = scale * (code - zero_point). */
#ifndef QM_SCHEME_FORMAT_H
#define QM_SCHEME_FORMAT_H

#include "base/dtype.h"
#include "kernels/requant.h"

typedef struct {
    float scale;
    int32_t zero_point;
} qm_affine;

enum { QM_ANY_BLOCK = -1 };

typedef struct {
    qm_dtype dtype;   /* how codes are stored */
    int32_t min, max; /* the codes in use, if they are integers */
    bool symmetric;   /* zero lies in the middle of the codes */
    bool per_channel;
    bool per_group;  /* of those channels, a grouped convolution's groups each share a scale */
    bool safe_pairs; /* two neighbouring weights never add up to more than 128 */
    bool power_of_two;
    int32_t block;        /* the weights that share a scale, or QM_ANY_BLOCK; else 0 */
    int significant_bits; /* of a bias that is stored as a short code and a shift; else 0 */
    float least_scale, most_scale; /* 0 where there is no bound */
    qm_affine fixed;               /* the only map allowed, unless its scale is 0 */
} qm_format;

/* How a range is chosen from what calibration saw. */
typedef enum {
    QM_OBSERVER_MINMAX,
    QM_OBSERVER_MSE,
    QM_OBSERVER_PERCENTILE,
    QM_OBSERVER_KL
} qm_observer;

/* Every code of an integer type of at most 32 bits, asymmetric and per tensor. */
qm_format qm_format_of(qm_dtype dtype);

/* Floats of 16 bits and more hold values as they are. */
static inline bool qm_has_scale(const qm_format *format)
{
    return !qm_dtype_is_float(format->dtype) || qm_dtype_bits(format->dtype) <= 8;
}

static inline int32_t qm_middle_code(const qm_format *format)
{
    return (int32_t)(((int64_t)format->min + format->max + 1) / 2);
}

/* The format that keeps the rules of both. False if no tensor can be in both. `out` may be NULL. */
bool qm_format_meet(const qm_format *a, const qm_format *b, qm_format *out);

/* The least scale from `wanted` up that the format allows, or else its largest. */
float qm_legal_scale(const qm_format *format, double wanted);

/* The map that covers low..high and holds zero exactly. Its scale is finite and positive for any
 * finite range, an empty one included. The format may fix it, or keep it too small to cover. */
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

/* The nearest whole number that has no more than the significant bits, with the sign. */
double qm_round_significant(double value, const qm_format *format);

/* The code in any format, as a number that the format's type holds exactly. */
double qm_code_for(float value, qm_affine affine, const qm_format *format, qm_rounding rounding);

#endif
