#include "quant/channel_scales.h"

#include <math.h>

#include "quant/bias_correction.h"
#include "quant/streams.h"
#include "quant/units.h"

/* A channel's peak is a poor guide to new samples, the more so if it was nearly dead. */
static const float margin = 2, weakest_share = 1.0F / 16, weakest_plain_share = 1.0F / 256;

static qm_unit *reader_at(const qm_dispatch *dispatch, const qm_use *use)
{
    qm_unit *unit = qm_decision_of(dispatch, use->node)->unit;
    return unit && unit->config.input.dtype != QM_FLOAT32 && qm_takes_input_format(unit, use)
               ? unit
               : NULL;
}

/* How many inputs the layer has, if each belongs to one of the channels; else 0. */
static size_t count_inputs(const qm_unit *unit, const qm_use *use, size_t channels)
{
    qm_channels inputs;
    if (!unit->has_weights || qm_layer_input(unit) != use || qm_node_is(unit->root, "MatMul") ||
        !qm_means_for(&unit->layer, &inputs))
        return 0;
    if (use->node == unit->root)
        return inputs.channels == channels ? channels : 0;
    const bool flattens = qm_node_is(use->node, "Flatten") &&
                          qm_attr_int(use->node, "axis", 1) == 1 &&
                          qm_node_input(unit->root, 0)->producer == use->node;
    return flattens && inputs.channels % channels == 0 ? inputs.channels : 0;
}

/* The layers that read a site. */
typedef struct {
    bool any, dense;
} readers;

static bool can_have_shares(const qm_sites *sites, const qm_dispatch *dispatch, const qm_site *site,
                            readers *found)
{
    const qm_channels *seen = &sites->statistics[site->value->id].peaks;
    const qm_format full = qm_format_of(site->format.dtype);
    if (!site->format.per_channel || site->given || site->next || site->leader->followers > 0 ||
        seen->channels < 2 || site->format.min > full.min || site->format.max < full.max)
        return false;

    QM_EACH_USE (use, site->value) {
        const qm_unit *unit = reader_at(dispatch, use);
        if (unit && count_inputs(unit, use, seen->channels) == 0)
            return false;
        found->any |= unit != NULL;
        found->dense |= unit && (unit->layer.shape.rank == 2 || unit->layer.shape.dims[1] > 1);
    }
    return true;
}

/* A dense reader pays for a channel's finer codes with coarser weights, as in equalization. */
static void choose_shares(const qm_site *site, const qm_channels *seen, bool refines,
                          bool has_dense_reader)
{
    const float scale = site->affine.scale, reach = qm_decode(site->format.max, site->affine);
    for (size_t c = 0; c < seen->channels; c++) {
        float share = fmaxf(seen->peaks[c] / reach * (refines ? margin : 1),
                            refines ? weakest_share : weakest_plain_share);
        share = refines && has_dense_reader ? sqrtf(share) : share;
        seen->peaks[c] = qm_legal_scale(&site->format, fminf(share, 1) * scale) / scale;
    }
}

static void divide_means(const qm_channels *means, const qm_site *site)
{
    for (size_t i = 0; means->sums && i < means->channels; i++)
        means->sums[i] /= site->shares[i * site->channels / means->channels];
}

static qm_status hand_to_readers(const qm_sites *sites, qm_dispatch *dispatch, const qm_site *site,
                                 qm_error *err)
{
    divide_means(&sites->statistics[site->value->id].means, site);
    QM_EACH_USE (use, site->value) {
        qm_unit *unit = reader_at(dispatch, use);
        if (!unit)
            continue;
        const size_t count = count_inputs(unit, use, site->channels);
        float *shares = QM_NEW(&dispatch->arena, float, count);
        if (!shares)
            return QM_NOMEM(err);
        for (size_t i = 0; i < count; i++)
            shares[i] = site->shares[i * site->channels / count];
        qm_rescale_layer(&unit->layer, shares, NULL);
        if (use->node != unit->root)
            divide_means(&sites->statistics[use->node->outputs[0]->id].means, site);
    }
    return qm_module_status(dispatch->graph->module, err);
}

qm_status qm_scale_channels(qm_sites *sites, qm_dispatch *dispatch, bool refines, qm_error *err)
{
    for (size_t id = 0; sites->statistics && id < sites->value_count; id++) {
        qm_site *site = sites->by_value[id];
        const qm_channels *seen = &sites->statistics[id].peaks;
        readers found = {0};
        /* The channels of a result may be classes, most of which the samples never showed. */
        if (!site || !can_have_shares(sites, dispatch, site, &found) || (refines && !found.any))
            continue;
        choose_shares(site, seen, refines, found.dense);
        site->shares = seen->peaks;
        site->channels = seen->channels;
        QM_TRY(hand_to_readers(sites, dispatch, site, err));
    }
    return QM_OK;
}
