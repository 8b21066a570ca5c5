#include "target/target.h"

#include <stdlib.h>
#include <unistd.h>

#include "target/offers.h"

const char *const qm_platform_names[QM_PLATFORMS] = {"", "fp32", "fp16", "shape_or_index"};

qm_platform qm_platform_named(const char *name)
{
    size_t index;
    const qm_status status = qm_choose(name, qm_platform_names, QM_PLATFORMS, &index, NULL);
    return status == QM_OK ? (qm_platform)index : QM_ON_TARGET;
}

static qm_status read_fields(qm_yaml *yaml, const yaml_node_t *root, qm_target *target)
{
    enum {
        VERSION,
        NAME,
        FORMATS,
        CONFIGS,
        PATTERNS,
        ID,
        DESCRIPTION,
        ROUNDING,
        REQUANTIZE,
        EXPORT
    };
    static const char *const keys[] = {"version",    "name",  "formats",     "configs",
                                       "patterns",   "id",    "description", "rounding",
                                       "requantize", "export"};
    const yaml_node_t *fields[QM_COUNT(keys)];
    QM_TRY(qm_yaml_fields(yaml, root, keys, QM_COUNT(keys), PATTERNS + 1, fields));
    qm_target_info *info = &target->info;
    QM_TRY(qm_yaml_string(yaml, fields[NAME], &info->name));
    if (!info->name[0] || info->name[strspn(info->name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return QM_YAML_FAIL(yaml, fields[NAME],
                            "a name has lower-case letters, digits and '_' only");
    if (qm_platform_named(info->name) != QM_ON_TARGET)
        return QM_YAML_FAIL(yaml, fields[NAME], "'%s' is the name of another platform", info->name);
    int64_t id = 0;
    size_t rounding = QM_ROUND_HALF_EVEN, rule = QM_RULE_FLOAT, export = 0;
    QM_TRY(qm_yaml_choice(yaml, fields[EXPORT], qm_export_format_names, QM_EXPORT_FORMAT_COUNT,
                          &export));
    QM_TRY(qm_yaml_int(yaml, fields[ID], 1, INT32_MAX, &id));
    QM_TRY(qm_yaml_string(yaml, fields[DESCRIPTION], &info->description));
    QM_TRY(qm_yaml_choice(yaml, fields[ROUNDING], qm_rounding_names, QM_ROUNDING_COUNT, &rounding));
    QM_TRY(qm_yaml_choice(yaml, fields[REQUANTIZE], qm_requant_rule_names, QM_RULE_COUNT, &rule));
    info->id = (int)id;
    target->placement =
        (qm_placement){info->name, .arithmetic = {(qm_rounding)rounding, (qm_requant_rule)rule},
                       .export = (qm_export_format) export};
    const qm_offer_sections sections = {fields[FORMATS], fields[CONFIGS], fields[PATTERNS],
                                        .custom = false};
    return qm_read_offers(yaml, &sections, &target->offers);
}

static qm_status read_text(const char *path, qm_bytes text, qm_target *target, qm_error *err)
{
    qm_yaml yaml = {.path = path, .arena = &target->arena, .err = err};
    const yaml_node_t *root;
    QM_TRY(qm_yaml_open(&yaml, text, &root));
    target->info.description = "";
    target->info.yaml =
        qm_arena_printf(&target->arena, "%.*s", (int)text.size, (const char *)text.data);
    const qm_status status = target->info.yaml ? read_fields(&yaml, root, target) : QM_NOMEM(err);
    qm_yaml_close(&yaml);
    return status;
}

static qm_status read_builtin(const qm_builtin_target *builtin, qm_target *target, qm_error *err)
{
    return read_text(builtin->name, (qm_bytes){builtin->text, strlen((const char *)builtin->text)},
                     target, err);
}

static qm_status read_file(const char *path, qm_target *target, qm_error *err)
{
    qm_bytes text;
    QM_TRY(qm_file_map(path, &text, err));
    const qm_status status = read_text(path, text, target, err);
    qm_file_unmap(&text);
    return status;
}

static qm_status find(const char *name, qm_target *target, qm_error *err)
{
    char *end;
    const long number = strtol(name, &end, 10);
    qm_suggestion suggestion = {.typed = name};
    for (const qm_builtin_target *builtin = qm_builtin_targets; builtin->name; builtin++) {
        if (qm_same(builtin->name, name))
            return read_builtin(builtin, target, err);
        qm_suggestion_offer(&suggestion, builtin->name);
        if (number <= 0 || *end)
            continue;
        QM_TRY(read_builtin(builtin, target, err));
        if (target->info.id == number)
            return QM_OK;
    }
    if (strpbrk(name, "./") || access(name, F_OK) == 0)
        return read_file(name, target, err);
    qm_error_set(err, "there is no target '%s'", name);
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_ARGUMENT;
}

qm_status qm_target_open(const char *name, qm_target **out, qm_error *err)
{
    *out = calloc(1, sizeof **out);
    const qm_status status = *out ? find(name, *out, err) : QM_NOMEM(err);
    if (status != QM_OK) {
        qm_target_free(*out);
        *out = NULL;
    }
    return status;
}

bool qm_target_equal(const qm_target *a, const qm_target *b)
{
    return a == b || (qm_same(a->info.name, b->info.name) && qm_same(a->info.yaml, b->info.yaml));
}

void qm_target_free(qm_target *target)
{
    if (target)
        qm_arena_free(&target->arena);
    free(target);
}
