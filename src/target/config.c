#include "target/config.h"

#include "base/memory.h"

const char *const qm_part_names[QM_PARTS] = {"input", "output", "weight", "bias"};

static const char *check_part(const qm_config *config, qm_part part, const qm_format *format)
{
    if (format->safe_pairs &&
        (part != QM_PART_WEIGHT || format->dtype != QM_INT8 || !format->symmetric ||
         format->min + format->max > 0 || format->min + format->max < -1))
        return "safe_pairs is for int8 weights that are symmetric around 0";
    if (format->dtype == QM_FLOAT32)
        return NULL;
    if (part != QM_PART_BIAS && format->dtype != QM_UINT8 && format->dtype != QM_INT8)
        return "activations and weights are uint8, int8 or float32";
    if (part != QM_PART_BIAS)
        return format->per_channel && part != QM_PART_WEIGHT
                   ? "activations cannot be quantized per channel"
                   : NULL;
    if (format->dtype != QM_INT32)
        return "a bias is int32 or float32";
    return config->input.dtype == QM_FLOAT32 || config->weight.dtype == QM_FLOAT32
               ? "an int32 bias needs integer inputs and weights"
               : NULL;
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
    if (format->dtype != QM_UINT8 && format->dtype != QM_INT8)
        return QM_FAIL(err, QM_ERR_FORMAT, "only uint8 and int8 can have a range");
    if (low < format->min || low > 0 || high > format->max || high < QM_MAX(low + 2, 1))
        return QM_FAIL(
            err, QM_ERR_FORMAT,
            "a range of %s lies within [%d, %d], and has 0, 1 and at least one more code",
            qm_dtype_name(format->dtype), format->min, format->max);
    format->min = (int32_t)low;
    format->max = (int32_t)high;
    return QM_OK;
}

qm_format qm_format_with_bits(qm_format format, int bits)
{
    if (bits == 0 || format.dtype == QM_FLOAT32)
        return format;
    const bool is_signed = format.dtype == QM_INT8, balanced = format.min == -format.max;
    const int32_t max = (1 << (bits - is_signed)) - 1;
    const int32_t min = !is_signed ? 0 : balanced ? -max : -max - 1;
    if (bits > 8)
        format.dtype = is_signed ? QM_INT16 : QM_UINT16;
    format.min = bits > 8 ? min : QM_MAX(format.min, min);
    format.max = bits > 8 ? max : QM_MIN(format.max, max);
    return format;
}
