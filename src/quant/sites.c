#include "quant/sites.h"

qm_site *qm_site_of(const qm_sites *sites, const qm_value *value, const qm_format *format)
{
    qm_site *site = value ? sites->by_value[value->id] : NULL;
    while (site && !qm_format_meet(&site->format, format, NULL))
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
    if (site) {
        qm_format_meet(&site->format, format, &site->format);
        return site;
    }
    site = QM_NEW(arena, qm_site, 1);
    if (!site)
        return NULL;
    *site = (qm_site){value,
                      *format,
                      unit->observer,
                      &unit->placement,
                      .forced = format->fixed,
                      .produced = produced,
                      .leader = site,
                      .next = sites->by_value[value->id]};
    const qm_node *conversion = learned_conversion(value, produced);
    site->given = conversion && qm_tensor_affine(conversion, &site->affine);
    site->watched = !site->given && !qm_value_constant(value);
    return sites->by_value[value->id] = site;
}

/* A learned map is in its own format, which need not be the target's, so it is not shared. */
static bool share(qm_site *a, qm_site *b)
{
    if (a->given || b->given)
        return false;
    qm_site *leader = a->leader, *other = b->leader;
    if (leader == other)
        return true;
    if (other->followers > leader->followers) {
        other = leader;
        leader = b->leader;
    }
    leader->followers += other->followers + 1;
    for (qm_site *site = other, *next; site; site = next) {
        next = site->next_follower;
        site->leader = leader;
        site->next_follower = leader->next_follower;
        leader->next_follower = site;
    }
    return true;
}

static bool only_rearranges(const qm_unit *unit)
{
    return unit->node_count == 1 &&
           (unit->last->definition->flow == QM_FLOW_VIEW || qm_node_is(unit->last, "Transpose"));
}

/* Such as a Sigmoid's result and a tensor that would not fit its range. */
static bool cannot_share(const qm_sites *sites, const qm_unit *unit)
{
    qm_affine first = {0};
    for (size_t i = 0; unit->offer->shared_inputs && i < unit->input_count; i++) {
        const qm_site *site = qm_site_of(sites, unit->inputs[i]->value, &unit->config.input);
        const qm_affine own = site ? site->forced : unit->config.input.fixed;
        if (i > 0 &&
            (own.scale != first.scale || (own.scale > 0 && own.zero_point != first.zero_point)))
            return true;
        first = own;
    }
    return false;
}

static qm_status add_unit_sites(qm_sites *sites, qm_dispatch *dispatch, const qm_unit *unit,
                                qm_error *err)
{
    qm_site *first = NULL;
    for (size_t i = 0; unit->config.input.dtype != QM_FLOAT32 && i < unit->input_count; i++) {
        qm_site *site = add_site(sites, &dispatch->arena, unit->inputs[i]->value, unit, false);
        if (!site)
            return QM_NOMEM(err);
        if (first && unit->offer->shared_inputs)
            share(first, site);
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
        if (unit->offer->output == QM_OUTPUT_SHARED && first && share(first, site)) {
            site->forced = first->forced;
            site->watched = !only_rearranges(unit);
        }
    }
    return QM_OK;
}

qm_status qm_sites_find(qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    const size_t count = sites->value_count = dispatch->graph->value_ids;
    sites->by_value = QM_NEW(&dispatch->arena, qm_site *, count);
    if (!sites->by_value)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (unit && cannot_share(sites, unit))
            qm_dispatch_demote(dispatch, unit,
                               "its inputs must share a scale, and one has a fixed scale");
        else if (unit)
            QM_TRY(add_unit_sites(sites, dispatch, unit, err));
    }
    return QM_OK;
}
