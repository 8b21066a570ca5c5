#include "target/yaml.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1 };

static const char *scalar_text(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

qm_status qm_yaml_locate(const qm_yaml *yaml, const yaml_node_t *node, qm_status status)
{
    if (status != QM_OK)
        qm_error_locate(yaml->err, "%s:%zu:%zu", yaml->path, node->start_mark.line + 1,
                        node->start_mark.column + 1);
    return status;
}

static qm_status parse(qm_yaml *yaml, qm_bytes text)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return QM_NOMEM(yaml->err);
    yaml_parser_set_input_string(&parser, text.data, text.size);
    qm_status status = QM_OK;
    if (!yaml_parser_load(&parser, &yaml->document))
        status = parser.error == YAML_MEMORY_ERROR
                     ? QM_NOMEM(yaml->err)
                     : QM_FAIL(yaml->err, QM_ERR_FORMAT, "%s:%zu:%zu: not valid YAML: %s",
                               yaml->path, parser.problem_mark.line + 1,
                               parser.problem_mark.column + 1, parser.problem);
    yaml_parser_delete(&parser);
    return status;
}

/* This comes before all else, since a newer file would fail on a key that we do not know. */
static qm_status check_version(qm_yaml *yaml, const yaml_node_t *root)
{
    if (!root)
        return QM_FAIL(yaml->err, QM_ERR_FORMAT, "%s: the file is empty", yaml->path);
    size_t count;
    QM_TRY(qm_yaml_size(yaml, root, YAML_MAPPING_NODE, &count));
    for (size_t i = 0; i < count; i++) {
        const char *key = scalar_text(qm_yaml_key(yaml, root, i));
        if (!key || !qm_same(key, "version"))
            continue;
        int64_t version = 0;
        QM_TRY(qm_yaml_int(yaml, qm_yaml_item(yaml, root, i), 1, INT32_MAX, &version));
        if (version > FORMAT_VERSION)
            return QM_FAIL(yaml->err, QM_ERR_UNSUPPORTED,
                           "%s: version %" PRId64 " needs a newer qmill; this one reads version %d",
                           yaml->path, version, FORMAT_VERSION);
        return QM_OK;
    }
    return QM_YAML_FAIL(yaml, root, "'version' is missing; add the line 'version: %d'",
                        FORMAT_VERSION);
}

qm_status qm_yaml_open(qm_yaml *yaml, qm_bytes text, const yaml_node_t **root)
{
    QM_TRY(parse(yaml, text));
    *root = yaml_document_get_root_node(&yaml->document);
    const qm_status status = check_version(yaml, *root);
    if (status != QM_OK)
        qm_yaml_close(yaml);
    return status;
}

void qm_yaml_close(qm_yaml *yaml)
{
    yaml_document_delete(&yaml->document);
}

qm_status qm_yaml_size(const qm_yaml *yaml, const yaml_node_t *node, yaml_node_type_t type,
                       size_t *count)
{
    *count = 0;
    if (!node)
        return QM_OK;
    if (node->type != type)
        return QM_YAML_FAIL(yaml, node, "expected %s",
                            type == YAML_MAPPING_NODE ? "keys with values" : "a list");
    *count = (size_t)(type == YAML_MAPPING_NODE
                          ? node->data.mapping.pairs.top - node->data.mapping.pairs.start
                          : node->data.sequence.items.top - node->data.sequence.items.start);
    return QM_OK;
}

const yaml_node_t *qm_yaml_key(qm_yaml *yaml, const yaml_node_t *mapping, size_t index)
{
    return yaml_document_get_node(&yaml->document, mapping->data.mapping.pairs.start[index].key);
}

const yaml_node_t *qm_yaml_item(qm_yaml *yaml, const yaml_node_t *node, size_t index)
{
    return yaml_document_get_node(&yaml->document, node->type == YAML_MAPPING_NODE
                                                       ? node->data.mapping.pairs.start[index].value
                                                       : node->data.sequence.items.start[index]);
}

qm_status qm_yaml_fields(qm_yaml *yaml, const yaml_node_t *node, const char *const *keys,
                         size_t count, size_t required, const yaml_node_t **values)
{
    size_t present;
    memset(values, 0, count * sizeof *values);
    QM_TRY(qm_yaml_size(yaml, node, YAML_MAPPING_NODE, &present));
    for (size_t i = 0; i < present; i++) {
        const yaml_node_t *key = qm_yaml_key(yaml, node, i);
        size_t index = 0;
        QM_TRY(qm_yaml_choice(yaml, key, keys, count, &index));
        if (values[index])
            return QM_YAML_FAIL(yaml, key, "'%s' is given twice", keys[index]);
        values[index] = qm_yaml_item(yaml, node, i);
    }
    for (size_t i = 0; i < required; i++)
        if (!values[i])
            return QM_YAML_FAIL(yaml, node, "'%s' is missing", keys[i]);
    return QM_OK;
}

qm_status qm_yaml_string(const qm_yaml *yaml, const yaml_node_t *node, const char **out)
{
    if (!node)
        return QM_OK;
    if (!scalar_text(node))
        return QM_YAML_FAIL(yaml, node, "expected a single value");
    *out = qm_arena_string(yaml->arena, scalar_text(node));
    return *out ? QM_OK : QM_NOMEM(yaml->err);
}

qm_status qm_yaml_int(const qm_yaml *yaml, const yaml_node_t *node, int64_t least, int64_t most,
                      int64_t *out)
{
    if (!node)
        return QM_OK;
    const char *text = scalar_text(node) ? scalar_text(node) : "";
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (errno || end == text || *end || *out < least || *out > most)
        return QM_YAML_FAIL(yaml, node, "expected a whole number from %" PRId64 " to %" PRId64,
                            least, most);
    return QM_OK;
}

qm_status qm_yaml_choice(const qm_yaml *yaml, const yaml_node_t *node, const char *const *names,
                         size_t count, size_t *out)
{
    if (!node)
        return QM_OK;
    if (!scalar_text(node))
        return QM_YAML_FAIL(yaml, node, "expected a single value");
    return qm_yaml_locate(yaml, node, qm_choose(scalar_text(node), names, count, out, yaml->err));
}

qm_status qm_yaml_bool(const qm_yaml *yaml, const yaml_node_t *node, bool *out)
{
    static const char *const names[] = {"false", "true"};
    size_t choice = *out;
    QM_TRY(qm_yaml_choice(yaml, node, names, QM_COUNT(names), &choice));
    *out = choice == 1;
    return QM_OK;
}
