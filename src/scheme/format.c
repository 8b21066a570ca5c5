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

qm_affine qm_affine_for_range(const qm_format *format, float low, float high)
{
    const double below = fmax(-(double)low, 0);
    /* A tensor that was always zero gets the unit range: fine enough for the next layer's bias,
     * whose scale follows from this one, and of some use if the tensor wakes up. */
    const double above = below == 0 && high <= 0 ? 1 : fmax(high, 0);
    if (format->symmetric) {
        const int32_t middle = (format->min + format->max + 1) / 2;
        const double scale = fmax(below, above) / (format->max - middle);
        return (qm_affine){(float)fmax(scale, smallest_scale), middle};
    }
    const double scale = fmax((below + above) / (format->max - format->min), smallest_scale);
    return (qm_affine){(float)scale, format->min + (int32_t)nearbyint(below / scale)};
}
