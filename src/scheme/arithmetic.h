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
    QM_RULE_COUNT
} qm_requant_rule;

typedef enum { QM_ROUND_HALF_EVEN, QM_ROUNDING_COUNT } qm_rounding;

/* As target files and model metadata spell them. */
extern const char *const qm_requant_rule_names[QM_RULE_COUNT];
extern const char *const qm_rounding_names[QM_ROUNDING_COUNT];

/* What QDQ cannot say about a node. A zeroed one is ONNX Runtime's arithmetic, on no platform. */
typedef struct {
    const char *platform;
    qm_rounding rounding;
    qm_requant_rule rule;
} qm_placement;

/* The factor from a sum of products to the output's codes: (input * weight) / output. The parts
 * stay apart because the rules form it in different precisions. */
typedef struct {
    float input, output;
    const float *weight; /* one per channel, or one for all */
    size_t weight_count;
} qm_ratio;

/* Sets the kind and the per-channel arrays of `requant`, padded for the kernels. */
qm_status qm_requant_prepare(qm_requant *requant, qm_requant_rule rule, const qm_ratio *ratio,
                             size_t channels, qm_arena *arena, qm_error *err);

qm_add_params qm_add_prepare(qm_affine a, qm_affine b, qm_affine sum, const qm_format *format);

#endif
