/* The target's patterns are matched on the quantized graph itself, since nothing is converted
 * inside a group. A node that runs in float breaks no rule. */
#include "analyze/conformance/conformance.h"

#include <stdlib.h>

#include "analyze/conformance/mode_rules.h"
#include "analyze/conformance/rules.h"
#include "base/plain_locale.h"
#include "graph/rewrite.h"
#include "passes/passes.h"
#include "quant/conditions.h"
#include "quant/units.h"

typedef struct {
    const qm_target *target;
    qm_offers offers[2]; /* the recipe's, then the target's */
    bool placed;         /* the file says which nodes are quantized */
    bool has_own;        /* and some are this target's, so the others' are not its business */
    bool *done;          /* by node id */
    QM_VEC(const qm_broken_rule *) broken; /* from the last node to the first */
    qm_arena *arena;
} checker;

static const char *target_of(const qm_node *node)
{
    const char *platform = node->placement.platform;
    return platform && qm_platform_named(platform) == QM_ON_TARGET ? platform : NULL;
}

bool qm_is_placed(const qm_module *module)
{
    QM_EACH_NODE (node, module->graph)
        if (target_of(node))
            return true;
    return false;
}

static bool is_own(const checker *c, const qm_node *node)
{
    return target_of(node) && qm_same(target_of(node), c->target->info.name);
}

static bool is_open(const checker *c, const qm_node *node)
{
    return !c->done[node->id] && (c->has_own ? is_own(c, node) : !c->placed || target_of(node));
}

static bool has_coded_weights(const qm_node *node)
{
    const qm_value *weight = qm_node_input(node, 1);
    return node->definition->weight_axis && qm_stored_tensor(weight) && !qm_value_constant(weight);
}

/* In a file without placements, a group counts if conversions enclose it. */
static bool looks_quantized(const qm_unit *unit)
{
    if (unit->has_weights)
        return has_coded_weights(unit->root);
    for (size_t k = 0; k < unit->root->input_count; k++)
        if (qm_takes_input_format(unit, &unit->root->operands[k]) &&
            qm_encoding_before(qm_node_input(unit->root, k)).dtype == QM_FLOAT32)
            return false;
    return unit->last->outputs[0] && qm_encoding_after(unit->last->outputs[0]).dtype != QM_FLOAT32;
}

/* Of the accepted configs, the nearest one's findings are reported. */
static void check_unit(const qm_unit *unit, qm_findings *nearest)
{
    bool any = false;
    for (size_t i = 0; i < unit->offer->config_count && (!any || nearest->count > 0); i++) {
        const qm_config *config = &unit->offer->configs[i];
        qm_findings findings = {.arena = nearest->arena};
        if (!qm_config_suits(config, unit))
            continue;
        qm_check_activations(unit, config, &findings);
        if (unit->has_weights)
            qm_check_layer(unit, config, &findings);
        if (!any || findings.count < nearest->count)
            *nearest = findings;
        any = true;
    }
}

/* A group that may be the one that the node ends. */
typedef struct {
    const qm_offer *offer;
    qm_node *nodes[QM_MAX_TERMS];
    size_t count;
    bool guessed; /* the nodes are only a part of the pattern */
    qm_findings findings;
} choice;

static qm_unit unit_of(choice *group)
{
    return qm_unit_draft(group->offer, group->nodes, group->count, &(qm_setting){0});
}

/* What is left of a pattern whose last Relu or Clip gave way to saturation. False if it has none.
 */
static bool drop_clamp(const qm_pattern *whole, qm_pattern *rest)
{
    const qm_pattern last = {{whole->terms[0]}, 1};
    if (whole->count < 2 || whole->terms[1].kind != QM_TERM_OP ||
        !(qm_pattern_names(&last, "Relu") || qm_pattern_names(&last, "Clip")))
        return false;
    rest->count = whole->terms[1].end - 1;
    for (size_t i = 0; i < rest->count; i++) {
        rest->terms[i] = whole->terms[i + 1];
        rest->terms[i].end--;
    }
    return true;
}

/* The target's own groups may no longer look like their patterns. */
static void match(const checker *c, qm_node *last, choice *own)
{
    const qm_offer *offer = own->offer;
    qm_offer unclamped = *offer;
    own->count = offer->quantized_inside ? 0 : qm_match_group(offer, last, own->nodes);
    own->guessed = own->count == 0 && is_own(c, last);
    if (own->guessed && offer->quantized_inside) {
        own->nodes[0] = last;
        own->count = qm_pattern_names(&offer->pattern, last->op);
    } else if (own->guessed && drop_clamp(&offer->pattern, &unclamped.pattern)) {
        own->count = qm_match_group(&unclamped, last, own->nodes);
    }
}

/* It runs as a part of the group before it, whose codes it keeps. */
static bool is_split_clamp(const checker *c, const qm_node *node)
{
    if (!c->target->splits_clamps || !is_own(c, node) ||
        !(qm_node_is(node, "Relu") || qm_node_is(node, "Clip")))
        return false;
    const qm_encoding before = qm_encoding_before(qm_node_input(node, 0)),
                      after = qm_encoding_after(node->outputs[0]);
    if (before.dtype != after.dtype || qm_scale_count(&before) != 1 || qm_scale_count(&after) != 1)
        return false;
    const qm_affine in = qm_map_at(&before, 0), out = qm_map_at(&after, 0);
    return in.scale == out.scale && in.zero_point == out.zero_point;
}

/* The first of the longest is the one that the quantizer formed, unless a guess explains more. */
static bool is_better(const choice *own, const choice *best)
{
    if (!best->offer)
        return true;
    const bool keeps = own->findings.count == 0, kept = best->findings.count == 0;
    return (own->guessed || best->guessed) && keeps != kept ? keeps : own->count > best->count;
}

/* Gives the reason, if the pattern matches but cannot take the group. */
static const char *try_offer(const checker *c, const qm_offer *offer, qm_node *last, choice *best)
{
    choice own = {offer, .findings = {.arena = c->arena}};
    match(c, last, &own);
    for (size_t i = 0; i < own.count; i++)
        if (!is_open(c, own.nodes[i]))
            return NULL;
    if (own.count == 0)
        return NULL;
    const qm_unit unit = unit_of(&own);
    if (!offer->quantized_inside && qm_unmet_condition(&unit))
        return NULL;
    const char *problem = qm_unit_check_tensors(&unit);
    if (problem || (!c->placed && !looks_quantized(&unit)))
        return problem;
    check_unit(&unit, &own.findings);
    if (is_better(&own, best))
        *best = own;
    return NULL;
}

/* Returns the node that the findings are about. */
static const qm_node *check_node(checker *c, qm_node *node, qm_findings *findings)
{
    choice best = {0};
    const char *problem = NULL;
    if (qm_check_mode_layer(node, c->target, findings) || qm_only_converts(node))
        return node;
    for (size_t list = 0; list < QM_COUNT(c->offers); list++) {
        for (size_t i = 0; i < c->offers[list].count; i++) {
            const char *own = try_offer(c, &c->offers[list].items[i], node, &best);
            problem = problem ? problem : own;
        }
    }
    if ((!best.offer || best.findings.count > 0) && is_split_clamp(c, node))
        return node;
    if (!best.offer) {
        if (is_own(c, node) || has_coded_weights(node))
            QM_FIND(findings, "it is quantized, but %s",
                    problem ? problem : "the target has no pattern for it");
        return node;
    }
    for (size_t i = 0; i < best.count; i++)
        c->done[best.nodes[i]->id] = true;
    *findings = best.findings;
    return unit_of(&best).root;
}

static qm_status record(checker *c, const qm_node *node, const qm_findings *findings, qm_error *err)
{
    for (size_t i = findings->count; i-- > 0;) {
        const qm_broken_rule rule = {qm_arena_string(c->arena, qm_node_label(node)),
                                     qm_arena_string(c->arena, node->op), findings->texts[i]};
        const qm_broken_rule *copy = qm_arena_copy(c->arena, &rule, 1, sizeof rule);
        if (!rule.node || !rule.op || !rule.rule || !copy || !QM_PUSH(c->broken, copy))
            return QM_NOMEM(err);
    }
    return QM_OK;
}

/* Simplifying leaves these for the engine, but a static pattern wants a constant. */
static bool widen_stored_halves(qm_graph *graph, const qm_match *match)
{
    const qm_tensor *halves = &match->values[3]->tensor, zeros = {QM_FLOAT32, halves->shape, NULL};
    if (match->nodes[0]->placement.mode != QM_MODE_STATIC)
        return false;
    qm_value *floats = qm_graph_add_constant(graph, match->values[3]->name, "_widened", &zeros);
    if (floats)
        qm_convert(QM_FLOAT32, floats->tensor.data, halves->dtype, halves->data,
                   qm_tensor_count(halves));
    qm_node_set_input(match->nodes[0], 1, floats);
    return true;
}

static qm_status check_graph(checker *c, qm_module *module, qm_inspection *out, qm_error *err)
{
    static const qm_rule halves = {"MatMul(*, Cast(const))", widen_stored_halves};
    /* A placed model was simplified before its groups were formed, and doing so again might change
     * them. */
    QM_TRY(c->placed ? qm_ops_bind(module, err) : qm_simplify(module, err));
    QM_TRY(qm_fold_constants(module, false, err));
    QM_TRY(qm_rewrite(module, &halves, 1, err));
    if (!(c->done = qm_module_alloc(module, module->graph->node_ids, sizeof *c->done)))
        return QM_NOMEM(err);
    QM_EACH_NODE (node, module->graph)
        c->has_own |= is_own(c, node);
    QM_EACH_NODE_REVERSED (node, module->graph) {
        qm_findings findings = {.arena = c->arena};
        if (is_open(c, node))
            QM_TRY(record(c, check_node(c, node, &findings), &findings, err));
    }
    const qm_broken_rule **list = QM_NEW(c->arena, const qm_broken_rule *, c->broken.count);
    if (!list)
        return QM_NOMEM(err);
    for (size_t i = 0; i < c->broken.count; i++)
        list[i] = c->broken.items[c->broken.count - 1 - i];
    out->broken_rules = list;
    out->broken_rule_count = c->broken.count;
    return QM_OK;
}

qm_status qm_check_conformance(qm_module *source, const qm_target *target, const qm_recipe *recipe,
                               qm_inspection *out, qm_arena *arena, qm_error *err)
{
    checker c = {target,
                 {recipe ? recipe->offers : (qm_offers){0}, target->offers},
                 qm_is_placed(source),
                 .arena = arena};
    qm_module *module;
    QM_TRY(qm_module_clone(source, &module, err));
    locale_t callers;
    qm_status status = qm_plain_locale_begin(&callers, err);
    if (status == QM_OK) {
        status = check_graph(&c, module, out, err);
        qm_plain_locale_end(callers);
    }
    free(c.broken.items);
    qm_module_release(module);
    return status;
}
