#include "target/offers.h"

#include "ops/op.h"

/* A section of named entries. */
typedef struct {
    const char **names;
    void *entries;
    size_t count;
} section;

typedef qm_status entry_reader(qm_yaml *yaml, const yaml_node_t *node, const section *earlier,
                               void *out);

static qm_status read_section(qm_yaml *yaml, const yaml_node_t *node, size_t entry_size,
                              entry_reader *read, const section *earlier, section *out)
{
    QM_TRY(qm_yaml_size(yaml, node, YAML_MAPPING_NODE, &out->count));
    out->names = QM_NEW(yaml->arena, const char *, out->count);
    out->entries = qm_arena_alloc(yaml->arena, out->count, entry_size);
    if (!out->names || !out->entries)
        return QM_NOMEM(yaml->err);
    for (size_t i = 0; i < out->count; i++) {
        size_t twin;
        QM_TRY(qm_yaml_string(yaml, qm_yaml_key(yaml, node, i), &out->names[i]));
        if (qm_choose(out->names[i], out->names, i, &twin, NULL) == QM_OK)
            return QM_YAML_FAIL(yaml, qm_yaml_key(yaml, node, i), "'%s' is given twice",
                                out->names[i]);
        QM_TRY(read(yaml, qm_yaml_item(yaml, node, i), earlier,
                    (char *)out->entries + i * entry_size));
    }
    return QM_OK;
}

static qm_status read_range(qm_yaml *yaml, const yaml_node_t *node, qm_format *format)
{
    size_t count;
    QM_TRY(qm_yaml_size(yaml, node, YAML_SEQUENCE_NODE, &count));
    if (count != 2)
        return QM_YAML_FAIL(yaml, node, "expected [lowest, highest]");
    int64_t low = 0, high = 0;
    QM_TRY(qm_yaml_int(yaml, qm_yaml_item(yaml, node, 0), format->min, QM_MIN(format->max - 2, 0),
                       &low));
    QM_TRY(qm_yaml_int(yaml, qm_yaml_item(yaml, node, 1), QM_MAX(low + 2, 1), format->max, &high));
    format->min = (int32_t)low;
    format->max = (int32_t)high;
    return QM_OK;
}

static qm_status read_format(qm_yaml *yaml, const yaml_node_t *node, const section *earlier,
                             void *out)
{
    (void)earlier;
    enum { TYPE, RANGE, SYMMETRIC, PER };
    static const char *const keys[] = {"type", "range", "symmetric", "per"};
    static const char *const types[] = {"uint8", "int8", "int32", "float32"};
    static const qm_dtype dtypes[] = {QM_UINT8, QM_INT8, QM_INT32, QM_FLOAT32};
    static const char *const granularities[] = {"tensor", "channel"};
    const yaml_node_t *fields[QM_COUNT(keys)];
    size_t type = 0, per = 0;
    QM_TRY(qm_yaml_fields(yaml, node, keys, QM_COUNT(keys), 1, fields));
    QM_TRY(qm_yaml_choice(yaml, fields[TYPE], types, QM_COUNT(types), &type));
    QM_TRY(qm_yaml_choice(yaml, fields[PER], granularities, QM_COUNT(granularities), &per));
    qm_format *format = out;
    *format = qm_format_of(dtypes[type]);
    format->per_channel = per == 1;
    QM_TRY(qm_yaml_bool(yaml, fields[SYMMETRIC], &format->symmetric));
    return fields[RANGE] ? read_range(yaml, fields[RANGE], format) : QM_OK;
}

static qm_status read_config(qm_yaml *yaml, const yaml_node_t *node, const section *formats,
                             void *out)
{
    enum { INPUT, OUTPUT, WEIGHT, BIAS };
    static const char *const keys[] = {"input", "output", "weight", "bias"};
    const yaml_node_t *fields[QM_COUNT(keys)];
    QM_TRY(qm_yaml_fields(yaml, node, keys, QM_COUNT(keys), 2, fields));
    qm_config *config = out;
    qm_format *const parts[] = {&config->input, &config->output, &config->weight, &config->bias};
    for (size_t i = 0; i < QM_COUNT(keys); i++) {
        *parts[i] = qm_format_of(QM_FLOAT32);
        if (!fields[i])
            continue;
        size_t index = 0;
        QM_TRY(qm_yaml_choice(yaml, fields[i], formats->names, formats->count, &index));
        const qm_format *format = &((const qm_format *)formats->entries)[index];
        if (format->dtype != QM_FLOAT32 && (format->dtype == QM_INT32) != (i == BIAS))
            return QM_YAML_FAIL(yaml, fields[i], "%s",
                                i == BIAS ? "a bias is int32 or float32"
                                          : "only a bias can be int32");
        if (format->per_channel && i <= OUTPUT)
            return QM_YAML_FAIL(yaml, fields[i], "activations cannot be quantized per channel");
        *parts[i] = *format;
    }
    if (config->bias.dtype == QM_INT32 &&
        (config->input.dtype == QM_FLOAT32 || config->weight.dtype == QM_FLOAT32))
        return QM_YAML_FAIL(yaml, fields[BIAS], "an int32 bias needs integer inputs and weights");
    return QM_OK;
}

static qm_status check_operator(const char *start, size_t length, qm_error *err)
{
    char name[128];
    (void)snprintf(name, sizeof name, "%.*s", (int)length, start);
    if (qm_op_find(name))
        return QM_OK;
    qm_suggestion suggestion = {.typed = name};
    qm_op_suggest(&suggestion);
    qm_error_set(err, "there is no operator '%s'", name);
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_FORMAT;
}

qm_status qm_parse_known_pattern(const char *text, qm_pattern *pattern, qm_error *err)
{
    QM_TRY(qm_pattern_parse(text, pattern, err));
    for (const qm_term *term = pattern->terms; term < pattern->terms + pattern->count; term++) {
        if (term->shared)
            return QM_FAIL(err, QM_ERR_FORMAT, "pattern '%s': a node in a group cannot be shared",
                           text);
        for (size_t at = 0, length; term->kind == QM_TERM_OP && at < term->ops_length;
             at += length + 1) {
            length = QM_MIN(strcspn(term->ops + at, "|"), term->ops_length - at);
            QM_TRY(check_operator(term->ops + at, length, err));
        }
    }
    return QM_OK;
}

static qm_status read_config_list(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                                  qm_offer *offer)
{
    QM_TRY(qm_yaml_size(yaml, node, YAML_SEQUENCE_NODE, &offer->config_count));
    if (offer->config_count == 0)
        return QM_YAML_FAIL(yaml, node, "a pattern needs at least one config");
    qm_config *list = QM_NEW(yaml->arena, qm_config, offer->config_count);
    if (!list)
        return QM_NOMEM(yaml->err);
    offer->configs = list;
    for (size_t i = 0; i < offer->config_count; i++) {
        const yaml_node_t *item = qm_yaml_item(yaml, node, i);
        size_t index = 0;
        QM_TRY(qm_yaml_choice(yaml, item, configs->names, configs->count, &index));
        list[i] = ((const qm_config *)configs->entries)[index];
        if (offer->output == QM_OUTPUT_SHARED && !qm_format_equal(&list[i].input, &list[i].output))
            return QM_YAML_FAIL(yaml, item, "a shared output needs the format of the input");
    }
    return QM_OK;
}

static qm_status read_offer(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                            qm_offer *offer)
{
    enum { MATCH, CONFIGS, NAME, ROOT, OUTPUT, WHEN, SIDE_INPUTS };
    static const char *const keys[] = {"match",  "configs", "name",       "root",
                                       "output", "when",    "side_inputs"};
    static const char *const outputs[] = {"own", "own_if_needed", "shared"};
    static const char *const conditions[] = {"always", "depthwise"};
    static const char *const sides[] = {"quantized", "float"};
    const yaml_node_t *fields[QM_COUNT(keys)];
    size_t output = 0, when = 0, side = 0;
    QM_TRY(qm_yaml_fields(yaml, node, keys, QM_COUNT(keys), 2, fields));
    QM_TRY(qm_yaml_string(yaml, fields[MATCH], &offer->name));
    QM_TRY(qm_yaml_locate(yaml, fields[MATCH],
                          qm_parse_known_pattern(offer->name, &offer->pattern, yaml->err)));
    QM_TRY(qm_yaml_string(yaml, fields[ROOT], &offer->root));
    if (offer->root && !qm_pattern_names(&offer->pattern, offer->root))
        return QM_YAML_FAIL(yaml, fields[ROOT], "the pattern has no operator '%s'", offer->root);
    QM_TRY(qm_yaml_string(yaml, fields[NAME], &offer->name));
    QM_TRY(qm_yaml_choice(yaml, fields[OUTPUT], outputs, QM_COUNT(outputs), &output));
    QM_TRY(qm_yaml_choice(yaml, fields[WHEN], conditions, QM_COUNT(conditions), &when));
    QM_TRY(qm_yaml_choice(yaml, fields[SIDE_INPUTS], sides, QM_COUNT(sides), &side));
    offer->output = (qm_output_rule)output;
    offer->when = (qm_condition)when;
    offer->float_side_inputs = side == 1;
    return read_config_list(yaml, fields[CONFIGS], configs, offer);
}

qm_status qm_read_offers(qm_yaml *yaml, const yaml_node_t *formats, const yaml_node_t *configs,
                         const yaml_node_t *patterns, const qm_offer **offers, size_t *count)
{
    section named_formats, named_configs;
    QM_TRY(read_section(yaml, formats, sizeof(qm_format), read_format, NULL, &named_formats));
    QM_TRY(read_section(yaml, configs, sizeof(qm_config), read_config, &named_formats,
                        &named_configs));
    QM_TRY(qm_yaml_size(yaml, patterns, YAML_SEQUENCE_NODE, count));
    qm_offer *list = QM_NEW(yaml->arena, qm_offer, *count);
    if (!list)
        return QM_NOMEM(yaml->err);
    *offers = list;
    for (size_t i = 0; i < *count; i++)
        QM_TRY(read_offer(yaml, qm_yaml_item(yaml, patterns, i), &named_configs, &list[i]));
    return QM_OK;
}
