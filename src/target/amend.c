#include "target/amend.h"

#include <errno.h>
#include <stdlib.h>

#include "target/read.h"

/* Nodes go by number, because adding one may move the others. Where libyaml gives 0, it failed. */
enum { ROOT = 1 };

static int add_text(yaml_document_t *document, const char *text, yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

static bool add_entry(yaml_document_t *document, int mapping, const char *key, int value)
{
    const int word = add_text(document, key, YAML_PLAIN_SCALAR_STYLE);
    return mapping && word && value &&
           yaml_document_append_mapping_pair(document, mapping, word, value);
}

static bool add_item(yaml_document_t *document, int list, int item)
{
    return list && item && yaml_document_append_sequence_item(document, list, item);
}

/* The mapping is one that was read as a recipe, so its keys are scalars. */
static yaml_node_pair_t *find_entry(yaml_document_t *document, int mapping, const char *key)
{
    const yaml_node_t *node = yaml_document_get_node(document, mapping);
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++)
        if (qm_same((const char *)yaml_document_get_node(document, pair->key)->data.scalar.value,
                    key))
            return pair;
    return NULL;
}

static int find_overrides(yaml_document_t *document)
{
    yaml_node_pair_t *entry = find_entry(document, ROOT, "overrides");
    if (entry && yaml_document_get_node(document, entry->value)->type == YAML_SEQUENCE_NODE)
        return entry->value;
    const int list = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
    if (entry)
        return entry->value = list;
    return add_entry(document, ROOT, "overrides", list) ? list : 0;
}

static bool anchor_platform(qm_yaml *yaml, int override)
{
    yaml_document_t *document = &yaml->document;
    yaml_node_pair_t *entry = find_entry(document, override, "platform");
    const char *name =
        entry ? (const char *)yaml_document_get_node(document, entry->value)->data.scalar.value
              : "";
    if (!strpbrk(name, "./"))
        return true;
    errno = 0;
    const char *beside = qm_target_beside(yaml, name);
    char *path = beside ? realpath(beside, NULL) : NULL;
    const int text = path ? add_text(document, path, YAML_DOUBLE_QUOTED_SCALAR_STYLE) : 0;
    const bool fits = beside && (text || errno != ENOMEM);
    free(path);
    if (entry && text)
        entry->value = text;
    return fits;
}

/* YAML holds only UTF-8, so a name with other bytes is matched by a pattern. */
static const char *glob_for(const char *name, qm_arena *arena)
{
    char *glob = QM_NEW(arena, char, 2 * strlen(name) + 1), *end = glob;
    for (; glob && *name; name++) {
        if (strchr("*?[\\", *name))
            *end++ = '\\';
        *end++ = (char)((unsigned char)*name > INT8_MAX ? '?' : *name);
    }
    return glob;
}

static bool add_override(qm_yaml *yaml, int overrides, const qm_amendment *amendment)
{
    yaml_document_t *document = &yaml->document;
    const yaml_scalar_style_t quoted = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    bool by_glob = false, fits = true;
    errno = 0;
    for (size_t i = 0; i < amendment->name_count; i++)
        by_glob |= !add_text(document, amendment->names[i], quoted);
    if (by_glob && errno == ENOMEM)
        return false;
    const int names = yaml_document_add_sequence(document, NULL, YAML_FLOW_SEQUENCE_STYLE),
              override = yaml_document_add_mapping(document, NULL, YAML_FLOW_MAPPING_STYLE);
    for (size_t i = 0; fits && i < amendment->name_count; i++) {
        const char *name =
            by_glob ? glob_for(amendment->names[i], yaml->arena) : amendment->names[i];
        fits = name && add_item(document, names, add_text(document, name, quoted));
    }
    return fits && add_entry(document, override, by_glob ? "glob" : "name", names) &&
           add_entry(document, override, amendment->key,
                     add_text(document, amendment->value, YAML_PLAIN_SCALAR_STYLE)) &&
           add_item(document, overrides, override);
}

typedef QM_VEC(char) letters;

static int put_letters(void *user, unsigned char *buffer, size_t size)
{
    letters *text = user;
    for (size_t i = 0; i < size; i++)
        if (!QM_PUSH(*text, (char)buffer[i]))
            return 0;
    return 1;
}

/* Writing uses the document up. NULL if there is no memory. */
static const char *write_out(qm_yaml *yaml)
{
    yaml_emitter_t emitter;
    letters text = {0};
    if (!yaml_emitter_initialize(&emitter))
        return NULL;
    yaml_emitter_set_output(&emitter, put_letters, &text);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_set_unicode(&emitter, 1);
    const bool written = yaml_emitter_dump(&emitter, &yaml->document) && QM_PUSH(text, '\0');
    const char *copy = written ? qm_arena_string(yaml->arena, text.items) : NULL;
    yaml_emitter_delete(&emitter);
    free(text.items);
    return copy;
}

qm_status qm_recipe_amend(const qm_recipe *base, const qm_amendment *amendments, size_t count,
                          qm_arena *arena, const char **text, qm_error *err)
{
    static const char empty[] = "version: 1\n";
    qm_yaml yaml = {.path = base ? base->path : "", .arena = arena, .err = err};
    const yaml_node_t *root;
    QM_TRY(qm_yaml_open(
        &yaml, base ? base->text : (qm_bytes){(const uint8_t *)empty, strlen(empty)}, &root));
    const int overrides = find_overrides(&yaml.document);
    bool fits = overrides != 0;
    for (size_t i = 0; fits && base && i < base->override_count; i++)
        fits = anchor_platform(
            &yaml, yaml_document_get_node(&yaml.document, overrides)->data.sequence.items.start[i]);
    for (size_t i = 0; fits && i < count; i++)
        fits = add_override(&yaml, overrides, &amendments[i]);
    *text = fits ? write_out(&yaml) : NULL;
    qm_yaml_close(&yaml);
    return *text ? QM_OK : QM_NOMEM(err);
}
