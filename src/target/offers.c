#include "target/offers.h"

#include <stdlib.h>

#include "ops/op.h"
#include "target/formats.h"

enum { MOST_NAMES = 256, MOST_PATTERNS = 4096, MOST_CONFIGS = 64 };

/* The named entries of one section, from every file. */
typedef struct {
    const char *title;
    const char **names;
    struct entry {
        const yaml_node_t *key;
        bool used;
        qm_format format;
        qm_config *configs;
        size_t config_count;
    } * entries;
    size_t count, own; /* the first file's come first */
} section;

typedef qm_status entry_reader(qm_yaml *yaml, const yaml_node_t *node, const section *earlier,
                               struct entry *out);

/* An entry that an earlier file has given is passed over. */
static qm_status read_entries(qm_yaml *yaml, const yaml_node_t *node, entry_reader *read,
                              const section *earlier, section *out)
{
    const size_t before = out->count;
    size_t count;
    QM_TRY(qm_yaml_size(yaml, node, YAML_MAPPING_NODE, &count));
    QM_TRY(qm_yaml_limit(yaml, node, count, MOST_NAMES, out->title));
    for (size_t i = 0; i < count; i++) {
        const yaml_node_t *key = qm_yaml_key(yaml, node, i);
        const char *name = "";
        size_t twin;
        QM_TRY(qm_yaml_string(yaml, key, &name));
        if (qm_choose(name, out->names, out->count, &twin, NULL) == QM_OK) {
            if (twin >= before)
                return QM_YAML_FAIL(yaml, key, "'%s' is given twice", name);
            continue;
        }
        out->names[out->count] = name;
        out->entries[out->count].key = key;
        QM_TRY(read(yaml, qm_yaml_item(yaml, node, i), earlier, &out->entries[out->count++]));
    }
    return QM_OK;
}

static qm_status read_section(const qm_offer_sections *files, size_t file_count, size_t which,
                              entry_reader *read, const section *earlier, section *out)
{
    size_t total = 0, count;
    for (size_t i = 0; i < file_count; i++, total += count)
        QM_TRY(qm_yaml_size(files[i].yaml, files[i].nodes[which], YAML_MAPPING_NODE, &count));
    out->names = QM_NEW(files->yaml->arena, const char *, total);
    out->entries = QM_NEW(files->yaml->arena, struct entry, total);
    if (!out->names || !out->entries)
        return QM_NOMEM(files->yaml->err);
    for (size_t i = 0; i < file_count; i++) {
        QM_TRY(read_entries(files[i].yaml, files[i].nodes[which], read, earlier, out));
        out->own = i == 0 ? out->count : out->own;
    }
    return QM_OK;
}

/* In a file that extends another, such an entry was most likely meant to replace one. */
static qm_status refuse_unused(const qm_yaml *yaml, const section *s)
{
    for (size_t i = 0; i < s->own; i++) {
        if (s->entries[i].used)
            continue;
        qm_suggestion suggestion = {.typed = s->names[i]};
        for (size_t other = s->own; other < s->count; other++)
            qm_suggestion_offer(&suggestion, s->names[other]);
        qm_error_set(yaml->err, "nothing uses '%s' of the %s", s->names[i], s->title);
        qm_suggestion_append(&suggestion, yaml->err);
        return qm_yaml_locate(yaml, s->entries[i].key, QM_ERR_FORMAT);
    }
    return QM_OK;
}

static qm_status find_entry(const qm_yaml *yaml, const yaml_node_t *node, const section *among,
                            const struct entry **out)
{
    size_t index = 0;
    if (among->count == 0)
        return QM_YAML_FAIL(yaml, node, "this names one of the file's '%s', but it has none",
                            among->title);
    QM_TRY(qm_yaml_choice(yaml, node, among->names, among->count, &index));
    among->entries[index].used = true;
    *out = &among->entries[index];
    return QM_OK;
}

static qm_status read_format(qm_yaml *yaml, const yaml_node_t *node, const section *earlier,
                             struct entry *out)
{
    (void)earlier;
    return qm_read_format(yaml, node, &out->format);
}

static qm_status read_accumulator(const qm_yaml *yaml, const yaml_node_t *node, qm_config *config)
{
    int64_t bits = 0;
    QM_TRY(qm_yaml_int(yaml, node, 12, 64, &bits));
    if (node && (qm_dtype_is_float(config->input.dtype) ||
                 qm_dtype_is_float(config->weight.dtype) || config->mode != QM_MODE_STATIC))
        return QM_YAML_FAIL(yaml, node,
                            "an accumulator needs integer inputs and weights, with static scales");
    config->accumulator_bits = (int)bits;
    return QM_OK;
}

static qm_status read_config(qm_yaml *yaml, const yaml_node_t *node, const section *formats,
                             qm_config *config)
{
    enum { MODE = QM_PARTS, ACCUMULATOR_BITS };
    static const char *const keys[] = {"input", "output", "weight",
                                       "bias",  "mode",   "accumulator_bits"};
    const struct entry unquantized = {.format = qm_format_of(QM_FLOAT32)};
    const yaml_node_t *fields[QM_COUNT(keys)];
    size_t mode = QM_MODE_STATIC;
    QM_TRY(qm_yaml_fields(yaml, node, keys, QM_COUNT(keys), 0, fields));
    QM_TRY(qm_yaml_choice(yaml, fields[MODE], qm_mode_names, QM_COUNT(qm_mode_names), &mode));
    if (!fields[QM_PART_INPUT] && !fields[QM_PART_OUTPUT] && !fields[QM_PART_WEIGHT])
        return QM_YAML_FAIL(yaml, node, "a config needs 'input', 'output' or 'weight'");
    config->mode = (qm_mode)mode;
    for (qm_part part = 0; part < QM_PARTS; part++) {
        const struct entry *entry = &unquantized;
        if (fields[part])
            QM_TRY(find_entry(yaml, fields[part], formats, &entry));
        QM_TRY(qm_yaml_locate(yaml, fields[part] ? fields[part] : node,
                              qm_config_set(config, part, &entry->format, yaml->err)));
    }
    return read_accumulator(yaml, fields[ACCUMULATOR_BITS], config);
}

/* A name stands for one config, or for a list of them. */
static qm_status read_configs(qm_yaml *yaml, const yaml_node_t *node, const section *formats,
                              struct entry *out)
{
    const bool is_list = node->type == YAML_SEQUENCE_NODE;
    out->config_count = 1;
    if (is_list)
        QM_TRY(qm_yaml_one_or_more(yaml, node, &out->config_count));
    if (!(out->configs = QM_NEW(yaml->arena, qm_config, out->config_count)))
        return QM_NOMEM(yaml->err);
    for (size_t i = 0; i < out->config_count; i++)
        QM_TRY(read_config(yaml, is_list ? qm_yaml_item(yaml, node, i) : node, formats,
                           &out->configs[i]));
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

typedef struct {
    qm_config items[MOST_CONFIGS];
    size_t count;
} config_list;

static qm_status accept_configs(qm_yaml *yaml, const yaml_node_t *name, const section *configs,
                                qm_output_rule output, config_list *list)
{
    const struct entry *entry;
    QM_TRY(find_entry(yaml, name, configs, &entry));
    QM_TRY(qm_yaml_limit(yaml, name, list->count + entry->config_count, MOST_CONFIGS,
                         "configs for one pattern"));
    for (const qm_config *config = entry->configs; config < entry->configs + entry->config_count;
         config++) {
        if (output == QM_OUTPUT_SHARED && !qm_format_meet(&config->input, &config->output, NULL))
            return QM_YAML_FAIL(yaml, name, "a shared output needs the format of the input");
        list->items[list->count++] = *config;
    }
    return QM_OK;
}

static qm_status read_config_list(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                                  qm_offer *offer)
{
    config_list list = {.count = 0};
    size_t count;
    QM_TRY(qm_yaml_one_or_more(yaml, node, &count));
    for (size_t i = 0; i < count; i++)
        QM_TRY(accept_configs(yaml, qm_yaml_item(yaml, node, i), configs, offer->output, &list));
    offer->configs = qm_arena_copy(yaml->arena, list.items, list.count, sizeof *list.items);
    offer->config_count = list.count;
    return offer->configs ? QM_OK : QM_NOMEM(yaml->err);
}

enum { MATCH, CONFIGS, NAME, ROOT, OUTPUT, WHEN, SIDE_INPUTS, INSIDE, INPUTS, ENTRY_KEYS };

/* All of an entry but its patterns. */
static qm_status read_rules(qm_yaml *yaml, const yaml_node_t *const *fields, const section *configs,
                            qm_offer *offer)
{
    static const char *const outputs[] = {"own", "own_if_needed", "shared"};
    static const char *const conditions[] = {"always",    "depthwise", "unary", "plain_pool",
                                             "plain_3x3", "at_input",  "binary"};
    static const char *const sharings[] = {"own", "shared"};
    static const char *const states[] = {"float", "quantized"};
    size_t output = 0, when = 0, side = 1, inside = 0, inputs = 0;
    QM_TRY(qm_yaml_choice(yaml, fields[INPUTS], sharings, QM_COUNT(sharings), &inputs));
    QM_TRY(qm_yaml_string(yaml, fields[NAME], &offer->name));
    QM_TRY(qm_yaml_string(yaml, fields[ROOT], &offer->root));
    QM_TRY(qm_yaml_choice(yaml, fields[OUTPUT], outputs, QM_COUNT(outputs), &output));
    QM_TRY(qm_yaml_choice(yaml, fields[WHEN], conditions, QM_COUNT(conditions), &when));
    QM_TRY(qm_yaml_choice(yaml, fields[SIDE_INPUTS], states, QM_COUNT(states), &side));
    QM_TRY(qm_yaml_choice(yaml, fields[INSIDE], states, QM_COUNT(states), &inside));
    offer->output = (qm_output_rule)output;
    offer->when = (qm_condition)when;
    offer->shared_inputs = inputs == 1 || offer->output == QM_OUTPUT_SHARED;
    offer->float_side_inputs = side == 0;
    offer->quantized_inside = inside == 1;
    return read_config_list(yaml, fields[CONFIGS], configs, offer);
}

static bool names_a_layer(const qm_pattern *pattern)
{
    static const char *const layers[] = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
    for (size_t i = 0; i < QM_COUNT(layers); i++)
        if (qm_pattern_names(pattern, layers[i]))
            return true;
    return false;
}

static qm_status read_pattern(const qm_yaml *yaml, const yaml_node_t *node, qm_offer *offer)
{
    const char *text = "";
    QM_TRY(qm_yaml_string(yaml, node, &text));
    QM_TRY(qm_yaml_locate(yaml, node, qm_parse_known_pattern(text, &offer->pattern, yaml->err)));
    if (offer->root && !qm_pattern_names(&offer->pattern, offer->root))
        return QM_YAML_FAIL(yaml, node, "the pattern has no '%s' to be its root", offer->root);
    if (offer->output == QM_OUTPUT_SHARED && names_a_layer(&offer->pattern))
        return QM_YAML_FAIL(yaml, node,
                            "a convolution or a product cannot share its input's scale; use "
                            "'output: own'");
    offer->name = offer->name ? offer->name : text;
    return QM_OK;
}

typedef QM_VEC(qm_offer) offer_list;

/* An entry gives one offer for each of its patterns. */
static qm_status read_entry(qm_yaml *yaml, const yaml_node_t *node, const section *configs,
                            bool custom, offer_list *list)
{
    static const char *const keys[ENTRY_KEYS] = {
        "match", "configs", "name", "root", "output", "when", "side_inputs", "inside", "inputs"};
    const yaml_node_t *fields[ENTRY_KEYS];
    qm_offer rules = {0};
    size_t count;
    QM_TRY(qm_yaml_fields(yaml, node, keys, ENTRY_KEYS, CONFIGS + 1, fields));
    QM_TRY(read_rules(yaml, fields, configs, &rules));
    if (custom)
        QM_TRY(qm_yaml_place(yaml, node, &rules.origin));
    QM_TRY(qm_yaml_one_or_more(yaml, fields[MATCH], &count));
    QM_TRY(qm_yaml_limit(yaml, node, list->count + count, MOST_PATTERNS, "patterns"));
    for (size_t i = 0; i < count; i++) {
        qm_offer offer = rules;
        QM_TRY(read_pattern(yaml, qm_yaml_item(yaml, fields[MATCH], i), &offer));
        if (!QM_PUSH(*list, offer))
            return QM_NOMEM(yaml->err);
    }
    return QM_OK;
}

static qm_status read_patterns(const qm_offer_sections *file, const section *configs,
                               offer_list *list)
{
    const yaml_node_t *node = file->nodes[QM_PATTERNS];
    size_t count;
    QM_TRY(qm_yaml_size(file->yaml, node, YAML_SEQUENCE_NODE, &count));
    for (size_t i = 0; i < count; i++)
        QM_TRY(
            read_entry(file->yaml, qm_yaml_item(file->yaml, node, i), configs, file->custom, list));
    return QM_OK;
}

qm_status qm_read_offers(const qm_offer_sections *files, size_t file_count, qm_offers *out)
{
    qm_yaml *yaml = files->yaml;
    section formats = {.title = "formats"}, configs = {.title = "configs"};
    QM_TRY(read_section(files, file_count, QM_FORMATS, read_format, NULL, &formats));
    QM_TRY(read_section(files, file_count, QM_CONFIGS, read_configs, &formats, &configs));
    offer_list list = {0};
    qm_status status = QM_OK;
    for (size_t i = 0; status == QM_OK && i < file_count; i++)
        status = read_patterns(&files[i], &configs, &list);
    *out = (qm_offers){qm_arena_copy(yaml->arena, list.items, list.count, sizeof *list.items),
                       list.count};
    free(list.items);
    QM_TRY(status == QM_OK && !out->items ? QM_NOMEM(yaml->err) : status);
    if (file_count == 1)
        return QM_OK;
    QM_TRY(refuse_unused(yaml, &formats));
    return refuse_unused(yaml, &configs);
}
