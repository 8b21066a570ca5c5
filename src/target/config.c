#include "target/config.h"

#include "base/memory.h"

const char *const qm_part_names[QM_PARTS] = {"input", "output", "weight", "bias"};

static bool is_integer(const qm_format *format)
{
    return !qm_dtype_is_float(format->dtype);
}

static const char *check_activation(const qm_config *config, qm_part part, const qm_format *format)
{
    if (format->per_group || format->block)
        return "only weights have scales per group or block";
    if (format->per_channel && !(is_integer(format) && format->symmetric))
        return "activations with a scale per channel must be symmetric integers";
    if (format->dtype != QM_FLOAT32 && config->mode == QM_MODE_WEIGHT_ONLY)
        return "a weight-only config has float32 activations";
    if (config->mode == QM_MODE_DYNAMIC &&
        (format->dtype == QM_FLOAT32) != (part == QM_PART_OUTPUT))
        return "a dynamic config has a quantized input and a float32 output";
    return NULL;
}

static const char *check_weight(const qm_config *config, const qm_format *format)
{
    if (format->fixed.scale > 0)
        return "weights cannot have a fixed scale";
    if (format->dtype == QM_FLOAT32 && config->mode != QM_MODE_STATIC)
        return "a dynamic or weight-only config needs a format for its weights";
    return format->block && config->mode != QM_MODE_WEIGHT_ONLY
               ? "scales per block are for a config with 'mode: weight-only'"
               : NULL;
}

static const char *check_bias(const qm_config *config, const qm_format *format)
{
    if (format->dtype != QM_INT32)
        return qm_has_scale(format)
                   ? "a bias is int32, float32, float16 or bfloat16; a range makes int32 narrower"
                   : NULL;
    return is_integer(&config->input) && is_integer(&config->weight) &&
                   config->mode == QM_MODE_STATIC
               ? NULL
               : "an int32 bias needs integer inputs and weights, with static scales";
}

static const char *check_part(const qm_config *config, qm_part part, const qm_format *format)
{
    if (format->safe_pairs &&
        (part != QM_PART_WEIGHT || format->dtype != QM_INT8 || !format->symmetric ||
         format->min + format->max > 0 || format->min + format->max < -1))
        return "safe_pairs is for int8 weights that are symmetric around 0";
    if (part == QM_PART_BIAS)
        return check_bias(config, format);
    if (format->dtype == QM_INT32)
        return "only a bias can be int32";
    return part == QM_PART_WEIGHT ? check_weight(config, format)
                                  : check_activation(config, part, format);
}

qm_status qm_config_set(qm_config *config, qm_part part, const qm_format *format, qm_error *err)
{
    const char *problem = check_part(config, part, format);
    if (problem)
        return QM_FAIL(err, QM_ERR_FORMAT, "%s", problem);
    qm_format *const parts[] = {&config->input, &config->output, &config->weight, &config->bias};
    *parts[part] = *format;
    return QM_OK;
}

qm_status qm_format_limit(qm_format *format, int64_t low, int64_t high, qm_error *err)
{
    if (!is_integer(format))
        return QM_FAIL(err, QM_ERR_FORMAT, "only an integer type can have a range");
    if (low < format->min || low > 0 || high > format->max || high < QM_MAX(low + 2, 1))
        return QM_FAIL(
            err, QM_ERR_FORMAT,
            "a range of %s lies within [%d, %d], and has 0, 1 and at least one more code",
            qm_dtype_name(format->dtype), format->min, format->max);
    format->min = (int32_t)low;
    format->max = (int32_t)high;
    return QM_OK;
}

static const char *check_fixed(const qm_format *format)
{
    const qm_affine map = format->fixed;
    if (format->per_channel || format->block)
        return "a fixed scale is one for the whole tensor";
    if (qm_legal_scale(format, map.scale) != map.scale)
        return "the fixed scale breaks the format's other rules for scales";
    if (map.zero_point < format->min || map.zero_point > format->max)
        return "the zero point is not one of the codes";
    return (format->symmetric || !is_integer(format)) && map.zero_point != qm_middle_code(format)
               ? "a symmetric format has its zero point in the middle of the codes"
               : NULL;
}

qm_status qm_format_check(const qm_format *format, qm_error *err)
{
    const char *problem = NULL;
    if (!qm_has_scale(format) &&
        (format->per_channel || format->block || format->power_of_two || format->least_scale > 0 ||
         format->most_scale > 0 || format->fixed.scale > 0))
        problem = "this type has no scale";
    else if (qm_legal_scale(format, 1) < format->least_scale)
        problem = format->power_of_two ? "no power of two lies between min_scale and max_scale"
                                       : "min_scale is above max_scale";
    else if (format->safe_pairs && format->most_scale > 0)
        problem = "safe_pairs raises the scale as far as it must, so there can be no max_scale";
    else if (format->fixed.scale > 0)
        problem = check_fixed(format);
    return problem ? QM_FAIL(err, QM_ERR_FORMAT, "%s", problem) : QM_OK;
}

int qm_format_bits(const qm_format *format)
{
    if (!is_integer(format))
        return (int)qm_dtype_bits(format->dtype);
    int bits = 1;
    while (((int64_t)format->max - format->min) >> bits)
        bits++;
    return bits;
}

qm_format qm_format_with_bits(qm_format format, int bits)
{
    if (bits == 0 || !is_integer(&format) || bits >= qm_format_bits(&format) ||
        format.fixed.scale > 0)
        return format;
    const bool is_signed = qm_dtype_min(format.dtype) < 0, balanced = format.min == -format.max;
    const int32_t max = (1 << (bits - is_signed)) - 1;
    format.min = QM_MAX(format.min, !is_signed ? 0 : balanced ? -max : -max - 1);
    format.max = QM_MIN(format.max, max);
    return format;
}
