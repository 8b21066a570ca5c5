#include "target/yaml.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "data/text_file.h"
#include "target/yaml_limits.h"

enum { FORMAT_VERSION = 1 };

/* NULL too for a scalar that an escaped zero would cut short. */
static const char *scalar_text(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

qm_status qm_yaml_locate_mark(const qm_yaml *yaml, yaml_mark_t mark, qm_status status)
{
    if (status != QM_OK)
        qm_error_locate(yaml->err, "%s:%zu:%zu", yaml->path, mark.line + 1, mark.column + 1);
    return status;
}

qm_status qm_yaml_locate(const qm_yaml *yaml, const yaml_node_t *node, qm_status status)
{
    return status == QM_OK ? QM_OK : qm_yaml_locate_mark(yaml, node->start_mark, status);
}

qm_status qm_yaml_limit(const qm_yaml *yaml, const yaml_node_t *node, size_t count, size_t most,
                        const char *things)
{
    if (count <= most)
        return QM_OK;
    qm_error_set(yaml->err, "more %s than the limit of %zu", things, most);
    return qm_yaml_locate(yaml, node, QM_ERR_UNSUPPORTED);
}

qm_status qm_yaml_place(const qm_yaml *yaml, const yaml_node_t *node, const char **out)
{
    *out = qm_arena_printf(yaml->arena, "%s:%zu", yaml->path, node->start_mark.line + 1);
    return *out ? QM_OK : QM_NOMEM(yaml->err);
}

static bool line_holds(qm_bytes text, size_t line, const char *part)
{
    const size_t length = strlen(part);
    for (size_t at = 0, current = 0; at + length <= text.size; current += text.data[at++] == '\n')
        if (current == line && memcmp(text.data + at, part, length) == 0)
            return true;
    return false;
}

/* libyaml's own words do not help with what cannot be seen. */
static const char *likely_cause(const yaml_parser_t *parser, qm_bytes text)
{
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return "indent with spaces, not tabs";
    if (line_holds(text, parser->problem_mark.line, "\xc2\xa0"))
        return "the line has a no-break space, as text from a web page may; use a plain one";
    return parser->problem;
}

static qm_status syntax_error(const qm_yaml *yaml, const yaml_parser_t *parser, qm_bytes text)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem) /* libyaml may not note that */
        return QM_NOMEM(yaml->err);
    if (parser->error != YAML_READER_ERROR)
        return QM_FAIL(yaml->err, QM_ERR_FORMAT, "%s:%zu:%zu: not valid YAML: %s", yaml->path,
                       parser->problem_mark.line + 1, parser->problem_mark.column + 1,
                       likely_cause(parser, text));
    /* libyaml decodes ahead of its scanner, so it knows only the offset. */
    size_t line = 1;
    for (size_t i = 0; i < QM_MIN(parser->problem_offset, text.size); i++)
        line += text.data[i] == '\n';
    return QM_FAIL(yaml->err, QM_ERR_FORMAT, "%s:%zu: %s; save the file as UTF-8 text", yaml->path,
                   line, parser->problem);
}

/* A key with nothing after it, as is left when its entries are commented out. */
static bool is_blank(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.length == 0;
}

/* A second document would else be ignored. */
static qm_status expect_end(const qm_yaml *yaml, yaml_parser_t *parser, qm_bytes text)
{
    yaml_document_t rest;
    if (!yaml_parser_load(parser, &rest))
        return syntax_error(yaml, parser, text);
    const yaml_node_t *root = yaml_document_get_root_node(&rest);
    const qm_status status = root && !is_blank(root)
                                 ? QM_YAML_FAIL(yaml, root, "only one document may be in the file")
                                 : QM_OK;
    yaml_document_delete(&rest);
    return status;
}

static qm_status parse(qm_yaml *yaml, qm_bytes text)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return QM_NOMEM(yaml->err);
    yaml_parser_set_input_string(&parser, text.data, text.size);
    const bool loaded = yaml_parser_load(&parser, &yaml->document);
    const qm_status status =
        loaded ? expect_end(yaml, &parser, text) : syntax_error(yaml, &parser, text);
    if (loaded && status != QM_OK)
        qm_yaml_close(yaml);
    yaml_parser_delete(&parser);
    return status;
}

/* This comes before all else, since a newer file would fail on a key that we do not know. */
static qm_status check_version(qm_yaml *yaml, const yaml_node_t *root)
{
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

static qm_status check_root(qm_yaml *yaml, const yaml_node_t *root)
{
    if (!root)
        return QM_FAIL(yaml->err, QM_ERR_FORMAT, "%s: the file is empty", yaml->path);
    QM_TRY(check_version(yaml, root));
    return qm_yaml_check_document(yaml, root);
}

qm_status qm_yaml_open(qm_yaml *yaml, qm_bytes text, const yaml_node_t **root)
{
    QM_TRY(qm_yaml_check_text(yaml, text));
    QM_TRY(parse(yaml, text));
    *root = yaml_document_get_root_node(&yaml->document);
    const qm_status status = check_root(yaml, *root);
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
    if (!node || is_blank(node))
        return QM_OK;
    if (node->type != type)
        return QM_YAML_FAIL(yaml, node, "expected %s",
                            type == YAML_MAPPING_NODE ? "keys with values" : "a list");
    *count = (size_t)(type == YAML_MAPPING_NODE
                          ? node->data.mapping.pairs.top - node->data.mapping.pairs.start
                          : node->data.sequence.items.top - node->data.sequence.items.start);
    return QM_OK;
}

qm_status qm_yaml_one_or_more(const qm_yaml *yaml, const yaml_node_t *node, size_t *count)
{
    *count = node != NULL;
    if (!node || node->type == YAML_SCALAR_NODE)
        return QM_OK;
    QM_TRY(qm_yaml_size(yaml, node, YAML_SEQUENCE_NODE, count));
    return *count ? QM_OK : QM_YAML_FAIL(yaml, node, "the list is empty");
}

const yaml_node_t *qm_yaml_key(qm_yaml *yaml, const yaml_node_t *mapping, size_t index)
{
    return yaml_document_get_node(&yaml->document, mapping->data.mapping.pairs.start[index].key);
}

const yaml_node_t *qm_yaml_item(qm_yaml *yaml, const yaml_node_t *node, size_t index)
{
    if (node->type == YAML_SCALAR_NODE)
        return node;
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

static double parse_power(const char *exponent)
{
    char *end;
    const long power = strtol(exponent, &end, 10);
    return end == exponent || *end ? 0 : exp2((double)power);
}

qm_status qm_yaml_scale(const qm_yaml *yaml, const yaml_node_t *node, float *out)
{
    if (!node)
        return QM_OK;
    const char *text = scalar_text(node) ? scalar_text(node) : "";
    const double value =
        strncmp(text, "2^", 2) == 0 ? parse_power(text + 2) : qm_parse_decimal(text);
    if (!(value >= 0x1p-60 && value <= 0x1p60))
        return QM_YAML_FAIL(yaml, node,
                            "expected a number from 2^-60 to 2^60, such as 0.125 or 2^-3");
    *out = (float)value;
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
    static const char *const names[] = {"false", "true", "False", "True", "FALSE", "TRUE"};
    size_t choice = *out;
    QM_TRY(qm_yaml_choice(yaml, node, names, QM_COUNT(names), &choice));
    *out = choice % 2 == 1;
    return QM_OK;
}
