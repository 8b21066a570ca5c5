#include "scheme/arithmetic.h"

#include <math.h>

const char *const qm_requant_rule_names[] = {"float", "single_rounding", "double_rounding"};
const char *const qm_rounding_names[] = {"half_even"};

/* Writes the ratio as multiplier * 2^(exponent - 31), with the multiplier's top bit set. */
static int32_t split_ratio(double ratio, int *exponent)
{
    int64_t multiplier = llround(ldexp(frexp(ratio, exponent), 31));
    if (multiplier > INT32_MAX) {
        multiplier /= 2;
        ++*exponent;
    }
    if (*exponent < -31) {
        *exponent = 0;
        return 0;
    }
    /* From 2^30 up, every sum but zero saturates the output anyway. */
    *exponent = QM_MIN(*exponent, 30);
    return (int32_t)multiplier;
}

qm_status qm_requant_prepare(qm_requant *requant, qm_requant_rule rule, const qm_ratio *ratio,
                             size_t channels, qm_arena *arena, qm_error *err)
{
    const size_t padded = channels + QM_CHANNEL_PADDING;
    float *scale = QM_NEW(arena, float, padded);
    int32_t *multiplier = QM_NEW(arena, int32_t, 3 * padded);
    if (!scale || !multiplier)
        return QM_NOMEM(err);
    int32_t *shift = multiplier + padded, *second_shift = shift + padded;

    for (size_t c = 0; c < channels; c++) {
        const float weight = ratio->weight[ratio->weight_count == 1 ? 0 : c];
        scale[c] = ratio->input * weight / ratio->output;
        if (!(scale[c] >= 0) || isinf(scale[c]))
            return QM_FAIL(err, QM_ERR_FORMAT, "the scales %g, %g and %g are not usable",
                           ratio->input, weight, ratio->output);
        int exponent;
        multiplier[c] = split_ratio((double)ratio->input * weight / ratio->output, &exponent);
        second_shift[c] = rule == QM_RULE_DOUBLE_ROUNDING ? QM_MAX(-exponent, 0) : 0;
        shift[c] = 31 - exponent - second_shift[c];
    }
    requant->kind = rule == QM_RULE_FLOAT ? QM_REQUANT_FLOAT : QM_REQUANT_FIXED;
    requant->scale = scale;
    requant->multiplier = multiplier;
    requant->shift = shift;
    requant->second_shift = second_shift;
    return QM_OK;
}

qm_add_params qm_add_prepare(qm_affine a, qm_affine b, qm_affine sum, const qm_format *format)
{
    const float a_ratio = a.scale / sum.scale, b_ratio = b.scale / sum.scale;
    const float zeros = a_ratio * (float)a.zero_point + b_ratio * (float)b.zero_point;
    return (qm_add_params){a_ratio, b_ratio, (float)sum.zero_point - zeros, format->min,
                           format->max};
}
