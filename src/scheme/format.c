#include "scheme/format.h"

#include <math.h>

/* The product of two such scales is still a normal float, as a bias's scale must be. */
static const double smallest_scale = 0x1p-60;

qm_format qm_format_of(qm_dtype dtype)
{
    if (qm_dtype_is_float(dtype) || qm_dtype_bits(dtype) >= 32)
        return (qm_format){.dtype = dtype, .min = INT32_MIN, .max = INT32_MAX};
    return (qm_format){
        .dtype = dtype, .min = (int32_t)qm_dtype_min(dtype), .max = (int32_t)qm_dtype_max(dtype)};
}

static bool allows_map(const qm_format *format, qm_affine map)
{
    return qm_legal_scale(format, map.scale) == map.scale &&
           (format->fixed.scale == 0 ||
            (format->fixed.scale == map.scale && format->fixed.zero_point == map.zero_point));
}

bool qm_format_meet(const qm_format *a, const qm_format *b, qm_format *out)
{
    qm_format both = *a;
    both.per_channel &= b->per_channel;
    both.power_of_two |= b->power_of_two;
    both.least_scale = fmaxf(a->least_scale, b->least_scale);
    if (b->most_scale > 0 && (a->most_scale == 0 || b->most_scale < a->most_scale))
        both.most_scale = b->most_scale;
    if (a->fixed.scale == 0)
        both.fixed = b->fixed;
    if (a->dtype != b->dtype || a->min != b->min || a->max != b->max ||
        a->symmetric != b->symmetric || qm_legal_scale(&both, 1) < both.least_scale ||
        (both.fixed.scale > 0 && !(allows_map(a, both.fixed) && allows_map(b, both.fixed))))
        return false;
    if (out)
        *out = both;
    return true;
}

float qm_legal_scale(const qm_format *format, double wanted)
{
    float scale = (float)fmax(fmax(wanted, smallest_scale), format->least_scale),
          most = format->most_scale;
    if (format->power_of_two) {
        const float below = ldexpf(1, ilogbf(scale));
        scale = below == scale ? scale : 2 * below;
        most = most > 0 ? ldexpf(1, ilogbf(most)) : 0;
    }
    return most > 0 ? fminf(scale, most) : scale;
}

qm_affine qm_affine_for_range(const qm_format *format, float low, float high)
{
    if (format->fixed.scale > 0)
        return format->fixed;
    if (!qm_has_scale(format))
        return (qm_affine){1, 0};
    const double below = fmax(-(double)low, 0);
    /* A tensor that was always zero gets the unit range: fine enough for the next layer's bias,
     * whose scale follows from this one, and of some use if the tensor wakes up. */
    const double above = below == 0 && high <= 0 ? 1 : fmax(high, 0);
    if (qm_dtype_is_float(format->dtype))
        return (qm_affine){
            qm_legal_scale(format, fmax(below, above) / qm_dtype_largest(format->dtype)), 0};
    const int32_t middle = qm_middle_code(format), steps = format->max - format->min;
    if (format->symmetric)
        return (qm_affine){qm_legal_scale(format, fmax(below, above) / (format->max - middle)),
                           middle};
    const double exact = (below + above) / steps;
    const float scale = qm_legal_scale(format, exact);
    return (qm_affine){
        scale, format->min + (int32_t)nearbyint(below / (scale > (float)exact ? scale : exact))};
}

double qm_round_significant(double value, const qm_format *format)
{
    int bits;
    (void)frexp(value, &bits);
    const int shift = format->significant_bits && bits >= format->significant_bits
                          ? bits + 1 - format->significant_bits
                          : 0;
    return ldexp(nearbyint(ldexp(value, -shift)), shift);
}

double qm_code_for(float value, qm_affine affine, const qm_format *format, qm_rounding rounding)
{
    const float steps = value / affine.scale;
    if (!qm_dtype_is_float(format->dtype))
        return qm_clamp((int64_t)qm_round(steps, rounding) + affine.zero_point, format->min,
                        format->max);
    const double largest = qm_dtype_largest(format->dtype);
    double stored;
    qm_store_double(format->dtype, &stored, 0, fmin(fmax(steps, -largest), largest));
    return qm_load_double(format->dtype, &stored, 0);
}
