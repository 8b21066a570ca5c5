#include "scheme/arithmetic.h"

#include <math.h>

const char *const qm_requant_rule_names[] = {"float", "single_rounding", "double_rounding",
                                             "dequantize"};
const char *const qm_add_rule_names[] = {"requantize", "shift_up", "shift_away"};
const char *const qm_rounding_names[] = {"half_even", "half_away", "half_up"};

/* Writes the ratio as multiplier * 2^(exponent - 31), with the multiplier's top bit set. A short
 * multiplier that rounds up to the next power of two saturates instead. */
static int32_t split_ratio(double ratio, int bits, int *exponent)
{
    const double fraction = frexp(ratio, exponent);
    int64_t multiplier = bits ? QM_MIN(llrint(ldexp(fraction, bits)), (1LL << bits) - 1)
                                    << (QM_MULTIPLIER_BITS - bits)
                              : llround(ldexp(fraction, QM_MULTIPLIER_BITS));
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

static qm_fixed_ratio fix_ratio(double ratio, const qm_arithmetic *arithmetic)
{
    int exponent;
    const int32_t multiplier = split_ratio(ratio, arithmetic->multiplier_bits, &exponent);
    const int32_t second =
        arithmetic->requantize == QM_RULE_DOUBLE_ROUNDING ? QM_MAX(-exponent, 0) : 0;
    return (qm_fixed_ratio){multiplier, QM_MULTIPLIER_BITS - exponent - second, second};
}

qm_status qm_requant_prepare(qm_requant *requant, const qm_arithmetic *arithmetic,
                             const qm_ratio *ratio, size_t channels, qm_arena *arena, qm_error *err)
{
    const size_t padded = channels + QM_CHANNEL_PADDING;
    float *scale = QM_NEW(arena, float, padded);
    int32_t *multiplier = QM_NEW(arena, int32_t, 3 * padded);
    if (!scale || !multiplier)
        return QM_NOMEM(err);
    int32_t *shift = multiplier + padded, *second_shift = shift + padded;

    for (size_t c = 0; c < channels; c++) {
        const float weight = ratio->weight[ratio->weight_count == 1 ? 0 : c];
        scale[c] = qm_divide_by(ratio->input * weight, ratio->output, arithmetic);
        if (!(scale[c] >= 0) || isinf(scale[c]))
            return QM_FAIL(err, QM_ERR_FORMAT, "the scales %g, %g and %g are not usable",
                           ratio->input, weight, ratio->output);
        const qm_fixed_ratio fixed =
            fix_ratio((double)ratio->input * weight / ratio->output, arithmetic);
        multiplier[c] = fixed.multiplier;
        shift[c] = fixed.shift;
        second_shift[c] = fixed.second_shift;
    }
    requant->kind =
        qm_rule_is_integer(arithmetic->requantize) ? QM_REQUANT_FIXED : QM_REQUANT_FLOAT;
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

/* Both terms are widened and brought to twice the larger scale, and their sum is requantized. */
static void rescale_terms(const qm_arithmetic *arithmetic, const float scales[2], float sum,
                          qm_fixed_add *add)
{
    enum { WIDENING = 20 };
    const double common = 2 * (double)fmaxf(scales[0], scales[1]);
    add->widening = 1 << WIDENING;
    for (size_t i = 0; i < 2; i++)
        add->terms[i] = fix_ratio(scales[i] / common, arithmetic);
    add->sum = fix_ratio(ldexp(common, -WIDENING) / sum, arithmetic);
}

/* Each term has a whole multiplier of 21 or 22 bits, and one shift of their sum does the rest. */
static void multiply_terms(qm_add_rule rule, const float scales[2], float sum, qm_fixed_add *add)
{
    const int top_bit = rule == QM_ADD_SHIFT_AWAY ? 21 : 20;
    const float ratios[2] = {scales[0] / sum, scales[1] / sum};
    const int shift = qm_clamp((int64_t)top_bit - ilogbf(fmaxf(ratios[0], ratios[1])), 1, 31);
    add->widening = 1;
    for (size_t i = 0; i < 2; i++)
        add->terms[i] = (qm_fixed_ratio){2 * qm_round_even(fabsf(ldexpf(ratios[i], shift))), 1, 0};
    add->sum =
        rule == QM_ADD_SHIFT_AWAY ? (qm_fixed_ratio){2, 1, shift} : (qm_fixed_ratio){1, shift, 0};
}

qm_fixed_add qm_fixed_add_prepare(const qm_arithmetic *arithmetic, qm_affine a, qm_affine b,
                                  qm_affine sum, const qm_format *format)
{
    const float scales[2] = {a.scale, b.scale};
    qm_fixed_add add = {.zeros = {a.zero_point, b.zero_point},
                        .zero_point = sum.zero_point,
                        .min = format->min,
                        .max = format->max};
    if (arithmetic->add == QM_ADD_BY_RULE)
        rescale_terms(arithmetic, scales, sum.scale, &add);
    else
        multiply_terms(arithmetic->add, scales, sum.scale, &add);
    return add;
}
