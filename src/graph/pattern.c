#include "graph/pattern.h"

typedef struct {
    const char *text, *at;
    qm_pattern *pattern;
    qm_error *err;
} parser;

static bool take(parser *p, char symbol)
{
    p->at += strspn(p->at, " ");
    if (*p->at != symbol)
        return false;
    p->at += symbol != '\0';
    return true;
}

static qm_status expected(const parser *p, const char *what)
{
    return QM_FAIL(p->err, QM_ERR_FORMAT, "pattern '%s': expected %s at character %td", p->text,
                   what, p->at - p->text + 1);
}

static bool is_word(const qm_term *term, const char *word)
{
    return term->ops_length == strlen(word) && strncmp(term->ops, word, term->ops_length) == 0;
}

static qm_status parse_ops(parser *p, qm_term *term)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._";
    term->ops = p->at;
    for (;; p->at++) {
        const size_t length = strspn(p->at, letters);
        if (length == 0)
            return expected(p, "an operator");
        p->at += length;
        if (*p->at != '|')
            break;
    }
    term->ops_length = (size_t)(p->at - term->ops);
    if (is_word(term, "const"))
        term->kind = QM_TERM_CONSTANT;
    else if (is_word(term, "stored"))
        term->kind = QM_TERM_STORED;
    return QM_OK;
}

static qm_status parse_term(parser *p)
{
    if (p->pattern->count == QM_MAX_TERMS)
        return QM_FAIL(p->err, QM_ERR_FORMAT, "pattern '%s': more than %d terms", p->text,
                       QM_MAX_TERMS);
    qm_term *term = &p->pattern->terms[p->pattern->count++];
    *term = (qm_term){.kind = take(p, '*') ? QM_TERM_ANY : QM_TERM_OP};
    if (term->kind == QM_TERM_OP) {
        term->shared = take(p, '&');
        QM_TRY(parse_ops(p, term));
    }
    if (term->kind == QM_TERM_OP && take(p, '(')) {
        do {
            QM_TRY(parse_term(p));
            term->input_count++;
        } while (take(p, ','));
        if (!take(p, ')'))
            return expected(p, "',' or ')'");
    }
    term->end = p->pattern->count;
    return QM_OK;
}

qm_status qm_pattern_parse(const char *text, qm_pattern *pattern, qm_error *err)
{
    parser p = {text, text, pattern, err};
    pattern->count = 0;
    QM_TRY(parse_term(&p));
    if (!take(&p, '\0'))
        return expected(&p, "the end");
    p.at = text;
    return pattern->terms[0].kind == QM_TERM_OP ? QM_OK : expected(&p, "an operator");
}

static bool names_op(const qm_term *term, const char *op)
{
    const size_t length = strlen(op);
    const char *end = term->ops + term->ops_length;
    for (const char *at = term->ops; at < end;) {
        const char *bar = memchr(at, '|', (size_t)(end - at));
        const char *stop = bar ? bar : end;
        if ((size_t)(stop - at) == length && memcmp(at, op, length) == 0)
            return true;
        at = stop + 1;
    }
    return false;
}

bool qm_pattern_names(const qm_pattern *pattern, const char *op)
{
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->terms[i].kind == QM_TERM_OP && names_op(&pattern->terms[i], op))
            return true;
    return false;
}

/* It stops early, or each reader of a Split into thousands of parts would count them all. */
static bool has_one_use(const qm_node *node)
{
    size_t uses = 0;
    for (size_t i = 0; i < node->output_count && uses <= 1; i++)
        uses += node->outputs[i] ? qm_value_use_count(node->outputs[i]) : 0;
    return uses == 1;
}

static bool match_node(const qm_pattern *pattern, size_t index, qm_node *node, qm_match *match);

static bool match_value(const qm_pattern *pattern, size_t index, qm_value *value, qm_match *match)
{
    const qm_term *term = &pattern->terms[index];
    match->values[index] = value;
    match->nodes[index] = NULL;
    if (term->kind == QM_TERM_STORED)
        return qm_stored_tensor(value) != NULL;
    if (!value || term->kind != QM_TERM_OP)
        return value && (term->kind == QM_TERM_ANY || value->kind == QM_VALUE_CONSTANT);
    qm_node *producer = value->producer;
    return producer && producer->outputs[0] == value && (term->shared || has_one_use(producer)) &&
           match_node(pattern, index, producer, match);
}

static bool match_inputs(const qm_pattern *pattern, size_t index, const qm_node *node, bool swap,
                         qm_match *match)
{
    size_t input_term = index + 1;
    for (size_t i = 0; i < pattern->terms[index].input_count; i++) {
        if (!match_value(pattern, input_term, qm_node_input(node, swap ? i ^ 1 : i), match))
            return false;
        input_term = pattern->terms[input_term].end;
    }
    return true;
}

static bool match_node(const qm_pattern *pattern, size_t index, qm_node *node, qm_match *match)
{
    if (!names_op(&pattern->terms[index], node->op))
        return false;
    match->nodes[index] = node;
    const bool commutes = qm_node_is(node, "Add") || qm_node_is(node, "Mul");
    return match_inputs(pattern, index, node, false, match) ||
           (commutes && match_inputs(pattern, index, node, true, match));
}

bool qm_pattern_match(const qm_pattern *pattern, qm_node *last, qm_match *match)
{
    match->values[0] = last->output_count ? last->outputs[0] : NULL;
    return match->values[0] && match_node(pattern, 0, last, match);
}
