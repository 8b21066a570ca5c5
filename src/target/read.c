#include "target/read.h"

#include "data/text_file.h"
#include "target/offers.h"

enum { LONGEST_CHAIN = 8 };

/* The keys from ARITHMETIC on are those of a placement, in the same order. */
enum {
    VERSION,
    NAME,
    ID,
    DESCRIPTION,
    CHECKED,
    DEFINITION,
    EXTENDS,
    POLICY,
    MATCHING,
    SPLIT_CLAMPS,
    FORMATS,
    CONFIGS,
    PATTERNS,
    ARITHMETIC,
    KEYS = ARITHMETIC + QM_KEY_MODE
};

/* A file, and those that it extends. */
typedef struct {
    qm_yaml files[LONGEST_CHAIN];
    const yaml_node_t *fields[LONGEST_CHAIN][KEYS];
    size_t count; /* of those that are open */
} chain;

const char *qm_target_beside(const qm_yaml *yaml, const char *name)
{
    const bool relative = strpbrk(name, "./") && name[0] != '/';
    const int folder = relative ? (int)(qm_path_name(yaml->path) - yaml->path) : 0;
    return qm_arena_printf(yaml->arena, "%.*s%s", folder, yaml->path, name);
}

qm_status qm_read_policy(const qm_yaml *yaml, const yaml_node_t *node, qm_policy *out)
{
    static const char *const names[] = {"conservative", "aggressive", "all-in", "connected"};
    size_t policy = 0;
    QM_TRY(qm_yaml_choice(yaml, node, names, QM_COUNT(names), &policy));
    *out = node ? (qm_policy)(QM_POLICY_CONSERVATIVE + policy) : *out;
    return QM_OK;
}

/* A zero follows the text, which lasts as long as the arena. */
static qm_status read_text(const char *name, qm_arena *arena, qm_bytes *out, qm_error *err)
{
    qm_suggestion suggestion = {.typed = name};
    for (const qm_builtin_target *builtin = qm_builtin_targets; builtin->name; builtin++) {
        qm_suggestion_offer(&suggestion, builtin->name);
        if (qm_same(builtin->name, name)) {
            *out = (qm_bytes){builtin->text, strlen((const char *)builtin->text)};
            return QM_OK;
        }
    }
    char *text;
    const qm_status status =
        qm_text_file_read(name, (qm_text_kind){"a target", QM_YAML_MEBIBYTES}, arena, &text, err);
    if (status == QM_ERR_IO && !strpbrk(name, "./")) {
        qm_error_set(err, "there is no target '%s' among those that 'qmill targets' lists", name);
        qm_suggestion_append(&suggestion, err);
        return QM_ERR_ARGUMENT;
    }
    QM_TRY(status);
    *out = (qm_bytes){(const uint8_t *)text, strlen(text)};
    return QM_OK;
}

static qm_status open_file(chain *c, const char *name, qm_bytes text, qm_arena *arena,
                           qm_error *err)
{
    const char *keys[KEYS] = {"version",    "name",    "id",      "description", "checked",
                              "definition", "extends", "policy",  "matching",    "split_clamps",
                              "formats",    "configs", "patterns"};
    memcpy(&keys[ARITHMETIC], qm_placement_keys, (KEYS - ARITHMETIC) * sizeof *keys);
    qm_yaml *yaml = &c->files[c->count];
    const yaml_node_t *root, **fields = c->fields[c->count];
    *yaml = (qm_yaml){.path = name, .arena = arena, .err = err};
    QM_TRY(qm_yaml_open(yaml, text, &root));
    c->count++;
    QM_TRY(qm_yaml_fields(yaml, root, keys, KEYS, NAME + 1, fields));
    for (size_t key = FORMATS; !fields[EXTENDS] && key <= PATTERNS; key++)
        if (!fields[key])
            return QM_YAML_FAIL(yaml, root, "'%s' is missing, and the file extends no other",
                                keys[key]);
    return QM_OK;
}

static qm_status open_bases(chain *c)
{
    for (const yaml_node_t *node; (node = c->fields[c->count - 1][EXTENDS]);) {
        const qm_yaml *yaml = &c->files[c->count - 1];
        const char *name = "";
        qm_bytes text;
        if (c->count == LONGEST_CHAIN)
            return QM_YAML_FAIL(yaml, node,
                                "the files extend each other in a circle, or more than %d deep",
                                LONGEST_CHAIN);
        QM_TRY(qm_yaml_string(yaml, node, &name));
        if (!(name = qm_target_beside(yaml, name)))
            return QM_NOMEM(yaml->err);
        const qm_status status = read_text(name, yaml->arena, &text, yaml->err);
        if (status != QM_OK) /* it is this file's fault, not the caller's */
            return qm_yaml_locate(yaml, node, status == QM_ERR_NOMEM ? status : QM_ERR_FORMAT);
        QM_TRY(open_file(c, name, text, yaml->arena, yaml->err));
    }
    return QM_OK;
}

/* What no file inherits. */
static qm_status read_info(const qm_yaml *yaml, const yaml_node_t *const *fields,
                           qm_target_info *info)
{
    static const char *const checks[] = {"runtime", "tool", "documentation"},
                             *const definitions[] = {"vendor", "ours"};
    QM_TRY(qm_yaml_string(yaml, fields[NAME], &info->name));
    if (!info->name[0] || info->name[strspn(info->name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return QM_YAML_FAIL(yaml, fields[NAME],
                            "a name has lower-case letters, digits and '_' only");
    if (qm_platform_named(info->name) != QM_ON_TARGET)
        return QM_YAML_FAIL(yaml, fields[NAME], "'%s' is the name of another platform", info->name);
    int64_t id = 0;
    size_t check = 0, definition = 0;
    info->description = "";
    QM_TRY(qm_yaml_int(yaml, fields[ID], 1, INT32_MAX, &id));
    QM_TRY(qm_yaml_string(yaml, fields[DESCRIPTION], &info->description));
    QM_TRY(qm_yaml_choice(yaml, fields[CHECKED], checks, QM_COUNT(checks), &check));
    QM_TRY(
        qm_yaml_choice(yaml, fields[DEFINITION], definitions, QM_COUNT(definitions), &definition));
    info->id = (int)id;
    info->checked = fields[CHECKED] ? checks[check] : "";
    info->own_definition = definition == 1;
    return QM_OK;
}

static qm_status read_settings(const qm_yaml *yaml, const yaml_node_t *const *fields,
                               qm_target *target)
{
    static const char *const directions[] = {"backward", "forward"};
    size_t direction = target->forward;
    QM_TRY(qm_read_policy(yaml, fields[POLICY], &target->policy));
    QM_TRY(qm_yaml_choice(yaml, fields[MATCHING], directions, QM_COUNT(directions), &direction));
    target->forward = direction == 1;
    QM_TRY(qm_yaml_bool(yaml, fields[SPLIT_CLAMPS], &target->splits_clamps));
    for (size_t key = ARITHMETIC; key < KEYS; key++) {
        const char *value = NULL;
        QM_TRY(qm_yaml_string(yaml, fields[key], &value));
        if (value)
            QM_TRY(qm_yaml_locate(
                yaml, fields[key],
                qm_placement_set(&target->placement, key - ARITHMETIC, value, yaml->err)));
    }
    const yaml_node_t *bits = fields[ARITHMETIC + QM_KEY_MULTIPLIER_BITS];
    if (bits && !qm_rule_is_integer(target->placement.arithmetic.requantize))
        return QM_YAML_FAIL(
            yaml, bits, "a multiplier needs 'requantize: single_rounding' or 'double_rounding'");
    return QM_OK;
}

static bool is_builtin(const char *name)
{
    for (const qm_builtin_target *builtin = qm_builtin_targets; builtin->name; builtin++)
        if (qm_same(builtin->name, name))
            return true;
    return false;
}

static qm_status list_files(const chain *c, qm_target *target, qm_error *err)
{
    target->files = QM_NEW(&target->arena, const char *, c->count);
    if (!target->files)
        return QM_NOMEM(err);
    for (size_t i = 0; i < c->count && !is_builtin(c->files[i].path); i++)
        if (!(target->files[target->file_count++] =
                  qm_arena_string(&target->arena, c->files[i].path)))
            return QM_NOMEM(err);
    return QM_OK;
}

static qm_status read_chain(chain *c, const char *name, qm_target *target, qm_error *err)
{
    qm_offer_sections sections[LONGEST_CHAIN];
    qm_bytes text;
    QM_TRY(read_text(name, &target->arena, &text, err));
    QM_TRY(open_file(c, name, text, &target->arena, err));
    QM_TRY(read_info(c->files, c->fields[0], &target->info));
    QM_TRY(open_bases(c));
    QM_TRY(list_files(c, target, err));
    for (size_t i = c->count; i-- > 0;) {
        QM_TRY(read_settings(&c->files[i], c->fields[i], target));
        sections[i] = (qm_offer_sections){&c->files[i], &c->fields[i][FORMATS], .custom = false};
    }
    target->placement.platform = target->info.name;
    target->info.yaml = (const char *)text.data;
    const qm_status status = qm_read_offers(sections, c->count, &target->offers);
    /* What is wrong in a base is most likely so by what this file replaces. */
    const size_t length = strlen(name);
    const bool in_base = status != QM_OK && c->count > 1 && err &&
                         (strncmp(err->message, name, length) != 0 || err->message[length] != ':');
    return in_base ? qm_yaml_locate(c->files, c->fields[0][EXTENDS], status) : status;
}

qm_status qm_read_target(const char *name, qm_target *target, qm_error *err)
{
    chain c = {.count = 0};
    const qm_status status = read_chain(&c, name, target, err);
    while (c.count > 0)
        qm_yaml_close(&c.files[--c.count]);
    return status;
}
