#include <math.h>

#include "analyze/conformance/rules.h"

/* Simplifying widens stored 16-bit floats, so these are known by their values. */
static bool holds_exactly(qm_dtype dtype, const qm_tensor *floats)
{
    for (size_t i = 0, count = qm_tensor_count(floats); i < count; i++) {
        double stored;
        qm_store_double(dtype, &stored, 0, qm_tensor_double(floats, i));
        if (qm_load_double(dtype, &stored, 0) != qm_tensor_double(floats, i))
            return false;
    }
    return true;
}

static const char *check_map(qm_affine map, const qm_format *format, qm_arena *arena)
{
    if (format->fixed.scale > 0 &&
        (map.scale != format->fixed.scale || map.zero_point != format->fixed.zero_point))
        return qm_arena_printf(arena, "must have the scale %g and the zero point %d",
                               format->fixed.scale, format->fixed.zero_point);
    if ((format->symmetric || qm_dtype_is_float(format->dtype)) &&
        map.zero_point != qm_middle_code(format))
        return qm_arena_printf(arena, "must be symmetric, with the zero point %d",
                               qm_middle_code(format));
    if (!(map.scale > 0) || isinf(map.scale))
        return "must have a positive, finite scale";
    if (map.scale < format->least_scale)
        return qm_arena_printf(arena, "must have a scale of at least %g", format->least_scale);
    if (format->most_scale > 0 && map.scale > format->most_scale)
        return qm_arena_printf(arena, "must have a scale of at most %g", format->most_scale);
    return format->power_of_two && ldexpf(1, ilogbf(map.scale)) != map.scale
               ? "must have a power of two as its scale"
               : "";
}

static void check_maps(const char *part, const qm_encoding *e, int32_t shift,
                       const qm_format *format, qm_findings *findings)
{
    for (size_t i = 0; i < qm_scale_count(e); i++) {
        qm_affine map = qm_map_at(e, i);
        map.zero_point += shift;
        const char *problem = check_map(map, format, findings->arena);
        if (!problem)
            qm_add_finding(findings, NULL);
        else if (problem[0])
            QM_FIND(findings, "its %s %s, but has the scale %g and the zero point %d", part,
                    problem, map.scale, map.zero_point);
        if (!problem || problem[0])
            return;
    }
}

static void check_granularity(const char *part, const qm_encoding *e, const qm_format *format,
                              qm_findings *findings)
{
    if (!e->scales)
        QM_FIND(findings, "its %s must have a constant scale", part);
    else if (e->block && format->block != QM_ANY_BLOCK && format->block != e->block)
        QM_FIND(findings, "its %s must not have a scale for each block of %d", part, (int)e->block);
    else if (qm_scale_count(e) > 1 && !format->per_channel && !format->block)
        QM_FIND(findings, "its %s must have one scale, but has %zu", part, qm_scale_count(e));
}

bool qm_check_format(const char *part, const qm_encoding *encoding, const qm_format *format,
                     qm_findings *findings)
{
    const bool other_sign =
        encoding->at_port && qm_is_byte_code(encoding->dtype) && qm_is_byte_code(format->dtype);
    const int32_t shift =
        other_sign ? (int32_t)(qm_dtype_min(format->dtype) - qm_dtype_min(encoding->dtype)) : 0;
    if (!qm_has_scale(format) && encoding->dtype == QM_FLOAT32 && encoding->codes &&
        holds_exactly(format->dtype, encoding->codes))
        return true;
    if (encoding->dtype != format->dtype && !other_sign) {
        QM_FIND(findings, "its %s must be %s, but is %s", part, qm_dtype_name(format->dtype),
                qm_dtype_name(encoding->dtype));
        return false;
    }
    if (!qm_has_scale(format))
        return true;
    if (encoding->lowest + shift < format->min || encoding->highest + shift > format->max)
        QM_FIND(findings, "its %s must keep to the codes %d to %d, but has %.0f to %.0f", part,
                format->min, format->max, encoding->lowest + shift, encoding->highest + shift);
    if (format->dtype != QM_INT32) {
        check_granularity(part, encoding, format, findings);
        check_maps(part, encoding, shift, format, findings);
    }
    return encoding->scales != NULL;
}
