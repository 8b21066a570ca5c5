#include "target/formats.h"

enum {
    TYPE,
    RANGE,
    SYMMETRIC,
    PER,
    BLOCK_SIZE,
    SAFE_PAIRS,
    POWER_OF_TWO,
    MIN_SCALE,
    MAX_SCALE,
    SCALE,
    ZERO_POINT,
    SIGNIFICANT_BITS,
    KEYS
};

static qm_status read_type(const qm_yaml *yaml, const yaml_node_t *node, qm_format *format)
{
    static const qm_dtype types[] = {
        QM_UINT4,          QM_INT4,    QM_UINT8,        QM_INT8,           QM_UINT16,
        QM_INT16,          QM_INT32,   QM_FLOAT8E4M3FN, QM_FLOAT8E4M3FNUZ, QM_FLOAT8E5M2,
        QM_FLOAT8E5M2FNUZ, QM_FLOAT16, QM_BFLOAT16,     QM_FLOAT32};
    const char *names[QM_COUNT(types)];
    size_t type = 0;
    for (size_t i = 0; i < QM_COUNT(types); i++)
        names[i] = qm_dtype_name(types[i]);
    QM_TRY(qm_yaml_choice(yaml, node, names, QM_COUNT(names), &type));
    *format = qm_format_of(types[type]);
    return QM_OK;
}

static qm_status read_range(qm_yaml *yaml, const yaml_node_t *node, qm_format *format)
{
    size_t count;
    QM_TRY(qm_yaml_size(yaml, node, YAML_SEQUENCE_NODE, &count));
    if (count != 2)
        return QM_YAML_FAIL(yaml, node, "expected [lowest, highest]");
    int64_t ends[2] = {0};
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_yaml_int(yaml, qm_yaml_item(yaml, node, i), INT32_MIN, INT32_MAX, &ends[i]));
    return qm_yaml_locate(yaml, node, qm_format_limit(format, ends[0], ends[1], yaml->err));
}

static qm_status read_granularity(const qm_yaml *yaml, const yaml_node_t *const *fields,
                                  qm_format *format)
{
    enum { TENSOR, CHANNEL, GROUP, BLOCK };
    static const char *const names[] = {"tensor", "channel", "group", "block"};
    size_t per = TENSOR;
    int64_t block = QM_ANY_BLOCK;
    QM_TRY(qm_yaml_choice(yaml, fields[PER], names, QM_COUNT(names), &per));
    QM_TRY(qm_yaml_int(yaml, fields[BLOCK_SIZE], 2, INT32_MAX, &block));
    if (fields[BLOCK_SIZE] && per != BLOCK)
        return QM_YAML_FAIL(yaml, fields[BLOCK_SIZE], "a block size needs 'per: block'");
    format->per_channel = per == CHANNEL || per == GROUP;
    format->per_group = per == GROUP;
    format->block = per == BLOCK ? (int32_t)block : 0;
    return QM_OK;
}

static qm_status read_scales(const qm_yaml *yaml, const yaml_node_t *const *fields,
                             qm_format *format)
{
    int64_t zero_point = format->symmetric ? qm_middle_code(format) : 0;
    QM_TRY(qm_yaml_bool(yaml, fields[POWER_OF_TWO], &format->power_of_two));
    QM_TRY(qm_yaml_scale(yaml, fields[MIN_SCALE], &format->least_scale));
    QM_TRY(qm_yaml_scale(yaml, fields[MAX_SCALE], &format->most_scale));
    QM_TRY(qm_yaml_scale(yaml, fields[SCALE], &format->fixed.scale));
    QM_TRY(qm_yaml_int(yaml, fields[ZERO_POINT], INT32_MIN, INT32_MAX, &zero_point));
    if (fields[ZERO_POINT] && !fields[SCALE])
        return QM_YAML_FAIL(yaml, fields[ZERO_POINT], "a fixed zero point needs a 'scale' too");
    format->fixed.zero_point = (int32_t)zero_point;
    return QM_OK;
}

qm_status qm_read_format(qm_yaml *yaml, const yaml_node_t *node, qm_format *format)
{
    static const char *const keys[KEYS] = {
        "type",         "range",     "symmetric", "per",   "block_size", "safe_pairs",
        "power_of_two", "min_scale", "max_scale", "scale", "zero_point", "significant_bits"};
    const yaml_node_t *fields[KEYS];
    QM_TRY(qm_yaml_fields(yaml, node, keys, KEYS, TYPE + 1, fields));
    QM_TRY(read_type(yaml, fields[TYPE], format));
    if (fields[RANGE])
        QM_TRY(read_range(yaml, fields[RANGE], format));
    QM_TRY(qm_yaml_bool(yaml, fields[SYMMETRIC], &format->symmetric));
    QM_TRY(qm_yaml_bool(yaml, fields[SAFE_PAIRS], &format->safe_pairs));
    int64_t bits = 0;
    QM_TRY(qm_yaml_int(yaml, fields[SIGNIFICANT_BITS], 2, 32, &bits));
    if (bits && format->dtype != QM_INT32)
        return QM_YAML_FAIL(yaml, fields[SIGNIFICANT_BITS],
                            "only an int32 bias has significant bits");
    format->significant_bits = (int)bits;
    QM_TRY(read_granularity(yaml, fields, format));
    QM_TRY(read_scales(yaml, fields, format));
    return qm_yaml_locate(yaml, node, qm_format_check(format, yaml->err));
}
