#include "base/minifloat.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

/* These two stand in for ldexp() and ilogb(), whose calls would cost more than all the rest. */
static double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static int exponent_of(double magnitude)
{
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS;
}

static unsigned sign_bit(const qm_minifloat *format)
{
    return 1U << (format->exponent_bits + format->fraction_bits);
}

/* Of the largest number. Magnitudes have the order of their codes. */
static unsigned largest_code(const qm_minifloat *format)
{
    const unsigned top = sign_bit(format) - 1;
    if (format->kind == QM_MINIFLOAT_IEEE)
        return top - (1U << format->fraction_bits);
    return format->kind == QM_MINIFLOAT_FN || format->kind == QM_MINIFLOAT_EXPONENT ? top - 1 : top;
}

static double decode_magnitude(const qm_minifloat *format, unsigned code)
{
    const unsigned one = 1U << format->fraction_bits, fraction = code & (one - 1);
    const int exponent = (int)(code >> format->fraction_bits);
    if (code > largest_code(format))
        return format->kind == QM_MINIFLOAT_IEEE && fraction == 0 ? INFINITY : NAN;
    if (exponent == 0 && format->kind != QM_MINIFLOAT_EXPONENT)
        return fraction * power_of_two(1 - format->bias - format->fraction_bits);
    return (one + fraction) * power_of_two(exponent - format->bias - format->fraction_bits);
}

double qm_minifloat_decode(const qm_minifloat *format, unsigned code)
{
    const unsigned sign = sign_bit(format);
    if (format->kind == QM_MINIFLOAT_FNUZ && code == sign)
        return NAN;
    const double magnitude = decode_magnitude(format, code & (sign - 1));
    return code & sign ? -magnitude : magnitude;
}

double qm_minifloat_largest(const qm_minifloat *format)
{
    return decode_magnitude(format, largest_code(format));
}

/* Above largest_code() if the magnitude is too large. */
static unsigned encode_magnitude(const qm_minifloat *format, double magnitude)
{
    /* Code 0 is a power of two like the others in a format without zero. */
    const unsigned has_zero = format->kind != QM_MINIFLOAT_EXPONENT;
    const int lowest = (int)has_zero - format->bias;
    const int exponent = QM_MAX(exponent_of(magnitude), lowest);
    if (exponent - lowest > 1 << format->exponent_bits)
        return sign_bit(format);
    /* A fraction that rounds up to the next power of two carries into the exponent. */
    const double steps = rint(magnitude * power_of_two(format->fraction_bits - exponent));
    const unsigned code =
        ((unsigned)(exponent - lowest) << format->fraction_bits) + (unsigned)steps;
    return has_zero || code == 0 ? code : code - 1;
}

unsigned qm_minifloat_encode(const qm_minifloat *format, double value)
{
    const unsigned largest = largest_code(format), sign = signbit(value) ? sign_bit(format) : 0;
    const unsigned code = encode_magnitude(format, fabs(value));
    switch (format->kind) {
    case QM_MINIFLOAT_IEEE:
        return sign | QM_MIN(code, largest + 1) |
               (isnan(value) ? 1U << format->fraction_bits >> 1 : 0);
    case QM_MINIFLOAT_FN:
        return sign | QM_MIN(code, largest + 1);
    case QM_MINIFLOAT_FNUZ:
        return code > largest ? sign_bit(format) : code == 0 ? 0 : sign | code;
    case QM_MINIFLOAT_FINITE:
        return isnan(value) ? sign ^ sign_bit(format) : sign | QM_MIN(code, largest);
    default:
        return QM_MIN(code, largest + 1);
    }
}
