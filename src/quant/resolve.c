/* From what calibration saw to the map of each site. */
#include <math.h>

#include "quant/observer.h"
#include "quant/policy.h"
#include "quant/saturation.h"
#include "quant/sites.h"

static qm_summary summary_of(const qm_sites *sites, const qm_site *site)
{
    const qm_tensor *constant = qm_value_constant(site->value);
    if (!constant)
        return sites->statistics[site->value->id].summary;
    qm_summary summary = qm_summary_make(NULL);
    qm_kernels_for(QM_ISA_SCALAR).range(qm_tensor_count(constant), constant->data, &summary.range);
    return summary;
}

/* A rearranged tensor is not watched, but may need its own range once its node is left in float. */
static void pass_summaries_on(const qm_sites *sites, const qm_dispatch *dispatch)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        const qm_site *site =
            unit ? qm_site_of(sites, node->outputs[0], &unit->config.output) : NULL;
        if (!site || site->leader == site || site->watched)
            continue;
        const qm_site *source = qm_site_of(sites, unit->inputs[0]->value, &unit->config.input);
        sites->statistics[site->value->id].summary = summary_of(sites, source);
        if (sites->unseen)
            sites->unseen[site->value->id] = sites->unseen[source->value->id];
    }
}

/* Why the tensor can have no scale, or NULL. */
static const char *obstacle(const qm_sites *sites, const qm_value *value, const qm_format *format)
{
    const qm_site *site = qm_site_of(sites, value, format);
    if (!site || site->given)
        return NULL;
    if (sites->unseen && sites->unseen[value->id])
        return "the statistics lack a tensor of its; take them again with this qmill";
    const qm_summary own = summary_of(sites, site);
    return qm_summary_is_bounded(&own) ? NULL : "a tensor of its has infinite or huge values";
}

/* 0 for a tensor that is not quantized, or that was never seen to be other than 0. */
static float reach_of(const qm_sites *sites, const qm_value *value)
{
    const qm_site *site = value ? sites->by_value[value->id] : NULL;
    if (!site || site->given || qm_dtype_is_float(site->format.dtype))
        return 0;
    const qm_bounds range = summary_of(sites, site).range;
    return fmaxf(0, fmaxf(-range.min, range.max));
}

static bool passes_all_on(const qm_node *node)
{
    return node && (node->definition->flow == QM_FLOW_VIEW || qm_node_is(node, "Transpose") ||
                    qm_node_is(node, "Concat"));
}

/* Layers need one scale for what they read, and so does an integer output. */
static bool gets_one_scale_anyway(const qm_dispatch *dispatch, const qm_value *value)
{
    while (!value->is_output && passes_all_on(qm_value_sole_reader(value)))
        value = qm_value_sole_reader(value)->outputs[0];
    QM_EACH_USE (use, value)
        if (!use->node->definition->weight_axis)
            return false;
    return !value->is_output || dispatch->integer_outputs;
}

/* Such as a detector's boxes and scores. One scale would leave the small part a few codes. */
static bool joins_uneven_parts(const qm_sites *sites, const qm_dispatch *dispatch,
                               const qm_node *node)
{
    enum { LARGEST_RATIO = 32 };
    if (!qm_node_is(node, "Concat") || gets_one_scale_anyway(dispatch, node->outputs[0]))
        return false;
    const float whole = reach_of(sites, node->outputs[0]);
    for (size_t i = 0; i < node->input_count; i++) {
        const float part = reach_of(sites, qm_node_input(node, i));
        if (part > 0 && part * LARGEST_RATIO < whole)
            return true;
    }
    return false;
}

/* The parts stay uneven wherever they are moved. */
static qm_status demote_uneven(const qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    bool *uneven = QM_NEW(&dispatch->arena, bool, dispatch->graph->node_ids);
    if (!uneven)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph) {
        uneven[node->id] = joins_uneven_parts(sites, dispatch, node);
        for (size_t i = 0; qm_moves_elements(node) && i < node->input_count; i++) {
            const qm_value *input = qm_node_input(node, i);
            uneven[node->id] |= input && input->producer && uneven[input->producer->id];
        }
        const qm_unit *unit = qm_optional_unit(dispatch, node);
        if (unit && uneven[node->id])
            qm_dispatch_demote(dispatch, unit, "its parts differ too much in size for one scale");
    }
    return QM_OK;
}

static void demote_unscalable(const qm_sites *sites, qm_dispatch *dispatch)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        const char *reason = NULL;
        for (size_t i = 0; unit && !reason && i < unit->input_count; i++)
            reason = obstacle(sites, unit->inputs[i]->value, &unit->config.input);
        for (size_t i = 0; unit && !reason && i < node->output_count; i++)
            reason = obstacle(sites, node->outputs[i], &unit->config.output);
        if (reason)
            qm_dispatch_demote(dispatch, unit, reason);
    }
}

/* The values that matter to the tensor's readers. */
static qm_bounds distinguished(const qm_sites *sites, const qm_value *value)
{
    qm_saturation saturation =
        qm_saturation_of(value, sites->statistics[value->id].summary.range.max);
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

    if (qm_clamp_bounds(leader->value->producer, &clamp.min, &clamp.max))
        limits = (qm_bounds){fmaxf(limits.min, clamp.min), fminf(limits.max, clamp.max)};
    return (qm_bounds){fminf(limits.min, 0), fmaxf(limits.max, 0)};
}

static void resolve_group(const qm_sites *sites, qm_site *leader)
{
    uint64_t bins[QM_BINS] = {0};
    qm_summary merged = qm_summary_make(bins);
    qm_observer observer = leader->observer;
    qm_format format = leader->format;
    for (const qm_site *site = leader; site; site = site->next_follower) {
        const qm_summary summary = summary_of(sites, site);
        qm_format_meet(&format, &site->format, &format);
        if (site->watched || qm_value_constant(site->value) || site == leader)
            qm_summary_merge(&merged, &summary);
        /* What a user reads off an output is often its extreme: the best score. */
        if (site->value->is_output || (!summary.bins && summary.range.min <= summary.range.max))
            observer = QM_OBSERVER_MINMAX;
    }
    qm_bounds limits = limits_of(sites, leader);
    if (leader->next_follower) /* such as a Pad with its own value */
        limits =
            (qm_bounds){fminf(limits.min, merged.range.min), fmaxf(limits.max, merged.range.max)};
    const qm_affine affine =
        qm_observe(&merged, observer, &format, limits,
                   leader->next_follower ? (qm_response){0} : qm_response_of(leader->value));
    for (qm_site *site = leader; site; site = site->next_follower)
        site->affine = affine;
}

qm_status qm_sites_resolve(qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    pass_summaries_on(sites, dispatch);
    demote_unscalable(sites, dispatch);
    QM_TRY(demote_uneven(sites, dispatch, err));
    qm_dispatch_prune(dispatch);
    QM_TRY(qm_sites_find(sites, dispatch, err));
    for (size_t id = 0; id < sites->value_count; id++)
        for (qm_site *site = sites->by_value[id]; site; site = site->next)
            if (site->leader == site && !site->given)
                resolve_group(sites, site);
    return QM_OK;
}
