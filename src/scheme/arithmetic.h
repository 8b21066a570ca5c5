/* The rules by which devices rescale integer results, as parameters for the kernels. */
#ifndef QM_SCHEME_ARITHMETIC_H
#define QM_SCHEME_ARITHMETIC_H

#include "base/memory.h"
#include "kernels/requant.h"
#include "scheme/format.h"

/* docs/arithmetic.md defines each. */
typedef enum {
    QM_RULE_FLOAT,

    QM_RULE_SINGLE_ROUNDING,
    QM_RULE_DOUBLE_ROUNDING,
    QM_RULE_DEQUANTIZE, /* there are no integer operators but the sums of products */
    QM_RULE_COUNT
} qm_requant_rule;

typedef enum { QM_ADD_BY_RULE, QM_ADD_SHIFT_UP, QM_ADD_SHIFT_AWAY, QM_ADD_RULE_COUNT } qm_add_rule;

/* As target files and model metadata spell them. */
extern const char *const qm_requant_rule_names[QM_RULE_COUNT];
extern const char *const qm_add_rule_names[QM_ADD_RULE_COUNT];
extern const char *const qm_rounding_names[QM_ROUNDING_COUNT];

enum { QM_MULTIPLIER_BITS = 31 };

typedef struct {
    qm_rounding rounding; /* of a float that becomes a code */
    qm_requant_rule requantize;
    int multiplier_bits; /* 0 for all QM_MULTIPLIER_BITS */
    qm_add_rule add;
    bool reciprocal; /* it multiplies by the reciprocal of a scale, where ONNX divides */
} qm_arithmetic;

/* Whether floats become codes as QuantizeLinear says. */
static inline bool qm_encodes_as_onnx(const qm_arithmetic *arithmetic)
{
    return arithmetic->rounding == QM_ROUND_HALF_EVEN && !arithmetic->reciprocal;
}

static inline float qm_divide_by(float value, float scale, const qm_arithmetic *arithmetic)
{
    return arithmetic->reciprocal ? value * (1 / scale) : value / scale;
}

static inline bool qm_rule_is_integer(qm_requant_rule rule)
{
    return rule == QM_RULE_SINGLE_ROUNDING || rule == QM_RULE_DOUBLE_ROUNDING;
}

/* The factor from a sum of products to the output's codes: (input * weight) / output. The parts
 * stay apart because the rules form it in different precisions. */
typedef struct {
    float input, output;
    const float *weight; /* one per channel, or one for all */
    size_t weight_count;
} qm_ratio;

/* Sets the kind and the per-channel arrays of `requant`, padded for the kernels. */
qm_status qm_requant_prepare(qm_requant *requant, const qm_arithmetic *arithmetic,
                             const qm_ratio *ratio, size_t channels, qm_arena *arena,
                             qm_error *err);

qm_add_params qm_add_prepare(qm_affine a, qm_affine b, qm_affine sum, const qm_format *format);

/* Whether Add is done in integers alone, with the parameters that follow. */
static inline bool qm_adds_in_integers(const qm_arithmetic *arithmetic)
{
    return arithmetic->add != QM_ADD_BY_RULE || qm_rule_is_integer(arithmetic->requantize);
}

qm_fixed_add qm_fixed_add_prepare(const qm_arithmetic *arithmetic, qm_affine a, qm_affine b,
                                  qm_affine sum, const qm_format *format);

#endif
