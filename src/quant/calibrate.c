#include "quant/calibrate.h"

#include "data/feedback.h"
#include "engine/engine.h"
#include "passes/passes.h"
#include "quant/bias_correction.h"

typedef struct {
    qm_statistics *statistics;
    qm_counter counter;
    qm_arena *arena;
} observation;

static qm_status see(void *user, const qm_value *value, const qm_tensor *tensor, bool channels_last,
                     qm_error *err)
{
    const observation *o = user;
    qm_statistics *s = &o->statistics[value->id];
    qm_summary_add(&s->summary, tensor->data, qm_tensor_count(tensor), &o->counter);
    if (s->means.sums)
        qm_channels_add(&s->means, tensor, channels_last);
    if (!s->wants_peaks || tensor->shape.rank < 2)
        return QM_OK;
    if (!s->peaks.peaks) {
        s->peaks.channels = (size_t)tensor->shape.dims[1];
        if (!(s->peaks.peaks = QM_NEW(o->arena, float, s->peaks.channels)))
            return QM_NOMEM(err);
    }
    qm_channels_add(&s->peaks, tensor, channels_last);
    return QM_OK;
}

static qm_status run_samples(qm_engine *engine, qm_feedback *feedback, const char *model,
                             const qm_calibration *calibration, const char *stage, size_t most,
                             qm_error *err)
{
    qm_data *data = calibration->data;
    const size_t total = QM_MIN(qm_data_sample_count(data), most);
    qm_data_rewind(data);
    for (size_t done = 0; done < total; done++) {
        qm_sample sample;
        const qm_tensor *outputs;
        QM_TRY(qm_progress_report(calibration->progress, stage, done, total, err));
        QM_TRY(qm_data_next(data, &sample, err));
        QM_TRY_AT(qm_engine_run(engine, qm_feedback_inputs(feedback, &sample), &outputs, err), err,
                  "%s on %s", model, sample.place);
        QM_TRY_AT(qm_feedback_keep(feedback, outputs, err), err, "%s on %s", model, sample.place);
    }
    return QM_OK;
}

/* The engine runs a clone, in which weights that came quantized are floats. Ids stay the same. */
qm_status qm_watch_samples(qm_module *module, const qm_watcher *watcher,
                           const qm_calibration *calibration, const char *stage, size_t most,
                           qm_error *err)
{
    qm_module *runnable;
    qm_engine *engine = NULL;
    QM_TRY(qm_module_clone(module, &runnable, err));
    const qm_engine_config config = {
        .isa = qm_isa_best(), .threads = calibration->threads, .watcher = watcher};
    qm_feedback feedback = {.data = calibration->data};
    qm_status status = qm_fold_constants(runnable, true, err);
    if (status == QM_OK)
        status = qm_engine_create(runnable, &config, &engine, err);
    if (status == QM_OK)
        status = run_samples(engine, &feedback, module->path, calibration, stage, most, err);
    qm_feedback_free(&feedback);
    qm_engine_free(engine);
    qm_module_release(runnable);
    return status;
}

static qm_status prepare_statistics(qm_sites *sites, qm_arena *arena, qm_error *err)
{
    sites->statistics = QM_NEW(arena, qm_statistics, sites->value_count);
    sites->watched = QM_NEW(arena, bool, sites->value_count);
    if (!sites->statistics || !sites->watched)
        return QM_NOMEM(err);
    for (size_t id = 0; id < sites->value_count; id++) {
        bool histogram = false;
        for (const qm_site *site = sites->by_value[id]; site; site = site->next) {
            sites->watched[id] |= site->watched;
            sites->statistics[id].wants_peaks |= site->format.per_channel;
            histogram |= site->leader->observer == QM_OBSERVER_MSE &&
                         !qm_dtype_is_float(site->format.dtype) && !qm_value_constant(site->value);
        }
        uint64_t *bins = histogram ? QM_NEW(arena, uint64_t, QM_BINS) : NULL;
        if (histogram && !bins)
            return QM_NOMEM(err);
        sites->statistics[id].summary = qm_summary_make(bins);
    }
    return QM_OK;
}

static qm_status prepare_means(qm_sites *sites, qm_dispatch *dispatch, qm_error *err)
{
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (!unit || !unit->has_weights)
            continue;
        const qm_value *input = qm_node_input(unit->root, 0);
        qm_channels *means = &sites->statistics[input->id].means;
        if (means->sums || qm_value_constant(input) || !qm_means_for(&unit->layer, means))
            continue;
        means->sums = QM_NEW(&dispatch->arena, double, means->channels);
        if (!means->sums)
            return QM_NOMEM(err);
        sites->watched[input->id] = true;
    }
    return QM_OK;
}

qm_status qm_calibrate_sites(qm_sites *sites, qm_dispatch *dispatch,
                             const qm_calibration *calibration, qm_error *err)
{
    qm_module *module = dispatch->graph->module;
    QM_TRY(prepare_statistics(sites, &dispatch->arena, err));
    if (!memchr(sites->watched, true, sites->value_count))
        return QM_OK;
    if (calibration->refines)
        QM_TRY(prepare_means(sites, dispatch, err));
    bool *missing =
        qm_arena_copy(&dispatch->arena, sites->watched, sites->value_count, sizeof(bool));
    if (!missing)
        return QM_NOMEM(err);
    if (calibration->shards)
        QM_TRY(qm_shards_merge(calibration->shards, sites, dispatch, missing, err));
    if (!memchr(missing, true, sites->value_count))
        return QM_OK;
    if (!calibration->data)
        return QM_FAIL(err, QM_ERR_ARGUMENT,
                       "%s: static quantization needs sample data to calibrate on", module->path);
    observation o = {.statistics = sites->statistics, .arena = &dispatch->arena};
    QM_TRY(qm_counter_init(&o.counter, calibration->threads, &dispatch->arena, err));
    return qm_watch_samples(module, &(qm_watcher){missing, see, &o}, calibration, "calibrating",
                            SIZE_MAX, err);
}
