#include "quant/sites.h"

#include <math.h>

#include "quant/observer.h"
#include "quant/saturation.h"

qm_site *qm_site_of(const qm_sites *sites, const qm_value *value, const qm_format *format)
{
    qm_site *site = value ? sites->by_value[value->id] : NULL;
    while (site && !qm_format_equal(&site->format, format))
        site = site->next;
    return site;
}

/* A model that was trained with fake quantization has conversions where its sites are. */
static const qm_node *learned_conversion(const qm_value *value, bool produced)
{
    if (!produced)
        return qm_node_is(value->producer, "DequantizeLinear") ? value->producer : NULL;
    const qm_node *reader = qm_value_sole_reader(value);
    return qm_node_is(reader, "QuantizeLinear") ? reader : NULL;
}

static qm_site *add_site(qm_sites *sites, qm_arena *arena, qm_value *value, const qm_unit *unit,
                         bool produced)
{
    const qm_format *format = produced ? &unit->config.output : &unit->config.input;
    qm_site *site = qm_site_of(sites, value, format);
    if (site)
        return site;
    site = QM_NEW(arena, qm_site, 1);
    if (!site)
        return NULL;
    *site = (qm_site){value,          *format,
                      unit->observer, .produced = produced,
                      .leader = site, .next = sites->by_value[value->id]};
    const qm_node *conversion = learned_conversion(value, produced);
    site->given = conversion && qm_tensor_affine(conversion, &site->affine);
    site->watched = !site->given && !qm_value_constant(value);
    return sites->by_value[value->id] = site;
}

static void follow(qm_site *site, qm_site *input, const qm_node *node)
{
    /* A learned map is in its own format, which need not be the target's. */
    if (site->given || input->leader->given)
        return;
    site->leader = input->leader;
    site->next_follower = site->leader->next_follower;
    site->leader->next_follower = site;
    site->watched = node->definition->flow != QM_FLOW_VIEW && !qm_node_is(node, "Transpose");
}

static qm_status add_unit_sites(qm_sites *sites, qm_dispatch *dispatch, const qm_unit *unit,
                                qm_error *err)
{
    qm_site *first = NULL;
    for (size_t i = 0; unit->config.input.dtype != QM_FLOAT32 && i < unit->input_count; i++) {
        qm_site *site = add_site(sites, &dispatch->arena, unit->inputs[i]->value, unit, false);
        if (!site)
            return QM_NOMEM(err);
        first = first ? first : site;
    }
    for (size_t i = 0; unit->config.output.dtype != QM_FLOAT32 && i < unit->last->output_count;
         i++) {
        qm_value *output = unit->last->outputs[i];
        if (!output || output->tensor.dtype != QM_FLOAT32 ||
            (unit->offer->output == QM_OUTPUT_OWN_IF_NEEDED &&
             !qm_has_quantized_reader(dispatch, output)))
            continue;
        qm_site *site = add_site(sites, &dispatch->arena, output, unit, true);
        if (!site)
            return QM_NOMEM(err);
        if (unit->offer->output == QM_OUTPUT_SHARED && first)
            follow(site, first, unit->last);
    }
    return QM_OK;
}

qm_status qm_sites_find(qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    const size_t count = sites->value_count = dispatch->graph->value_ids;
    sites->by_value = QM_NEW(&dispatch->arena, qm_site *, count);
    if (!sites->by_value)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph)
        if (qm_unit_ending_in(dispatch, node))
            QM_TRY(add_unit_sites(sites, dispatch, qm_unit_ending_in(dispatch, node), err));
    return QM_OK;
}

static qm_summary summary_of(const qm_sites *sites, const qm_site *site)
{
    const qm_tensor *constant = qm_value_constant(site->value);
    if (!constant)
        return sites->statistics[site->value->id].summary;
    qm_summary summary = qm_summary_make(NULL);
    qm_kernels_for(QM_ISA_SCALAR).range(qm_tensor_count(constant), constant->data, &summary.range);
    return summary;
}

static bool is_unbounded(const qm_sites *sites, const qm_value *value, const qm_format *format)
{
    const qm_site *site = qm_site_of(sites, value, format);
    if (!site || site->given)
        return false;
    const qm_summary own = summary_of(sites, site), shared = summary_of(sites, site->leader);
    return !qm_summary_is_bounded(&own) || !qm_summary_is_bounded(&shared);
}

/* 0 for a tensor that is not quantized, or that was never seen to be other than 0. */
static float reach_of(const qm_sites *sites, const qm_value *value, const qm_format *format)
{
    const qm_site *site = qm_site_of(sites, value, format);
    if (!site || site->given)
        return 0;
    const qm_bounds range = summary_of(sites, site->watched ? site : site->leader).range;
    return fmaxf(0, fmaxf(-range.min, range.max));
}

/* Such as a detector's boxes and scores. One scale would leave the small part a few codes, which is
 * no loss only if all that reads it are layers, since they need one scale anyway. */
static bool joins_uneven_parts(const qm_sites *sites, const qm_unit *unit)
{
    enum { LARGEST_RATIO = 32 };
    const qm_value *joined = unit->last->outputs[0];
    if (!qm_node_is(unit->last, "Concat") || unit->setting.placed_at || unit->offer->origin)
        return false;
    bool only_layers = !joined->is_output;
    QM_EACH_USE (use, joined)
        only_layers &= use->node->definition->weight_axis != NULL;
    const float whole = reach_of(sites, joined, &unit->config.output);
    for (size_t i = 0; !only_layers && i < unit->input_count; i++) {
        const float part = reach_of(sites, unit->inputs[i]->value, &unit->config.input);
        if (part > 0 && part * LARGEST_RATIO < whole)
            return true;
    }
    return false;
}

static void demote_unfit(const qm_sites *sites, qm_dispatch *dispatch)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        bool unbounded = false;
        for (size_t i = 0; unit && i < unit->input_count; i++)
            unbounded |= is_unbounded(sites, unit->inputs[i]->value, &unit->config.input);
        for (size_t i = 0; unit && i < node->output_count; i++)
            unbounded |= is_unbounded(sites, node->outputs[i], &unit->config.output);
        if (unbounded)
            qm_dispatch_demote(dispatch, unit, "a tensor of its has infinite or huge values");
        else if (unit && joins_uneven_parts(sites, unit))
            qm_dispatch_demote(dispatch, unit, "its parts differ too much in size for one scale");
    }
}

/* The values that matter to the tensor's readers. */
static qm_bounds distinguished(const qm_sites *sites, const qm_value *value)
{
    qm_saturation saturation = qm_saturation_of(value);
    if (saturation.addend) {
        const qm_bounds other = sites->statistics[saturation.addend->id].summary.range;
        if (other.min > other.max)
            return (qm_bounds){-INFINITY, INFINITY};
        saturation.bounds.min -= other.max;
        saturation.bounds.max -= other.min;
    }
    return saturation.bounds;
}

/* Runtimes fuse a Clip only if the codes end within its bounds. */
static qm_bounds limits_of(const qm_sites *sites, const qm_site *leader)
{
    qm_bounds limits = {-INFINITY, INFINITY}, clamp;
    if (!leader->next_follower)
        limits = distinguished(sites, leader->value);
    /* Where all of a Sigmoid's results are small, what is negligible is smaller still. */
    if (qm_node_is(qm_value_sole_reader(leader->value), "Sigmoid"))
        limits.min += fminf(summary_of(sites, leader).range.max, 0);
    if (qm_clamp_bounds(leader->value->producer, &clamp.min, &clamp.max))
        limits = (qm_bounds){fmaxf(limits.min, clamp.min), fminf(limits.max, clamp.max)};
    return (qm_bounds){fminf(limits.min, 0), fmaxf(limits.max, 0)};
}

static void resolve_group(const qm_sites *sites, qm_site *leader)
{
    uint64_t bins[QM_BINS] = {0};
    qm_summary merged = qm_summary_make(bins);
    qm_observer observer = leader->observer;
    for (const qm_site *site = leader; site; site = site->next_follower) {
        const qm_summary summary = summary_of(sites, site);
        qm_summary_merge(&merged, &summary);
        /* What a user reads off an output is often its extreme: the best score. */
        if (site->value->is_output || (!summary.bins && summary.range.min <= summary.range.max))
            observer = QM_OBSERVER_MINMAX;
    }
    qm_bounds limits = limits_of(sites, leader);
    if (leader->next_follower) /* such as a Pad with its own value */
        limits =
            (qm_bounds){fminf(limits.min, merged.range.min), fmaxf(limits.max, merged.range.max)};
    const qm_affine affine = qm_observe(&merged, observer, &leader->format, limits);
    for (qm_site *site = leader; site; site = site->next_follower)
        site->affine = affine;
}

qm_status qm_sites_resolve(qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    demote_unfit(sites, dispatch);
    qm_dispatch_prune(dispatch);
    QM_TRY(qm_sites_find(sites, dispatch, err));
    for (size_t id = 0; id < sites->value_count; id++)
        for (qm_site *site = sites->by_value[id]; site; site = site->next)
            if (site->leader == site && !site->given)
                resolve_group(sites, site);
    return QM_OK;
}
