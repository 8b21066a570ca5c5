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

qm_status qm_dispatch_model(qm_module *source, const qm_quantize_options *options,
                            qm_dispatch *dispatch, qm_error *err)
{
    *dispatch = (qm_dispatch){.target = options->target,
                              .recipe = options->recipe,
                              .scope = options->patterns,
                              .policy = choose_policy(options),
                              .integer_outputs = qm_is_byte_code(options->io),
                              .observer = options->effort == QM_EFFORT_FAST ? QM_OBSERVER_MINMAX
                                                                            : QM_OBSERVER_MSE};
    qm_module *module;
    QM_TRY(qm_module_clone(source, &module, err));
    dispatch->graph = module->graph;
    QM_TRY_AT(qm_simplify(module, err), err, "%s", source->path);
    QM_TRY_AT(qm_widen_halves(module, err), err, "%s", source->path);

    if (options->target->offers.count > 0)
        QM_TRY(qm_extend_learned(module, err));
    return qm_dispatch_run(dispatch, err);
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

static qm_calibration calibration_of(const qm_quantize_job *job)
{
    return (qm_calibration){job->data, job->threads, &job->options->progress,
                            job->options->effort != QM_EFFORT_FAST, .signature = job->signature};
}

static qm_shard_subject subject_of(const qm_quantize_job *job, const qm_dispatch *dispatch)
{
    return (qm_shard_subject){qm_digest_module(job->source), qm_digest_sites(dispatch),
                              job->options->effort != QM_EFFORT_FAST};
}

static qm_status run_stages(const qm_quantize_job *job, qm_shards *shards, qm_dispatch *dispatch,
                            qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    qm_module *source = job->source;
    const qm_quantize_options *options = job->options;
    qm_calibration own = calibration_of(job), *calibration = &own;
    qm_sites sites = {0};
    QM_TRY(refuse_quantized(source, err));
    if (options->mode != QM_MODE_STATIC)
        return qm_quantize_weights(source, options, calibration->threads, dispatch, report, arena,
                                   err);
    QM_TRY(qm_dispatch_model(source, options, dispatch, err));
    if (options->stats_count > 0) {
        QM_TRY(qm_shards_open(shards, options->stats, options->stats_count,
                              subject_of(job, dispatch), err));
        own.shards = shards;
    }
    report->calibration_samples = own.shards  ? shards->items
                                  : job->data ? qm_data_row_count(job->data)
                                              : 0;
    if (calibration->refines) {
        QM_TRY(qm_equalize(dispatch, calibration, err));
        QM_TRY(qm_equalize_gates(dispatch, calibration, err));
        QM_TRY(qm_scale_attention_rows(dispatch, calibration, err));
        QM_TRY(qm_smooth(dispatch, calibration, err));
    }
    QM_TRY(qm_sites_find(&sites, dispatch, err));
    QM_TRY(qm_calibrate_sites(&sites, dispatch, calibration, err));
    report->blank_samples = has_blank_inputs(&sites, dispatch->graph);
    QM_TRY(qm_sites_resolve(&sites, dispatch, err));
    QM_TRY(qm_scale_channels(&sites, dispatch, calibration->refines, err));
    QM_TRY(describe(dispatch, report, arena, err));
    QM_TRY_AT(qm_emit(dispatch, &sites, err), err, "%s", source->path);
    QM_TRY(qm_adapt_learned(dispatch->graph->module, &sites, dispatch->target, err));
    QM_TRY(qm_quantize_io(dispatch->graph->module, options->io, &sites, calibration, err));
    return qm_merge_weights(dispatch->graph->module, err);
}

qm_status qm_quantize_module(const qm_quantize_job *job, qm_module **out,
                             qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    qm_dispatch dispatch = {0};
    qm_shards shards = {0};
    const qm_status status = run_stages(job, &shards, &dispatch, report, arena, err);
    qm_shards_close(&shards);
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
    const qm_calibration calibration = calibration_of(job);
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
