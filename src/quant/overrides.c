/* Finds the nodes that a recipe's overrides mean. Users know the nodes from the file or from
 * `inspect`, so a node answers to its name and operator both before and after simplification. */
#include <fnmatch.h>

#include "base/plain_locale.h"
#include "quant/modes/modes.h"

typedef struct {
    qm_dispatch *dispatch;
    const qm_graph *source;
    const qm_node **originals; /* by node id */
    qm_error *err;
} search;

static bool answers(const qm_node *node, const qm_selector *selector)
{
    if (!node)
        return false;
    if (selector->kind == QM_BY_GLOB)
        return fnmatch(selector->text, qm_node_label(node), 0) == 0;
    return qm_same(selector->text, selector->kind == QM_BY_OP ? node->op : qm_node_label(node));
}

static bool selects(const search *s, const qm_selector *selector, const qm_node *node)
{
    return answers(node, selector) || answers(s->originals[node->id], selector);
}

static bool takes(const search *s, const qm_override *override, const qm_node *node)
{
    unsigned asked = 0, met = 0;
    for (size_t i = 0; i < override->selector_count; i++) {
        const qm_selector *selector = &override->selectors[i];
        asked |= 1U << selector->kind;
        met |= (unsigned)selects(s, selector, node) << selector->kind;
    }
    return met == asked;
}

/* The node that now computes what `lost` did. Values keep their ids too. */
static const qm_node *find_heir(const search *s, const qm_node *lost)
{
    QM_EACH_NODE (node, s->dispatch->graph)
        if (node->outputs[0] && lost->output_count && lost->outputs[0] &&
            node->outputs[0]->id == lost->outputs[0]->id)
            return node;
    return NULL;
}

static void explain_loss(const search *s, const qm_node *lost)
{
    const qm_node *heir = lost->graph == s->source ? find_heir(s, lost) : NULL;
    qm_error_set(s->err, "node '%s' (%s) ", qm_node_label(lost), lost->op);
    if (lost->graph != s->source)
        qm_error_append(s->err, "is in a subgraph, and subgraphs are not quantized");
    else if (heir)
        qm_error_append(s->err, "was folded into '%s' (%s); name that instead", qm_node_label(heir),
                        heir->op);
    else
        qm_error_append(s->err, "was simplified away; 'qmill inspect' lists the nodes that remain");
}

/* A glob is held against names by what stands before its first wildcard. */
static const char *find_nearest(const search *s, const qm_selector *selector)
{
    char typed[256], cut[sizeof typed];
    const size_t literal = selector->kind == QM_BY_GLOB ? strcspn(selector->text, "*?[") : 0;
    const int length = literal ? (int)QM_MIN(literal, sizeof typed) : (int)sizeof typed;
    (void)snprintf(typed, sizeof typed, "%.*s", length, selector->text);
    const char *nearest = NULL;
    qm_suggestion suggestion = {.typed = typed};
    QM_EACH_NODE (node, s->dispatch->graph) {
        const char *name = selector->kind == QM_BY_OP ? node->op : qm_node_label(node);
        const size_t before = suggestion.distance;
        (void)snprintf(cut, sizeof cut, "%.*s", length, name);
        qm_suggestion_offer(&suggestion, cut);
        if (!nearest || suggestion.distance < before)
            nearest = name;
    }
    return nearest;
}

static void explain_miss(const search *s, const qm_selector *selector)
{
    static const char *const misses[] = {"is named", "matches", "has the operator"};
    for (const qm_graph *graph = s->source; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            if (answers(node, selector)) {
                explain_loss(s, node);
                return;
            }
        }
    }
    const char *nearest = find_nearest(s, selector);
    qm_error_set(s->err, "no node %s '%s'", misses[selector->kind], selector->text);
    if (nearest)
        qm_error_append(s->err, "; the nearest is '%s'", nearest);
}

static qm_status check_selector(const search *s, const qm_selector *selector)
{
    QM_EACH_NODE (node, s->dispatch->graph)
        if (selects(s, selector, node))
            return QM_OK;
    explain_miss(s, selector);
    qm_error_locate(s->err, "%s", selector->place);
    return QM_ERR_DATA;
}

static void merge(qm_setting *setting, const qm_setting *later)
{
    if (later->placed_at) {
        setting->platform = later->platform;
        setting->target = later->target;
        setting->placed_at = later->placed_at;
    }
    if (later->weight_bits)
        setting->weight_bits = later->weight_bits;
    if (later->activation_bits)
        setting->activation_bits = later->activation_bits;
    if (later->has_observer)
        setting->observer = later->observer;
    if (later->tuned_at)
        setting->tuned_at = later->tuned_at;
}

static qm_status apply(const search *s, const qm_override *override)
{
    bool any = false, any_weights = false;
    for (size_t i = 0; i < override->selector_count; i++)
        QM_TRY(check_selector(s, &override->selectors[i]));
    QM_EACH_NODE (node, s->dispatch->graph) {
        if (!takes(s, override, node))
            continue;
        any = true;
        any_weights |= node->definition->weight_axis || qm_weights_taken(node);
        merge(&qm_decision_of(s->dispatch, node)->setting, &override->setting);
    }
    if (!any)
        return QM_FAIL(s->err, QM_ERR_DATA, "%s: no node meets all of this override's conditions",
                       override->place);
    if (override->setting.weight_bits && !any_weights)
        return QM_FAIL(s->err, QM_ERR_DATA, "%s: weight_bits is set, but no node here has weights",
                       override->place);
    return QM_OK;
}

qm_status qm_apply_overrides(qm_dispatch *dispatch, qm_error *err)
{
    const qm_setting defaults = {QM_ON_TARGET, dispatch->target, dispatch->weight_bits,
                                 .observer = dispatch->observer};
    const qm_graph *graph = dispatch->graph;
    QM_EACH_NODE (node, graph)
        qm_decision_of(dispatch, node)->setting = defaults;
    if (!dispatch->recipe)
        return QM_OK;
    const search s = {dispatch, graph->module->origin->graph,
                      QM_NEW(&dispatch->arena, const qm_node *, graph->node_ids), err};
    if (!s.originals)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, s.source)
        s.originals[node->id] = node;
    locale_t callers;
    QM_TRY(qm_plain_locale_begin(&callers, err));
    qm_status status = QM_OK;
    for (size_t i = 0; status == QM_OK && i < dispatch->recipe->override_count; i++)
        status = apply(&s, &dispatch->recipe->overrides[i]);
    qm_plain_locale_end(callers);
    return status;
}
