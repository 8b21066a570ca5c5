#include "target/recipe.h"

#include <stdlib.h>

#include "data/text_file.h"
#include "target/offers.h"
#include "target/read.h"

enum { MOST_TARGETS = 64 };

static qm_status unknown_platform(const char *name, qm_error *err)
{
    qm_suggestion suggestion = {.typed = name};
    for (qm_platform platform = QM_ON_FP32; platform < QM_PLATFORMS; platform++)
        qm_suggestion_offer(&suggestion, qm_platform_names[platform]);
    for (const qm_builtin_target *builtin = qm_builtin_targets; builtin->name; builtin++)
        qm_suggestion_offer(&suggestion, builtin->name);
    return QM_FAIL(
        err, QM_ERR_FORMAT,
        "'%s' is not a target, a file, fp32, fp16 or shape_or_index; the nearest is '%s'", name,
        suggestion.best);
}

static qm_status open_target(qm_yaml *yaml, const char *name, qm_recipe *recipe)
{
    const char *path = qm_target_beside(yaml, name);
    if (!path || !QM_PUSH(recipe->owned, NULL))
        return QM_NOMEM(yaml->err);
    qm_target **target = &recipe->owned.items[recipe->owned.count - 1];
    const qm_status status = qm_target_open(path, target, yaml->err);
    if (status != QM_OK)
        return status == QM_ERR_ARGUMENT ? unknown_platform(name, yaml->err) : status;
    return qm_map_put(&recipe->targets, name, *target) ? QM_OK : QM_NOMEM(yaml->err);
}

static qm_status read_platform(qm_yaml *yaml, const yaml_node_t *node, qm_recipe *recipe,
                               qm_setting *setting)
{
    const char *name = "";
    QM_TRY(qm_yaml_string(yaml, node, &name));
    setting->platform = qm_platform_named(name);
    if (setting->platform != QM_ON_TARGET)
        return QM_OK;
    if (!qm_map_get(&recipe->targets, name)) {
        QM_TRY(qm_yaml_limit(yaml, node, recipe->owned.count + 1, MOST_TARGETS, "targets"));
        QM_TRY(qm_yaml_locate(yaml, node, open_target(yaml, name, recipe)));
    }
    setting->target = qm_map_get(&recipe->targets, name);
    return QM_OK;
}

static qm_status read_bits(const qm_yaml *yaml, const yaml_node_t *node, bool wide, int *out)
{
    int64_t bits = 0;
    if (qm_yaml_int(yaml, node, 2, wide ? 16 : 8, &bits) != QM_OK || (bits > 8 && bits < 16))
        return QM_YAML_FAIL(yaml, node, "expected 2 to 8 bits%s", wide ? ", or 16" : "");
    *out = (int)bits;
    return QM_OK;
}

static qm_status read_selector(const qm_yaml *yaml, const yaml_node_t *node, qm_selector *selector)
{
    QM_TRY(qm_yaml_string(yaml, node, &selector->text));
    QM_TRY(qm_yaml_place(yaml, node, &selector->place));
    return selector->kind == QM_BY_OP
               ? qm_yaml_locate(yaml, node, qm_check_operator(selector->text, yaml->err))
               : QM_OK;
}

static qm_status read_selectors(qm_yaml *yaml, const yaml_node_t *const *fields,
                                qm_override *override)
{
    size_t counts[QM_SELECTOR_KINDS], total = 0;
    for (qm_selector_kind kind = 0; kind < QM_SELECTOR_KINDS; kind++) {
        QM_TRY(qm_yaml_one_or_more(yaml, fields[kind], &counts[kind]));
        total += counts[kind];
    }
    override->selectors = QM_NEW(yaml->arena, qm_selector, total);
    if (!override->selectors)
        return QM_NOMEM(yaml->err);
    for (qm_selector_kind kind = 0; kind < QM_SELECTOR_KINDS; kind++) {
        for (size_t i = 0; i < counts[kind]; i++) {
            qm_selector *selector = &override->selectors[override->selector_count++];
            selector->kind = kind;
            QM_TRY(read_selector(yaml, qm_yaml_item(yaml, fields[kind], i), selector));
        }
    }
    return QM_OK;
}

static qm_status read_override(qm_yaml *yaml, const yaml_node_t *node, qm_recipe *recipe,
                               qm_override *override)
{
    enum { PLATFORM = QM_SELECTOR_KINDS, WEIGHT_BITS, ACTIVATION_BITS, OBSERVER };
    static const char *const keys[] = {
        "name", "glob", "op", "platform", "weight_bits", "activation_bits", "observer"};
    static const char *const observers[] = {[QM_OBSERVER_MINMAX] = "minmax",
                                            [QM_OBSERVER_MSE] = "mse",
                                            [QM_OBSERVER_PERCENTILE] = "percentile",
                                            [QM_OBSERVER_KL] = "kl"};
    const yaml_node_t *fields[QM_COUNT(keys)];
    qm_setting *setting = &override->setting;
    size_t observer = 0;
    QM_TRY(qm_yaml_fields(yaml, node, keys, QM_COUNT(keys), 0, fields));
    QM_TRY(qm_yaml_place(yaml, node, &override->place));
    QM_TRY(read_selectors(yaml, fields, override));
    if (override->selector_count == 0)
        return QM_YAML_FAIL(yaml, node, "an override needs 'name', 'glob' or 'op'");
    if (fields[PLATFORM]) {
        QM_TRY(read_platform(yaml, fields[PLATFORM], recipe, setting));
        setting->placed_at = override->place;
    }
    QM_TRY(read_bits(yaml, fields[WEIGHT_BITS], false, &setting->weight_bits));
    QM_TRY(read_bits(yaml, fields[ACTIVATION_BITS], true, &setting->activation_bits));
    QM_TRY(qm_yaml_choice(yaml, fields[OBSERVER], observers, QM_COUNT(observers), &observer));
    setting->has_observer = fields[OBSERVER] != NULL;
    setting->observer = (qm_observer)observer;
    if (fields[WEIGHT_BITS] || fields[ACTIVATION_BITS] || fields[OBSERVER])
        setting->tuned_at = override->place;
    if (!setting->placed_at && !setting->tuned_at)
        return QM_YAML_FAIL(yaml, node, "this override sets nothing");
    if (setting->placed_at && setting->tuned_at && setting->platform != QM_ON_TARGET)
        return QM_YAML_FAIL(yaml, node, "%s has no bit widths and no observer",
                            qm_platform_names[setting->platform]);
    return QM_OK;
}

static qm_status read_recipe(qm_yaml *yaml, const yaml_node_t *root, qm_recipe *recipe)
{
    enum { VERSION, POLICY, OVERRIDES, FORMATS };
    static const char *const keys[] = {"version", "policy",  "overrides",
                                       "formats", "configs", "patterns"};

    const yaml_node_t *fields[QM_COUNT(keys)];

    QM_TRY(qm_yaml_fields(yaml, root, keys, QM_COUNT(keys), 1, fields));
    QM_TRY(qm_read_policy(yaml, fields[POLICY], &recipe->policy));
    QM_TRY(qm_yaml_size(yaml, fields[OVERRIDES], YAML_SEQUENCE_NODE, &recipe->override_count));
    recipe->overrides = QM_NEW(yaml->arena, qm_override, recipe->override_count);
    if (!recipe->overrides)
        return QM_NOMEM(yaml->err);
    for (size_t i = 0; i < recipe->override_count; i++)
        QM_TRY(read_override(yaml, qm_yaml_item(yaml, fields[OVERRIDES], i), recipe,
                             &recipe->overrides[i]));
    return qm_read_offers(&(qm_offer_sections){yaml, &fields[FORMATS], .custom = true}, 1,
                          &recipe->offers);
}

static qm_status read_text(const char *path, qm_bytes text, qm_recipe *recipe, qm_error *err)
{
    qm_yaml yaml = {.path = path, .arena = &recipe->arena, .err = err};
    const yaml_node_t *root;
    recipe->path = qm_arena_string(&recipe->arena, path);
    recipe->text = (qm_bytes){qm_arena_copy(&recipe->arena, text.data, text.size, 1), text.size};
    if (!recipe->path || !recipe->text.data)
        return QM_NOMEM(err);
    QM_TRY(qm_yaml_open(&yaml, text, &root));
    const qm_status status = read_recipe(&yaml, root, recipe);
    qm_yaml_close(&yaml);
    return status;
}

qm_status qm_recipe_parse(const char *path, qm_bytes text, qm_recipe **out, qm_error *err)
{
    *out = calloc(1, sizeof **out);
    const qm_status status = *out ? read_text(path, text, *out, err) : QM_NOMEM(err);
    if (status != QM_OK) {
        qm_recipe_free(*out);
        *out = NULL;
    }
    return status;
}

qm_status qm_recipe_open(const char *path, qm_recipe **out, qm_error *err)
{
    const qm_text_kind kind = {"a recipe", QM_YAML_MEBIBYTES};
    qm_arena arena = {0};
    char *text;
    *out = NULL;
    qm_status status = qm_text_file_read(path, kind, &arena, &text, err);
    if (status == QM_OK)
        status = qm_recipe_parse(path, (qm_bytes){(const uint8_t *)text, strlen(text)}, out, err);
    qm_arena_free(&arena);
    return status;
}

void qm_recipe_free(qm_recipe *recipe)
{
    if (!recipe)
        return;
    for (size_t i = 0; i < recipe->owned.count; i++)
        qm_target_free(recipe->owned.items[i]);
    free(recipe->owned.items);
    qm_map_free(&recipe->targets);
    qm_arena_free(&recipe->arena);
    free(recipe);
}
