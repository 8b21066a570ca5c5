#include "analyze/compare.h"

#include <inttypes.h>

#include "analyze/numbers.h"
#include "data/feedback.h"
#include "quant/calibrate.h"

enum { ORIGINAL, QUANTIZED, SIDES };

typedef struct {
    const qm_compare_job *job;
    qm_module *modules[SIDES];
    qm_engine *engines[SIDES];
    qm_feedback feedback[SIDES]; /* each model lives with its own errors */
    qm_numbers numbers[SIDES];
    qm_layer_meter meter;
    qm_noise *outputs, *latest; /* of all samples, and of one */
    size_t *shape_mismatches;   /* by output, in items */
    size_t items, scored, agreed, correct[SIDES];
    qm_error *err;
} comparer;

static qm_status check_lists(const qm_compare_job *job, const qm_value_list *a,
                             const qm_value_list *b, const char *what, qm_error *err)
{
    if (a->count != b->count)
        return QM_FAIL(err, QM_ERR_DATA, "%s has %zu %ss, but %s has %zu", job->original->path,
                       a->count, what, job->quantized->path, b->count);
    for (size_t i = 0; i < a->count; i++)
        if (!qm_same(a->items[i]->name, b->items[i]->name))
            return QM_FAIL(err, QM_ERR_DATA, "%s %zu is '%s' in %s, but '%s' in %s", what, i,
                           a->items[i]->name, job->original->path, b->items[i]->name,
                           job->quantized->path);
    return QM_OK;
}

static qm_status start(comparer *c, qm_arena *arena)
{
    const qm_compare_job *job = c->job;
    const qm_graph *a = job->original->graph, *b = job->quantized->graph;
    QM_TRY(check_lists(job, &a->inputs, &b->inputs, "input", c->err));
    QM_TRY(check_lists(job, &a->outputs, &b->outputs, "output", c->err));
    QM_TRY(qm_engine_prepare(job->original, &c->modules[ORIGINAL], c->err));
    QM_TRY(qm_engine_prepare(job->quantized, &c->modules[QUANTIZED], c->err));
    if (job->layers)
        QM_TRY(qm_layer_meter_init(&c->meter, job->quantized, c->modules[ORIGINAL],
                                   c->modules[QUANTIZED], c->err));
    for (int side = 0; side < SIDES; side++) {
        qm_engine_config config = job->engine;
        if (job->layers)
            config.watcher = side == ORIGINAL ? &c->meter.original : &c->meter.quantized;
        QM_TRY(qm_engine_create(c->modules[side], &config, &c->engines[side], c->err));
        QM_TRY(qm_numbers_init(&c->numbers[side], side == ORIGINAL ? a : b, c->err));
    }
    c->outputs = QM_NEW(arena, qm_noise, a->outputs.count);
    c->latest = QM_NEW(arena, qm_noise, a->outputs.count);
    c->shape_mismatches = QM_NEW(arena, size_t, a->outputs.count);
    return c->outputs && c->latest && c->shape_mismatches ? QM_OK : QM_NOMEM(c->err);
}

/* The length of each item's vector of scores, or 0 if the tensor is not one. */
static size_t class_count(const qm_tensor *tensor, size_t rows)
{
    const size_t classes = rows ? qm_tensor_count(tensor) / rows : 0;
    if (classes < 2 || classes * rows != qm_tensor_count(tensor) ||
        !qm_dtype_is_float(tensor->dtype))
        return 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] == (int64_t)classes)
            return classes;
    return 0;
}

static int64_t best_class(const qm_tensor *scores, size_t row, size_t classes)
{
    size_t best = 0;
    for (size_t i = 1; i < classes; i++)
        if (qm_tensor_double(scores, row * classes + i) >
            qm_tensor_double(scores, row * classes + best))
            best = i;
    return (int64_t)best;
}

static qm_status score_answers(comparer *c, const qm_sample *sample,
                               const qm_tensor *const *outputs)
{
    const qm_compare_job *job = c->job;
    const size_t classes = class_count(outputs[ORIGINAL], sample->rows);
    if (classes == 0 && job->labels)
        return QM_FAIL(
            c->err, QM_ERR_DATA,
            "%s: labels need a vector of scores for each item, but the first output has shape %s",
            job->original->path, qm_shape_text(&outputs[ORIGINAL]->shape).text);
    for (size_t row = 0; classes && row < sample->rows - sample->padding; row++, c->scored++) {
        const int64_t label = job->labels ? job->labels[c->scored] : -1;
        if (label >= (int64_t)classes)
            return QM_FAIL(c->err, QM_ERR_DATA,
                           "%s: %s has class %" PRId64 ", but the model has classes 0 to %zu",
                           job->labels_path, sample->place, label, classes - 1);
        int64_t answers[SIDES];
        for (int side = 0; side < SIDES; side++) {
            answers[side] = best_class(outputs[side], row, classes);
            c->correct[side] += answers[side] == label;
        }
        c->agreed += answers[ORIGINAL] == answers[QUANTIZED];
    }
    return QM_OK;
}

static qm_status run_side(comparer *c, int side, const qm_sample *sample, const qm_tensor **outputs)
{
    qm_feedback *feedback = &c->feedback[side];
    const qm_tensor *inputs = qm_feedback_inputs(feedback, sample), *unused;
    QM_TRY(qm_numbers_run(&c->numbers[side], c->engines[side], inputs, outputs, c->err));
    if (side == ORIGINAL && c->meter.count > 0) {
        c->meter.corrects = true;
        QM_TRY(
            qm_numbers_run(&c->numbers[QUANTIZED], c->engines[QUANTIZED], inputs, &unused, c->err));
        c->meter.corrects = false;
    }
    return qm_feedback_keep(feedback, *outputs, c->err);
}

static qm_status compare_sample(comparer *c, const qm_sample *sample, size_t index)
{
    const qm_compare_job *job = c->job;
    const qm_tensor *outputs[SIDES];
    const bool counts = !job->only_held_aside || qm_is_held_aside(job->data, index);
    if (!counts && qm_data_signature(job->data)->state_count == 0)
        return QM_OK;
    c->meter.sample = sample;
    for (int side = 0; side < SIDES; side++)
        QM_TRY_AT(run_side(c, side, sample, &outputs[side]), c->err, "%s on %s",
                  c->modules[side]->path, sample->place);
    const size_t output_count = c->modules[ORIGINAL]->graph->outputs.count;
    if (!counts || output_count == 0)
        return QM_OK;
    const size_t items = sample->rows - sample->padding;
    for (size_t i = 0; i < output_count; i++) {
        const qm_tensor *wanted = &outputs[ORIGINAL][i];
        c->latest[i] = (qm_noise){0};
        qm_noise_add_tensor(&c->latest[i], wanted, &outputs[QUANTIZED][i],
                            qm_real_elements(sample, wanted));
        c->outputs[i].signal += c->latest[i].signal;
        c->outputs[i].noise += c->latest[i].noise;
        if (!qm_shape_equal(&wanted->shape, &outputs[QUANTIZED][i].shape))
            c->shape_mismatches[i] += items;
    }
    if (job->tally)
        job->tally(job->user, index, c->latest);
    c->items += items;
    return qm_shape_equal(&outputs[ORIGINAL]->shape, &outputs[QUANTIZED]->shape)
               ? score_answers(c, sample, outputs)
               : QM_OK;
}

static qm_status compare_samples(comparer *c)
{
    const qm_compare_job *job = c->job;
    const size_t total = QM_MIN(qm_data_sample_count(job->data), job->most_samples);
    qm_data_rewind(job->data);
    for (size_t done = 0; done < total; done++) {
        qm_sample sample;
        QM_TRY(qm_progress_report(job->progress, "comparing", done, total, c->err));
        qm_data_read_ahead(job->data, job->engine.threads);
        QM_TRY(qm_data_next(job->data, &sample, c->err));
        QM_TRY(compare_sample(c, &sample, done));
    }
    return qm_progress_report(job->progress, "comparing", total, total, c->err);
}

static qm_status report(const comparer *c, qm_comparison *out, qm_arena *arena)
{
    const qm_value_list *outputs = &c->job->original->graph->outputs;
    const qm_tensor_report **list = QM_NEW(arena, const qm_tensor_report *, outputs->count);
    if (!list)
        return QM_NOMEM(c->err);
    for (size_t i = 0; i < outputs->count; i++) {
        const qm_tensor_report own = {qm_arena_string(arena, outputs->items[i]->name),
                                      qm_decibels(c->outputs[i]), c->shape_mismatches[i]};
        if (!own.name || !(list[i] = qm_arena_copy(arena, &own, 1, sizeof own)))
            return QM_NOMEM(c->err);
    }
    const double percent = c->scored == c->items && c->items ? 100.0 / (double)c->items : NAN;
    *out = (qm_comparison){
        .html = "",
        .samples = c->items,
        .outputs = list,
        .output_count = outputs->count,
        .agreement = percent * (double)c->agreed,
        .top1_float = c->job->labels ? percent * (double)c->correct[ORIGINAL] : NAN,
        .top1_quant = c->job->labels ? percent * (double)c->correct[QUANTIZED] : NAN};
    return qm_layer_meter_report(&c->meter, out, arena, c->err);
}

qm_status qm_compare_modules(const qm_compare_job *job, qm_comparison *out, qm_arena *arena,
                             qm_error *err)
{
    comparer c = {job, .feedback = {{.data = job->data}, {.data = job->data}}, .err = err};
    qm_status status = start(&c, arena);
    if (status == QM_OK)
        status = compare_samples(&c);
    if (status == QM_OK)
        status = report(&c, out, arena);
    for (int side = 0; side < SIDES; side++) {
        qm_feedback_free(&c.feedback[side]);
        qm_numbers_free(&c.numbers[side]);
        qm_engine_free(c.engines[side]);
        qm_module_release(c.modules[side]);
    }
    qm_layer_meter_free(&c.meter);
    return status;
}

double qm_lowest_sqnr(const qm_comparison *comparison)
{
    double lowest = INFINITY;
    for (size_t i = 0; i < comparison->output_count; i++)
        lowest = fmin(lowest, comparison->outputs[i]->sqnr_db);
    return lowest;
}
