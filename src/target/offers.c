#include "target/offers.h"

#include <stdlib.h>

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
    int64_t ends[2] = {0};
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_yaml_int(yaml, qm_yaml_item(yaml, node, i), INT32_MIN, INT32_MAX, &ends[i]));
    return qm_yaml_locate(yaml, node, qm_format_limit(format, ends[0], ends[1], yaml->err));
}

static qm_status read_format(qm_yaml *yaml, const yaml_node_t *node, const section *earlier,
                             void *out)
{
    (void)earlier;
    enum { TYPE, RANGE, SYMMETRIC, PER, SAFE_PAIRS };
    static const char *const keys[] = {"type", "range", "symmetric", "per", "safe_pairs"};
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
    QM_TRY(qm_yaml_bool(yaml, fields[SAFE_PAIRS], &format->safe_pairs));
    return fields[RANGE] ? read_range(yaml, fields[RANGE], format) : QM_OK;
}

static qm_status find_entry(const qm_yaml *yaml, const yaml_node_t *node, const section *among,
                            const char *title, size_t *index)
{
    if (among->count == 0)
        return QM_YAML_FAIL(yaml, node, "this names one of the file's '%s', but it has none",
                            title);
    return qm_yaml_choice(yaml, node, among->names, among->count, index);
}

static qm_status read_config(qm_yaml *yaml, const yaml_node_t *node, const section *formats,
                             void *out)
{
    const qm_format unquantized = qm_format_of(QM_FLOAT32), *list = formats->entries;
    const yaml_node_t *fields[QM_PARTS];
    QM_TRY(qm_yaml_fields(yaml, node, qm_part_names, QM_PARTS, QM_PART_WEIGHT, fields));
    for (qm_part part = 0; part < QM_PARTS; part++) {
        size_t index = 0;
        if (fields[part])
            QM_TRY(find_entry(yaml, fields[part], formats, "formats", &index));
        const qm_format *format = fields[part] ? &list[index] : &unquantized;
        QM_TRY(qm_yaml_locate(yaml, fields[part] ? fields[part] : node,
                              qm_config_set(out, part, format, yaml->err)));
    }
    return QM_OK;
}

qm_status qm_check_operator(const char *name, qm_error *err)
{
    if (qm_op_exists(name))
        return QM_OK;
    qm_suggestion suggestion = {.typed = name};
    qm_op_suggest(&suggestion);
    return QM_FAIL(err, QM_ERR_FORMAT, "there is no operator '%s'; the nearest is '%s'", name,
                   suggestion.best);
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
            char name[128];
            (void)snprintf(name, sizeof name, "%.*s", (int)length, term->ops + at);
            QM_TRY(qm_check_operator(name, err));
        }
    }
    return QM_OK;
}

static qm_status read_config_list(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                                  qm_offer *offer)
{
    QM_TRY(qm_yaml_one_or_more(yaml, node, &offer->config_count));
    qm_config *list = QM_NEW(yaml->arena, qm_config, offer->config_count);
    if (!list)
        return QM_NOMEM(yaml->err);
    offer->configs = list;
    for (size_t i = 0; i < offer->config_count; i++) {
        const yaml_node_t *item = qm_yaml_item(yaml, node, i);
        size_t index = 0;
        QM_TRY(find_entry(yaml, item, configs, "configs", &index));
        list[i] = ((const qm_config *)configs->entries)[index];
        if (offer->output == QM_OUTPUT_SHARED && !qm_format_equal(&list[i].input, &list[i].output))
            return QM_YAML_FAIL(yaml, item, "a shared output needs the format of the input");
    }
    return QM_OK;
}

enum { MATCH, CONFIGS, NAME, ROOT, OUTPUT, WHEN, SIDE_INPUTS, INSIDE, ENTRY_KEYS };

/* All of an entry but its patterns. */
static qm_status read_rules(qm_yaml *yaml, const yaml_node_t *const *fields, const section *configs,
                            qm_offer *offer)
{
    static const char *const outputs[] = {"own", "own_if_needed", "shared"};
    static const char *const conditions[] = {"always", "depthwise", "unary", "plain_pool"};
    static const char *const states[] = {"float", "quantized"};
    size_t output = 0, when = 0, side = 1, inside = 0;
    QM_TRY(qm_yaml_string(yaml, fields[NAME], &offer->name));
    QM_TRY(qm_yaml_string(yaml, fields[ROOT], &offer->root));
    QM_TRY(qm_yaml_choice(yaml, fields[OUTPUT], outputs, QM_COUNT(outputs), &output));
    QM_TRY(qm_yaml_choice(yaml, fields[WHEN], conditions, QM_COUNT(conditions), &when));
    QM_TRY(qm_yaml_choice(yaml, fields[SIDE_INPUTS], states, QM_COUNT(states), &side));
    QM_TRY(qm_yaml_choice(yaml, fields[INSIDE], states, QM_COUNT(states), &inside));
    offer->output = (qm_output_rule)output;
    offer->when = (qm_condition)when;
    offer->float_side_inputs = side == 0;
    offer->quantized_inside = inside == 1;
    return read_config_list(yaml, fields[CONFIGS], configs, offer);
}

static qm_status read_pattern(const qm_yaml *yaml, const yaml_node_t *node, qm_offer *offer)
{
    const char *text = "";
    QM_TRY(qm_yaml_string(yaml, node, &text));
    QM_TRY(qm_yaml_locate(yaml, node, qm_parse_known_pattern(text, &offer->pattern, yaml->err)));
    if (offer->root && !qm_pattern_names(&offer->pattern, offer->root))
        return QM_YAML_FAIL(yaml, node, "the pattern has no '%s' to be its root", offer->root);
    offer->name = offer->name ? offer->name : text;
    return QM_OK;
}

typedef QM_VEC(qm_offer) offer_list;

/* An entry gives one offer for each of its patterns. */
static qm_status read_entry(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                            bool custom, offer_list *list)
{
    static const char *const keys[ENTRY_KEYS] = {"match",  "configs", "name",        "root",
                                                 "output", "when",    "side_inputs", "inside"};
    const yaml_node_t *fields[ENTRY_KEYS];
    qm_offer rules = {0};
    size_t count;
    QM_TRY(qm_yaml_fields(yaml, node, keys, ENTRY_KEYS, CONFIGS + 1, fields));
    QM_TRY(read_rules(yaml, fields, configs, &rules));
    if (custom)
        QM_TRY(qm_yaml_place(yaml, node, &rules.origin));
    QM_TRY(qm_yaml_one_or_more(yaml, fields[MATCH], &count));
    for (size_t i = 0; i < count; i++) {
        qm_offer offer = rules;
        QM_TRY(read_pattern(yaml, qm_yaml_item(yaml, fields[MATCH], i), &offer));
        if (!QM_PUSH(*list, offer))
            return QM_NOMEM(yaml->err);
    }
    return QM_OK;
}

qm_status qm_read_offers(qm_yaml *yaml, const qm_offer_sections *sections, qm_offers *out)
{
    section formats, configs;
    size_t count;
    QM_TRY(read_section(yaml, sections->formats, sizeof(qm_format), read_format, NULL, &formats));
    QM_TRY(
        read_section(yaml, sections->configs, sizeof(qm_config), read_config, &formats, &configs));
    QM_TRY(qm_yaml_size(yaml, sections->patterns, YAML_SEQUENCE_NODE, &count));
    offer_list list = {0};
    qm_status status = QM_OK;
    for (size_t i = 0; status == QM_OK && i < count; i++)
        status = read_entry(yaml, qm_yaml_item(yaml, sections->patterns, i), &configs,
                            sections->custom, &list);
    *out = (qm_offers){qm_arena_copy(yaml->arena, list.items, list.count, sizeof *list.items),
                       list.count};
    free(list.items);
    return status == QM_OK && !out->items ? QM_NOMEM(yaml->err) : status;
}
