#include "analyze/budget/sources.h"

#include <stdlib.h>

#include "analyze/budget/probe.h"
#include "analyze/budget/trial.h"
#include "engine/engine.h"
#include "graph/edit.h"
#include "quant/gates.h"
#include "quant/modes/modes.h"
#include "quant/units.h"
#include "quant/weights.h"
#include "quant/work.h"

enum { NARROW_BITS = 4, BYTE_BITS = 8, WIDE_BITS = 16 };

typedef struct {
    const qm_quantize_job *job;
    bool narrowed;
    qm_sources *out;
    qm_dispatch dispatch;
    qm_sites sites;
    qm_calibration calibration;
    qm_prober prober;
    qm_work *work;   /* by node id */
    size_t *part_of; /* likewise */
    size_t probes, probes_done;
    qm_error *err;
} survey;

static bool has_probed_weights(const survey *s, size_t part)
{
    const qm_part_facts *facts = &s->out->parts.items[part];
    return s->narrowed ? facts->can_narrow : facts->weights > 0;
}

static qm_status add_part(survey *s, qm_node *const *nodes, size_t count, qm_part_facts part)
{
    if (!(part.names = QM_NEW(&s->out->arena, const char *, count)))
        return QM_NOMEM(s->err);
    for (size_t i = count; i-- > 0;) {
        if (!(part.names[part.name_count++] =
                  qm_arena_string(&s->out->arena, qm_node_label(nodes[i]))))
            return QM_NOMEM(s->err);
        part.time += s->work[nodes[i]->id].time;
        s->part_of[nodes[i]->id] = s->out->parts.count;
    }
    if (!QM_PUSH(s->out->parts, part))
        return QM_NOMEM(s->err);
    s->probes += has_probed_weights(s, s->out->parts.count - 1);
    return QM_OK;
}

/* Gives the source a list of its own, with each part once, and the rest of their teams. */
static bool complete_teams(qm_sources *all, qm_noise_source *source)
{
    QM_VEC(size_t) list = {0};
    bool fits = source->part_count == 0 || QM_PUSH(list, source->parts[0]);
    for (size_t part = 0; fits && part < all->parts.count; part++) {
        bool belongs = false;
        for (size_t i = 0; i < source->part_count; i++)
            belongs |= all->parts.items[part].team == all->parts.items[source->parts[i]].team;
        fits = !belongs || part == source->parts[0] || QM_PUSH(list, part);
    }
    source->part_count = list.count;
    source->parts = qm_arena_copy(&all->arena, list.items, list.count, sizeof *list.items);
    free(list.items);
    return fits && source->parts;
}

/* Releases the variant. `parts` is borrowed. */
static qm_status add_source(survey *s, qm_module *variant, const qm_watcher *watcher,
                            qm_noise_source source)
{
    source.noise = QM_NEW(&s->out->arena, double, s->out->output_count);
    qm_status status =
        complete_teams(s->out, &source) && source.noise && QM_PUSH(s->out->sources, source)
            ? qm_module_status(variant, s->err)
            : QM_NOMEM(s->err);
    if (status == QM_OK)
        status = qm_progress_report(&s->job->options->progress, "ranking", s->probes_done++,
                                    s->probes, s->err);
    if (status == QM_OK)
        status = qm_probe(&s->prober, variant, watcher, source.noise, s->err);
    qm_module_release(variant);
    return status;
}

static qm_status open_prober(survey *s)
{
    const qm_graph *graph = s->dispatch.graph;
    double time = 0;
    QM_EACH_NODE (node, graph)
        time += s->work[node->id].time;
    return qm_prober_open(&s->prober, graph->module, &s->calibration, s->probes, time, s->err);
}

static qm_node *twin_node(const qm_module *clone, const qm_node *node)
{
    qm_node *twin = clone->graph->first;
    while (twin->id != node->id)
        twin = twin->next;
    return twin;
}

static qm_value *twin_value(const qm_module *clone, const qm_value *value)
{
    qm_value *twin = clone->graph->values;
    while (twin->id != value->id)
        twin = twin->next;
    return twin;
}

/* ---- The static mode ---- */

static bool has_rounded_weights(const qm_unit *unit)
{
    return unit->has_weights && qm_value_constant(unit->layer.weight);
}

static qm_status probe_weights(survey *s, const qm_unit *unit)
{
    qm_module *variant;
    QM_TRY(qm_module_clone(s->dispatch.graph->module, &variant, s->err));
    qm_unit own = *unit;
    own.config.weight = qm_format_with_bits(own.config.weight, s->narrowed ? NARROW_BITS : 0);
    const qm_use *bias = qm_find_bias(unit);
    const bool has_bias = bias && qm_value_constant(bias->value) &&
                          qm_tensor_count(&bias->value->tensor) == unit->layer.channels;
    float *weights = qm_node_edit_constant(twin_node(variant, unit->root), 1),
          *shifts = has_bias
                        ? qm_node_edit_constant(twin_node(variant, bias->node), qm_use_index(bias))
                        : NULL;
    qm_status status = qm_module_status(variant, s->err);
    if (status == QM_OK)
        status = qm_node_locate(
            unit->root,
            qm_preview_layer(&own, qm_facts_of_layer(unit, &s->sites), weights, shifts, s->err),
            s->err);
    if (status == QM_OK)
        return add_source(s, variant, NULL,
                          (qm_noise_source){true, &s->part_of[unit->root->id], .part_count = 1});
    qm_module_release(variant);
    return status;
}

static qm_status round_in_place(void *user, const qm_value *value, const qm_tensor *tensor,
                                bool channels_last, qm_error *err)
{
    (void)value, (void)channels_last, (void)err;
    const qm_site *site = user;
    const qm_affine map = site->affine;
    const qm_format format = site->format;
    const bool is_float = qm_dtype_is_float(format.dtype);
    float *x = tensor->data;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++)
        x[i] = is_float ? (float)qm_code_for(x[i], map, &format, QM_ROUND_HALF_EVEN) * map.scale
                        : qm_decode(qm_encode(x[i], map, &format), map);
    return QM_OK;
}

static bool reads_site(const survey *s, const qm_site *site, const qm_use *use)
{
    const qm_unit *unit = qm_decision_of(&s->dispatch, use->node)->unit;
    return unit && qm_use_index(use) < use->node->input_count && qm_takes_input_format(unit, use) &&
           qm_site_of(&s->sites, use->value, &unit->config.input) == site;
}

/* Gives those who would get the site's codes a copy of the tensor, which can be changed in place.
 */
static const qm_value *add_copy(const survey *s, const qm_site *site, qm_module *variant)
{
    qm_graph *graph = variant->graph;
    qm_value *value = twin_value(variant, site->value),
             *other = qm_graph_add_value(graph, value->name, "_probed");
    qm_node *maker = value->producer, *next = maker ? maker->next : graph->first;
    if (other)
        other->tensor = value->tensor;
    for (size_t i = 0; site->produced && i < maker->output_count; i++)
        if (maker->outputs[i] == value)
            qm_node_set_output(maker, i, other);
    QM_EACH_USE (use, site->value)
        if (!site->produced && reads_site(s, site, use))
            qm_node_set_input(twin_node(variant, use->node), qm_use_index(use), other);
    qm_value *from = site->produced ? other : value, *to = site->produced ? value : other;
    qm_node *copy = qm_graph_add_node(graph, next, "Sum", QM_INPUTS(from), to);
    if (copy)
        copy->definition = qm_op_find(copy->op);
    return to;
}

static qm_status probe_site(survey *s, qm_site *site)
{
    qm_arena *arena = &s->dispatch.arena;
    qm_noise_source source = {.parts = QM_NEW(arena, size_t, site->value->use_count + 1)};
    bool *watched = QM_NEW(arena, bool, s->dispatch.graph->value_ids + 1);
    if (!source.parts || !watched)
        return QM_NOMEM(s->err);
    if (site->produced)
        source.parts[source.part_count++] = s->part_of[site->value->producer->id];
    QM_EACH_USE (use, site->value)
        if (reads_site(s, site, use))
            source.parts[source.part_count++] = s->part_of[use->node->id];
    qm_module *variant;
    QM_TRY(qm_module_clone(s->dispatch.graph->module, &variant, s->err));
    const qm_value *copy = add_copy(s, site, variant);
    if (copy)
        watched[copy->id] = true;
    return add_source(s, variant, &(qm_watcher){watched, round_in_place, site}, source);
}

/* The processors that take the ONNX file as it is have no kernels for 16-bit codes. They compute on
 * them in float and convert besides, so there float itself is cheaper. */
static const qm_config *wide_config(const qm_unit *unit)
{
    if (unit->placement.export == QM_EXPORT_QDQ ||
        qm_dtype_bits(unit->config.input.dtype) >= WIDE_BITS)
        return NULL;
    for (size_t i = 0; i < unit->offer->config_count; i++) {
        const qm_config *config = &unit->offer->configs[i];
        if (qm_config_suits(config, unit) && qm_dtype_bits(config->input.dtype) == WIDE_BITS)
            return config;
    }
    return NULL;
}

static bool takes_weight_bits(const qm_unit *unit, int bits)
{
    qm_unit other = *unit;
    other.setting.weight_bits = bits;
    return has_rounded_weights(unit) && !qm_unit_check(&other);
}

static qm_part_facts facts_of(const survey *s, const qm_unit *unit)
{
    const qm_config *wide = wide_config(unit);
    const qm_unit *partner = qm_unit_before_gate(&s->dispatch, unit);
    return (qm_part_facts){
        .weights = has_rounded_weights(unit) ? unit->layer.count : 0,
        .team =
            partner ? s->out->parts.items[s->part_of[partner->root->id]].team : s->out->parts.count,
        .is_layer = unit->root->definition->weight_axis != NULL,
        .can_narrow = !unit->setting.weight_bits && takes_weight_bits(unit, NARROW_BITS),
        .can_take_bytes =
            takes_weight_bits(unit, BYTE_BITS) && qm_format_bits(&unit->config.weight) < BYTE_BITS,
        .can_widen = wide != NULL,
        .widens_weights = wide && qm_dtype_bits(wide->weight.dtype) >= WIDE_BITS};
}

static bool is_probed(const survey *s, const qm_site *site)
{
    return !s->narrowed && !site->given && !qm_value_constant(site->value);
}

static qm_status list_units(survey *s)
{
    QM_EACH_NODE (node, s->dispatch.graph) {
        const qm_unit *unit = qm_unit_ending_in(&s->dispatch, node);
        if (unit)
            QM_TRY(add_part(s, unit->nodes, unit->node_count, facts_of(s, unit)));
    }
    for (size_t id = 0; id < s->sites.value_count; id++)
        for (const qm_site *site = s->sites.by_value[id]; site; site = site->next)
            s->probes += is_probed(s, site);
    return QM_OK;
}

static qm_status survey_units(survey *s)
{
    QM_TRY(list_units(s));
    QM_TRY(open_prober(s));
    QM_EACH_NODE (node, s->dispatch.graph)
        if (qm_unit_ending_in(&s->dispatch, node) && has_probed_weights(s, s->part_of[node->id]))
            QM_TRY(probe_weights(s, qm_unit_ending_in(&s->dispatch, node)));
    for (size_t id = 0; id < s->sites.value_count; id++)
        for (qm_site *site = s->sites.by_value[id]; site; site = site->next)
            if (is_probed(s, site))
                QM_TRY(probe_site(s, site));
    return QM_OK;
}

/* ---- The other modes, which are quick enough to quantize each layer alone ---- */

static qm_status probe_layer(survey *s, size_t part, qm_width *widths)
{
    for (size_t i = 0; i < s->out->parts.count; i++)
        widths[i] = i != part     ? QM_WIDTH_FLOAT
                    : s->narrowed ? QM_WIDTH_NARROW_WEIGHTS
                                  : QM_WIDTH_USUAL;
    qm_quantize_options options = *s->job->options;
    qm_quantize_job job = *s->job;
    options.progress = (qm_progress){0};
    job.options = &options;
    job.data = NULL;
    qm_trial trial;
    qm_arena arena = {0};
    qm_module *variant = NULL;
    qm_status status = qm_trial_run(&trial, &job, s->out, widths, &arena, s->err);
    if (status == QM_OK)
        status = qm_engine_prepare(trial.module, &variant, s->err);
    qm_module_release(trial.module);
    qm_arena_free(&arena);
    QM_TRY(status);
    return add_source(s, variant, NULL, (qm_noise_source){true, &part, .part_count = 1});
}

static qm_status survey_layers(survey *s)
{
    const qm_quantize_options *options = s->job->options;
    QM_EACH_NODE (node, s->dispatch.graph) {
        const qm_setting *setting = &qm_decision_of(&s->dispatch, node)->setting;
        const qm_part_facts part = {.weights = qm_weights_taken(node),
                                    .team = s->out->parts.count,
                                    .is_layer = true,
                                    .can_narrow = !setting->weight_bits,
                                    .can_take_bytes = setting->weight_bits
                                                          ? setting->weight_bits < BYTE_BITS
                                                          : options->weights == QM_WEIGHTS_INT4};
        if (part.weights && setting->platform == QM_ON_TARGET)
            QM_TRY(add_part(s, &node, 1, part));
    }
    qm_width *widths = QM_NEW(&s->dispatch.arena, qm_width, s->out->parts.count);
    if (!widths)
        return QM_NOMEM(s->err);
    QM_TRY(open_prober(s));
    for (size_t part = 0; part < s->out->parts.count; part++)
        if (has_probed_weights(s, part))
            QM_TRY(probe_layer(s, part, widths));
    return QM_OK;
}

static qm_status run_survey(survey *s)
{
    const qm_quantize_job *job = s->job;
    const bool is_static = job->options->mode == QM_MODE_STATIC;
    QM_TRY(is_static ? qm_choose_scales(job, &s->dispatch, &s->sites, s->err)
                     : qm_dispatch_model(job->source, job->options, &s->dispatch, s->err));
    qm_graph *graph = s->dispatch.graph;
    s->out->output_count = graph->outputs.count;
    if (!(s->part_of = QM_NEW(&s->dispatch.arena, size_t, graph->node_ids)))
        return QM_NOMEM(s->err);
    QM_TRY(qm_measure_work(graph->module, &s->calibration, &s->dispatch.arena, &s->work, s->err));
    return is_static ? survey_units(s) : survey_layers(s);
}

qm_status qm_find_sources(const qm_quantize_job *job, bool narrowed, qm_sources *out, qm_error *err)
{
    survey s = {job, narrowed, out, .calibration = qm_calibration_of(job), .err = err};
    const qm_status status = run_survey(&s);
    qm_prober_close(&s.prober);
    qm_dispatch_free(&s.dispatch);
    return status;
}

void qm_sources_free(qm_sources *sources)
{
    free(sources->parts.items);
    free(sources->sources.items);
    qm_arena_free(&sources->arena);
}
