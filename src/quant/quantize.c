#include "quant/quantize.h"

#include "passes/passes.h"
#include "quant/attention.h"
#include "quant/channel_scales.h"
#include "quant/digest.h"
#include "quant/emit.h"
#include "quant/equalize.h"
#include "quant/gates.h"
#include "quant/io.h"
#include "quant/learned.h"
#include "quant/modes/modes.h"
#include "quant/nibbles.h"
#include "quant/smooth.h"
#include "quant/widen.h"

static qm_policy choose_policy(const qm_quantize_options *options)
{
    const qm_policy wishes[] = {options->policy,
                                options->recipe ? options->recipe->policy : QM_POLICY_DEFAULT,
                                options->target->policy};
    for (size_t i = 0; i < QM_COUNT(wishes); i++)
        if (wishes[i] != QM_POLICY_DEFAULT)
            return wishes[i];
    return QM_POLICY_CONSERVATIVE;
}

static qm_status dispatch_with(qm_module *source, const qm_quantize_options *options,
                               const qm_method *method, qm_dispatch *dispatch, qm_error *err)
{
    const qm_observer usual =
        options->effort == QM_EFFORT_FAST ? QM_OBSERVER_MINMAX : QM_OBSERVER_MSE;
    *dispatch = (qm_dispatch){
        .target = options->target,
        .recipe = options->recipe,
        .scope = options->patterns,
        .policy = choose_policy(options),
        .integer_outputs = qm_is_byte_code(options->io),
        .weight_bits =
            options->mode == QM_MODE_STATIC && options->weights == QM_WEIGHTS_INT4 ? 4 : 0,
        .observer = method->has_observer ? method->observer : usual};
    qm_module *module;
    QM_TRY(qm_module_clone(source, &module, err));
    dispatch->graph = module->graph;
    QM_TRY_AT(qm_simplify(module, err), err, "%s", source->path);
    QM_TRY_AT(qm_widen_halves(module, err), err, "%s", source->path);

    if (options->target->offers.count > 0)
        QM_TRY(qm_extend_learned(module, err));
    return qm_dispatch_run(dispatch, err);
}

qm_status qm_dispatch_model(qm_module *source, const qm_quantize_options *options,
                            qm_dispatch *dispatch, qm_error *err)
{
    return dispatch_with(source, options, &(qm_method){0}, dispatch, err);
}

void qm_dispatch_free(qm_dispatch *dispatch)
{
    qm_module_release(dispatch->graph ? dispatch->graph->module : NULL);
    qm_arena_free(&dispatch->arena);
}

static qm_status describe(const qm_dispatch *dispatch, qm_quantize_report *report, qm_arena *arena,
                          qm_error *err)
{
    const qm_node_report **list = QM_NEW(arena, const qm_node_report *, dispatch->graph->node_ids);
    report->target = qm_arena_string(arena, dispatch->target->info.name);
    if (!list || !report->target)
        return QM_NOMEM(err);
    report->left_float = list;
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_decision *decision = qm_decision_of(dispatch, node);
        report->layers += node->definition->weight_axis != NULL;
        report->layers_quantized += node->definition->weight_axis && decision->unit;
        if ((decision->kind == QM_FLOAT || decision->kind == QM_HALF) &&
            !(list[report->left_float_count++] = qm_describe_node(dispatch, node, arena)))
            return QM_NOMEM(err);
    }
    return QM_OK;
}

static bool has_blank_inputs(const qm_sites *sites, const qm_graph *graph)
{
    bool any = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const size_t id = graph->inputs.items[i]->id;
        const qm_bounds range = sites->statistics[id].summary.range;
        if (sites->watched[id] && range.min < range.max)
            return false;
        any |= sites->watched[id];
    }
    return any;
}

static qm_status refuse_quantized(const qm_module *module, qm_error *err)
{
    QM_EACH_NODE (node, module->graph)
        if (node->placement.platform)
            return QM_FAIL(err, QM_ERR_ARGUMENT,
                           "%s: it is already quantized for %s; start from the float model",
                           module->path, node->placement.platform);
    return QM_OK;
}

qm_calibration qm_calibration_of(const qm_quantize_job *job)
{
    return (qm_calibration){job->data,
                            job->threads,
                            &job->options->progress,
                            job->options->effort,
                            job->signature,
                            .holds_aside = job->method.holds_aside,
                            .most_samples = job->method.most_samples};
}

static qm_shard_subject subject_of(const qm_quantize_job *job, const qm_dispatch *dispatch)
{
    return (qm_shard_subject){qm_digest_module(job->source), qm_digest_settings(job->options),
                              qm_digest_sites(dispatch), job->options->effort != QM_EFFORT_FAST};
}

static bool takes(const qm_quantize_job *job, unsigned step)
{
    return job->options->effort != QM_EFFORT_FAST && job->data && !(job->method.dropped & step);
}

static qm_status rebalance(const qm_quantize_job *job, qm_dispatch *dispatch,
                           const qm_calibration *calibration, qm_error *err)
{
    static const struct {
        unsigned step;
        qm_status (*run)(qm_dispatch *, const qm_calibration *, qm_error *);
    } steps[] = {{QM_EQUALIZATION, qm_equalize},
                 {QM_FLOAT_GATES, qm_equalize_gates},
                 {QM_ROW_SCALES, qm_scale_attention_rows},
                 {QM_SMOOTHING, qm_smooth}};
    const qm_map *names = &dispatch->graph->module->names; /* a rescaled tensor gets a new one */
    for (size_t i = 0; i < QM_COUNT(steps); i++) {
        const size_t before = names->count;
        if (takes(job, steps[i].step))
            QM_TRY(steps[i].run(dispatch, calibration, err));
        if (job->applied && names->count != before)
            *job->applied |= steps[i].step;
    }
    return QM_OK;
}

static qm_status choose_scales(const qm_quantize_job *job, qm_shards *shards, qm_dispatch *dispatch,
                               qm_sites *sites, qm_error *err)
{
    const qm_quantize_options *options = job->options;
    qm_calibration calibration = qm_calibration_of(job);
    QM_TRY(dispatch_with(job->source, options, &job->method, dispatch, err));
    if (options->stats_count > 0) {
        QM_TRY(qm_shards_open(shards, options->stats, options->stats_count,
                              subject_of(job, dispatch), err));
        calibration.shards = shards;
    }
    QM_TRY(rebalance(job, dispatch, &calibration, err));
    QM_TRY(qm_sites_find(sites, dispatch, err));
    QM_TRY(qm_calibrate_sites(sites, dispatch, &calibration, err));
    sites->items = calibration.shards ? shards->items
                   : job->data        ? qm_data_row_count(job->data)
                                      : 0;
    return qm_sites_resolve(sites, dispatch, err);
}

qm_status qm_choose_scales(const qm_quantize_job *job, qm_dispatch *dispatch, qm_sites *sites,
                           qm_error *err)
{
    qm_shards shards = {0};
    const qm_status status = choose_scales(job, &shards, dispatch, sites, err);
    qm_shards_close(&shards);
    return status;
}

/* Where channels have scales of their own, the weights no longer make a float model to fit to. */
static bool has_channel_scales(const qm_sites *sites)
{
    for (size_t id = 0; id < sites->value_count; id++)
        if (sites->by_value[id] && sites->by_value[id]->shares)
            return true;
    return false;
}

static qm_status run_stages(const qm_quantize_job *job, qm_dispatch *dispatch,
                            qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    const qm_quantize_options *options = job->options;
    qm_calibration calibration = qm_calibration_of(job);
    qm_sites sites = {0};
    QM_TRY(refuse_quantized(job->source, err));
    if (options->mode != QM_MODE_STATIC) {
        calibration.data = takes(job, QM_RECONSTRUCTION) ? job->data : NULL;
        return qm_quantize_weights(job->source, options, &calibration, dispatch, report, arena,
                                   err);
    }
    QM_TRY(qm_choose_scales(job, dispatch, &sites, err));
    report->calibration_samples = sites.items;
    report->blank_samples = has_blank_inputs(&sites, dispatch->graph);
    QM_TRY(qm_scale_channels(&sites, dispatch, options->effort != QM_EFFORT_FAST, err));
    QM_TRY(describe(dispatch, report, arena, err));
    const bool reconstructs = takes(job, QM_RECONSTRUCTION) && !has_channel_scales(&sites),
               packs = qm_has_nibbles(dispatch);
    QM_TRY_AT(qm_emit(dispatch, &sites, reconstructs ? &calibration : NULL, err), err, "%s",
              job->source->path);
    QM_TRY(qm_adapt_learned(dispatch->graph->module, &sites, dispatch->target, err));
    QM_TRY(qm_quantize_io(dispatch->graph->module, options->io, &sites, &calibration, err));
    QM_TRY(qm_merge_weights(dispatch->graph->module, err));
    return packs ? qm_pack_nibbles(dispatch->graph->module, err) : QM_OK;
}

qm_status qm_quantize_module(const qm_quantize_job *job, qm_module **out,
                             qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    qm_dispatch dispatch = {0};
    const qm_status status = run_stages(job, &dispatch, report, arena, err);
    *out = NULL;
    if (status == QM_OK) {
        *out = dispatch.graph->module;
        dispatch.graph = NULL;
    }
    qm_dispatch_free(&dispatch);
    return status;
}

static qm_status take_shard(const qm_quantize_job *job, qm_dispatch *dispatch, const char *path,
                            qm_error *err)
{
    const qm_calibration calibration = qm_calibration_of(job);
    qm_sites sites = {0};
    QM_TRY(refuse_quantized(job->source, err));
    QM_TRY(qm_dispatch_model(job->source, job->options, dispatch, err));
    const qm_shard_subject subject = subject_of(job, dispatch);
    QM_TRY(qm_sites_find(&sites, dispatch, err));
    QM_TRY(qm_calibrate_sites(&sites, dispatch, &calibration, err));
    return qm_shard_write(path, subject, qm_data_row_count(job->data), &sites, dispatch->graph,
                          err);
}

qm_status qm_calibrate_shard(const qm_quantize_job *job, const char *path, qm_error *err)
{
    qm_dispatch dispatch = {0};
    const qm_status status = take_shard(job, &dispatch, path, err);
    qm_dispatch_free(&dispatch);
    return status;
}
