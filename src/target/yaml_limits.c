#include "target/yaml_limits.h"

enum {
    MOST_DEPTH = 32,
    MOST_REFERENCES = 10000, /* anchors and aliases */
    MOST_VALUES = 250000,
    TOKENS_PER_VALUE = 4 /* with the punctuation around it */
};

typedef struct {
    size_t depth, references, tokens, values, bytes;
} tally;

static qm_status check_tally(const qm_yaml *yaml, const tally *t, yaml_mark_t at)
{
    if (t->depth > MOST_DEPTH)
        qm_error_set(yaml->err, "values nest deeper than the limit of %d", MOST_DEPTH);
    else if (t->references > MOST_REFERENCES)
        qm_error_set(yaml->err, "more anchors and aliases than the limit of %d", MOST_REFERENCES);
    else if (t->values > MOST_VALUES || t->tokens / TOKENS_PER_VALUE > MOST_VALUES)
        qm_error_set(yaml->err, "more values than the limit of %d, with any aliases written out",
                     MOST_VALUES);
    else if (t->bytes > (size_t)QM_YAML_MEBIBYTES << 20)
        qm_error_set(yaml->err, "more text than the limit of %d MiB, with any aliases written out",
                     QM_YAML_MEBIBYTES);
    else
        return QM_OK;
    return qm_yaml_locate_mark(yaml, at, QM_ERR_UNSUPPORTED);
}

static qm_status count_token(const qm_yaml *yaml, const yaml_token_t *token, tally *t)
{
    t->tokens++;
    switch (token->type) {
    case YAML_BLOCK_SEQUENCE_START_TOKEN:
    case YAML_BLOCK_MAPPING_START_TOKEN:
    case YAML_FLOW_SEQUENCE_START_TOKEN:
    case YAML_FLOW_MAPPING_START_TOKEN:
        t->depth++;
        break;
    case YAML_BLOCK_END_TOKEN:
    case YAML_FLOW_SEQUENCE_END_TOKEN:
    case YAML_FLOW_MAPPING_END_TOKEN:
        t->depth -= t->depth > 0;
        break;
    case YAML_ANCHOR_TOKEN:
    case YAML_ALIAS_TOKEN:
        t->references++;
        break;
    case YAML_TAG_DIRECTIVE_TOKEN: /* its prefix would be copied for each use */
        qm_error_set(yaml->err, "tags mean nothing here; remove the %%TAG line");
        return qm_yaml_locate_mark(yaml, token->start_mark, QM_ERR_UNSUPPORTED);
    default:
        break;
    }
    return check_tally(yaml, t, token->start_mark);
}

qm_status qm_yaml_check_text(const qm_yaml *yaml, qm_bytes text)
{
    yaml_parser_t scanner;
    if (!yaml_parser_initialize(&scanner))
        return QM_NOMEM(yaml->err);
    yaml_parser_set_input_string(&scanner, text.data, text.size);
    tally t = {0};
    yaml_token_t token;
    qm_status status = QM_OK;
    while (status == QM_OK && yaml_parser_scan(&scanner, &token) && token.type != YAML_NO_TOKEN) {
        status = count_token(yaml, &token, &t);
        yaml_token_delete(&token);
    }
    if (scanner.error == YAML_MEMORY_ERROR)
        status = QM_NOMEM(yaml->err);
    yaml_parser_delete(&scanner);
    return status;
}

/* An alias of a value that holds it nests without end, and so meets the limit on depth. */
static qm_status count_node(qm_yaml *yaml, const yaml_node_t *node, tally *t)
{
    t->values++;
    if (node->type == YAML_SCALAR_NODE) {
        t->bytes += node->data.scalar.length;
        return check_tally(yaml, t, node->start_mark);
    }
    size_t count;
    t->depth++;
    QM_TRY(check_tally(yaml, t, node->start_mark));
    QM_TRY(qm_yaml_size(yaml, node, node->type, &count));
    for (size_t i = 0; i < count; i++) {
        if (node->type == YAML_MAPPING_NODE)
            QM_TRY(count_node(yaml, qm_yaml_key(yaml, node, i), t));
        QM_TRY(count_node(yaml, qm_yaml_item(yaml, node, i), t));
    }
    t->depth--;
    return QM_OK;
}

qm_status qm_yaml_check_document(qm_yaml *yaml, const yaml_node_t *root)
{
    return count_node(yaml, root, &(tally){0});
}
