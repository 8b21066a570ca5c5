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

static bool is_stream(const qm_data *data)
{
    return qm_data_signature(data)->state_count > 0;
}

bool qm_is_held_aside(const qm_data *data, size_t index)
{
    const size_t count = qm_data_sample_count(data);
    return is_stream(data) ? index >= count - count / 4 : index % 4 == 3;
}

static qm_status run_samples(const qm_pass *p, qm_engine *engine, qm_feedback *feedback,
                             const char *model, qm_error *err)
{
    qm_data *data = p->calibration->data;
    const size_t most = p->calibration->most_samples ? QM_MIN(p->calibration->most_samples, p->most)
                                                     : p->most,
                 total = QM_MIN(qm_data_sample_count(data), most);
    bool enough = false;
    qm_data_rewind(data);
    for (size_t done = 0; done < total && !enough; done++) {
        qm_sample sample;
        const qm_tensor *outputs;
        QM_TRY(qm_progress_report(p->calibration->progress, p->stage, done, total, err));
        qm_data_read_ahead(data, p->calibration->threads);
        QM_TRY(qm_data_next(data, &sample, err));
        if (p->calibration->holds_aside && qm_is_held_aside(data, done))
            continue;
        const qm_tensor *inputs = qm_feedback_inputs(feedback, &sample);
        if (p->see_inputs)
            QM_TRY(p->see_inputs(p->user, inputs, &enough, err));
        if (!engine)
            continue;
        QM_TRY_AT(qm_engine_run(engine, inputs, &outputs, err), err, "%s on %s", model,
                  sample.place);
        QM_TRY_AT(qm_feedback_keep(feedback, outputs, err), err, "%s on %s", model, sample.place);
        if (p->see_outputs)
            QM_TRY(p->see_outputs(p->user, outputs, &enough, err));
    }
    return QM_OK;
}

/* The engine runs a clone, in which weights that came quantized are floats. Ids stay the same. */
static qm_status run_in_engine(const qm_pass *p, qm_module *module, qm_error *err)
{
    qm_module *runnable;
    qm_engine *engine = NULL;
    QM_TRY(qm_module_clone(module, &runnable, err));
    const qm_engine_config config = {
        .isa = qm_isa_best(), .threads = p->calibration->threads, .watcher = p->watcher};
    qm_feedback feedback = {.data = p->calibration->data};
    qm_status status = qm_fold_constants(runnable, true, err);
    if (status == QM_OK)
        status = qm_engine_create(runnable, &config, &engine, err);
    if (status == QM_OK)
        status = run_samples(p, engine, &feedback, module->path, err);
    qm_feedback_free(&feedback);
    qm_engine_free(engine);
    qm_module_release(runnable);
    return status;
}

qm_status qm_run_pass(const qm_pass *pass, qm_module *module, qm_error *err)
{
    const qm_data *data = pass->calibration->data;
    if (pass->watcher || pass->see_outputs || is_stream(data))
        return run_in_engine(pass, module, err);
    return run_samples(pass, NULL, &(qm_feedback){.data = data}, module->path, err);
}

qm_status qm_watch_samples(qm_module *module, const qm_watcher *watcher,
                           const qm_calibration *calibration, const char *stage, size_t most,
                           qm_error *err)
{
    return qm_run_pass(&(qm_pass){calibration, stage, most, .watcher = watcher}, module, err);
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
            histogram |= site->leader->observer != QM_OBSERVER_MINMAX &&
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
    if (calibration->effort != QM_EFFORT_FAST)
        QM_TRY(prepare_means(sites, dispatch, err));
    bool *missing =
        qm_arena_copy(&dispatch->arena, sites->watched, sites->value_count, sizeof(bool));
    if (!missing)
        return QM_NOMEM(err);
    /* The statistics of another release go on serving without data, for the tensors that they have.
     */
    const qm_shards *shards = calibration->shards;
    const bool make_do = shards && shards->same_settings && !calibration->data;
    if (shards)
        QM_TRY(qm_shards_merge(shards, make_do, sites, dispatch, missing, err));
    if (make_do) {
        sites->unseen = missing;
        return QM_OK;
    }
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
