#include "quant/fit/reconstruct.h"

#include <math.h>
#include <stdlib.h>

#include "ops/formulas.h"
#include "ops/rows.h"
#include "quant/bias_correction.h"
#include "quant/work.h"

/* How much work an effort spends on a layer. */
typedef struct {
    size_t samples;
    size_t patches_per_weight, least_patches;
    size_t deepest;  /* beyond this depth, only the bias is fitted */
    size_t searched; /* up to this depth, more than one damping is tried */
} allowance;

static const allowance usual = {1024, 8, 2048, 1200, 300}, thorough = {4096, 32, 8192, 8192, 2400};
enum { FEWEST_PATCHES = 16, MOST_NUMBERS = 40 << 20 /* in a matrix of patches */ };
static const float least_damping = 1e-5F, most_damping = 10, damping_step = 8;

/* Weights that plain rounding serves badly. */
static bool is_coarse(const qm_format *format)
{
    return !qm_dtype_is_float(format->dtype) &&
           (qm_format_bits(format) < 8 || !format->per_channel);
}

/* The default effort must stay quick. A large model with fine weights, which gains least, gets
 * none. */
static qm_status count_samples(const qm_dispatch *dispatch, const qm_calibration *calibration,
                               qm_arena *arena, size_t *samples, qm_error *err)
{
    enum { FEWEST_SAMPLES = 16, SAMPLES_IF_COARSE = 64 };
    const double usual_time = 1e10; /* of one pass, in multiply-accumulates */
    qm_work *work;
    QM_TRY(qm_measure_work(dispatch->graph->module, calibration, arena, &work, err));
    double time = 1;
    bool coarse = false;
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        time += work[node->id].time;
        coarse |= unit && unit->has_weights && is_coarse(&unit->config.weight);
    }
    const size_t affordable = (size_t)fmin(usual_time / time, (double)usual.samples);
    *samples = coarse                        ? QM_MAX(affordable, SAMPLES_IF_COARSE)
               : affordable < FEWEST_SAMPLES ? 0
                                             : affordable;
    return QM_OK;
}

qm_status qm_reconstruction_open(qm_reconstruction *reconstruction, const qm_dispatch *dispatch,
                                 const qm_calibration *calibration, qm_error *err)
{
    qm_reconstruction *r = reconstruction;
    qm_module *module = dispatch->graph->module;
    *r = (qm_reconstruction){.algebra = {qm_kernels_for(qm_isa_best()), calibration->threads},
                             .progress = calibration->progress,
                             .thorough = calibration->effort == QM_EFFORT_BEST};
    QM_TRY(qm_module_clone(module, &r->twin, err));
    if (!(r->twin_nodes = qm_module_alloc(r->twin, r->twin->graph->node_ids, sizeof(qm_node *))))
        return QM_NOMEM(err);
    QM_EACH_NODE (node, r->twin->graph) {
        const qm_unit *unit = qm_decision_of(dispatch, node)->unit;
        r->twin_nodes[node->id] = node;
        r->layers += unit && unit->has_weights && unit->root->id == node->id &&
                     qm_value_constant(unit->layer.weight);
    }
    size_t samples = r->layers > 0 ? thorough.samples : 0;
    if (samples > 0 && !r->thorough)
        QM_TRY(count_samples(dispatch, calibration, &r->twin->arena, &samples, err));
    if (samples == 0)
        return QM_OK;
    QM_TRY(qm_replay_open(&r->quantized, module, calibration, samples, err));
    return qm_replay_copy(&r->exact, &r->quantized, r->twin, err);
}

void qm_reconstruction_close(qm_reconstruction *reconstruction)
{
    qm_replay_close(&reconstruction->exact);
    qm_replay_close(&reconstruction->quantized);
    qm_module_release(reconstruction->twin);
    *reconstruction = (qm_reconstruction){0};
}

/* One layer's fit. */
typedef struct {
    const qm_rounding_job *job;
    qm_guide guide;
    bool has_bias;
    /* A column for each patch: the quantized model's, and the error that it gives each output. */
    qm_grid inputs, errors;
    size_t fitted;    /* the first so many; the others are held aside */
    qm_grid moments;  /* of each group in turn: its depth in rows, and one for each output */
    qm_grid residual; /* scratch, like the errors that are held aside */
    double *exact_bias;
    qm_curvature *curvatures;
    qm_arena arena;
} fit;

static qm_grid group_of(const fit *f, qm_grid m, size_t group)
{
    const size_t rows = m.rows / f->guide.unfolding.groups;
    return qm_rows(m, group * rows, rows);
}

/* outputs += weights * patches, by groups. */
static void add_outputs(const fit *f, qm_grid outputs, qm_grid weights, qm_grid patches)
{
    for (size_t g = 0; g < f->guide.unfolding.groups; g++)
        qm_add_product(f->guide.algebra, group_of(f, outputs, g), 1, group_of(f, weights, g),
                       group_of(f, patches, g), QM_TIMES_B);
}

static bool is_clamped_sum(const qm_node *node)
{
    qm_bounds unused;
    return qm_node_is(node, "Add") &&
           qm_clamp_bounds(qm_value_sole_reader(node->outputs[0]), &unused.min, &unused.max);
}

/* An error that a Relu hides needs no repair, and its repair would be paid for by the few outputs
 * that the Relu lets through. Behind a sum it is not known which those are. */
static qm_status find_errors(const fit *f, const qm_node *reader, qm_grid exact, qm_arena *brief,
                             qm_error *err)
{
    qm_bounds open;
    const bool is_clamped = qm_clamp_bounds(reader, &open.min, &open.max);
    const qm_grid outputs = qm_new_grid(brief, is_clamped ? f->errors.rows : 0, exact.columns);
    if (!outputs.data)
        return QM_NOMEM(err);
    if (is_clamped_sum(reader))
        return QM_OK;
    if (is_clamped)
        add_outputs(f, outputs, f->guide.exact, exact);
    for (size_t k = 0; k < exact.rows; k++)
        qm_add_scaled(qm_row(exact, k), qm_row(f->inputs, k), -1, exact.columns);
    add_outputs(f, f->errors, f->guide.exact, exact);
    for (size_t n = 0; n < outputs.rows; n++) {
        float *errors = qm_row(f->errors, n);
        for (size_t i = 0; i < outputs.columns; i++) {
            const float wanted = qm_row(outputs, n)[i] + (float)f->job->bias[n];
            errors[i] = qm_clamp_float(wanted, open.min, open.max) -
                        qm_clamp_float(wanted - errors[i], open.min, open.max);
        }
    }
    return QM_OK;
}

static qm_status gather(fit *f, qm_reconstruction *r, size_t wanted, qm_arena *brief, qm_error *err)
{
    const qm_unfolding *u = &f->guide.unfolding;
    const size_t samples = QM_MAX(r->exact.samples, r->quantized.samples);
    qm_patches exact, quantized;
    if (!qm_patches_init(&exact, u, wanted, samples, brief) ||
        !qm_patches_init(&quantized, u, wanted, samples, &f->arena))
        return QM_NOMEM(err);
    QM_TRY(qm_replay_to(&r->exact, r->twin_nodes[u->node->id], qm_patches_add, &exact, err));
    QM_TRY(qm_replay_to(&r->quantized, u->node, qm_patches_add, &quantized, err));
    const size_t count = QM_MIN(exact.block.columns, quantized.block.columns);
    f->inputs = qm_columns(quantized.block, 0, count);
    f->errors = qm_new_grid(&f->arena, u->rows, count);
    if (!f->errors.data)
        return QM_NOMEM(err);
    f->fitted = count - count / 4;
    const qm_node *reader = qm_value_sole_reader(r->twin_nodes[u->node->id]->outputs[0]);
    if (f->has_bias && qm_node_is(u->node, "MatMul")) /* then that is the Add of the bias */
        reader = qm_value_sole_reader(reader->outputs[0]);
    return find_errors(f, reader, qm_columns(exact.block, 0, count), brief, err);
}

/* Takes the mean of the first columns off all of them, and adds it to `means`. */
static void centre(qm_grid m, size_t first_columns, double *means)
{
    for (size_t i = 0; i < m.rows; i++) {
        float *row = qm_row(m, i);
        const float mean = (float)(qm_sum_floats(row, first_columns) / (double)first_columns);
        for (size_t j = 0; j < m.columns; j++)
            row[j] -= mean;
        means[i] += mean;
    }
}

/* Lets the patches from `first` up to `end` count in the fit, after those before them. */
static void take_in(const fit *f, size_t first, size_t end)
{
    const qm_guide *guide = &f->guide;
    const size_t depth = guide->unfolding.depth;
    if (f->has_bias) {
        centre(f->inputs, end, guide->input_means);
        centre(f->errors, end, guide->error_means);
    }
    for (size_t g = 0; f->moments.data && g < guide->unfolding.groups; g++) {
        const qm_grid moments = group_of(f, f->moments, g),
                      inputs = qm_columns(group_of(f, f->inputs, g), first, end - first),
                      errors = qm_columns(group_of(f, f->errors, g), first, end - first);
        qm_add_product(guide->algebra, qm_rows(moments, 0, depth), 1, inputs, inputs,
                       QM_LOWER_OF_B_TRANSPOSED);
        qm_add_product(guide->algebra, qm_rows(moments, depth, errors.rows), 1, errors, inputs,
                       QM_TIMES_B_TRANSPOSED);
    }
}

static bool allocate(fit *f, bool fits_weights)
{
    qm_guide *guide = &f->guide;
    const qm_unfolding *u = &guide->unfolding;
    const size_t workers = qm_threads_count(guide->algebra->threads);
    qm_arena *arena = &f->arena;
    guide->refitted = qm_new_grid(arena, u->rows, u->depth);
    guide->rounded = qm_new_grid(arena, u->rows, u->depth);
    guide->input_means = QM_NEW(arena, double, f->inputs.rows);
    guide->error_means = QM_NEW(arena, double, u->rows);
    guide->scratch = QM_NEW(arena, float, workers *QM_LANES * u->depth);
    guide->settled = QM_NEW(arena, bool, workers * u->depth);
    f->residual = qm_new_grid(arena, u->rows, f->inputs.columns - f->fitted);
    f->exact_bias = qm_arena_copy(arena, f->job->bias, u->rows, sizeof(double));
    bool fits = guide->refitted.data && guide->rounded.data && guide->input_means &&
                guide->error_means && guide->scratch && guide->settled && f->residual.data &&
                f->exact_bias;
    if (!fits || !fits_weights)
        return fits;
    f->moments = qm_new_grid(arena, f->inputs.rows + u->rows, u->depth);
    f->curvatures = QM_NEW(arena, qm_curvature, u->groups);
    fits = f->moments.data && f->curvatures;
    for (size_t g = 0; fits && g < u->groups; g++)
        fits = qm_curvature_init(&f->curvatures[g], u->depth, u->rows / u->groups, arena);
    return fits;
}

/* A way to round is a damping, or one of these. */
static const float plain_way = -1, bias_only_way = 0;

static qm_status round_by(fit *f, float way, qm_error *err)
{
    qm_guide *guide = &f->guide;
    qm_rounding_job job = *f->job;
    memcpy(job.bias, f->exact_bias, guide->unfolding.rows * sizeof *job.bias);
    job.guide = way == plain_way ? NULL : guide;
    guide->curvatures = way > 0 ? f->curvatures : NULL;
    for (size_t g = 0; way > 0 && g < guide->unfolding.groups; g++)
        qm_curvature_set(&f->curvatures[g], guide->algebra, group_of(f, f->moments, g), way);
    if (way > 0)
        qm_guide_refit(guide);
    return qm_round_weights(&job, err);
}

/* The squared error of the outputs for the patches that are held aside, after the last rounding. */
static double held_error(const fit *f)
{
    const qm_guide *guide = &f->guide;
    const size_t count = f->residual.columns, rows = guide->unfolding.rows,
                 depth = guide->unfolding.depth;
    const qm_grid lost = guide->rounded;
    qm_weights_to_rows(&guide->unfolding, f->job->rounded, lost);
    for (size_t n = 0; n < rows; n++) {
        const double *means = guide->input_means + n / (rows / guide->unfolding.groups) * depth;
        double shift = guide->error_means[n];
        for (size_t k = 0; k < depth; k++)
            shift +=
                (qm_row(lost, n)[k] = qm_row(guide->exact, n)[k] - qm_row(lost, n)[k]) * means[k];
        shift -= f->has_bias ? f->job->bias[n] - f->exact_bias[n] : 0;
        for (size_t i = 0; i < count; i++)
            qm_row(f->residual, n)[i] = qm_row(f->errors, n)[f->fitted + i] + (float)shift;
    }
    add_outputs(f, f->residual, lost, qm_columns(f->inputs, f->fitted, count));
    return qm_sum_squares(f->residual.data, rows * count, 0);
}

typedef struct {
    float way;
    double error;
} attempt;

/* A fit whose bias or sums overflow is merely no good. */
static qm_status try_way(fit *f, float way, attempt *best, qm_error *err)
{
    const qm_status status = round_by(f, way, err);
    if (status == QM_ERR_UNSUPPORTED && way != plain_way)
        return QM_OK;
    QM_TRY(status);
    const double error = held_error(f);
    if (error < best->error)
        *best = (attempt){way, error};
    return QM_OK;
}

/* Starts from a damping that grows as patches get scarce, and walks on while that pays. */
static qm_status search_damping(fit *f, bool walks, attempt *best, qm_error *err)
{
    const float scarcity = (float)f->guide.unfolding.depth / (float)f->fitted,
                start = fminf(0.001F + 0.1F * scarcity * scarcity, 1);
    *best = (attempt){start, INFINITY};
    QM_TRY(try_way(f, start, best, err));
    for (int up = 0; walks && up < 2 && best->way == start; up++) {
        for (float way = start; best->way == way;) {
            way = up ? way * damping_step : way / damping_step;
            if (way >= least_damping && way <= most_damping)
                QM_TRY(try_way(f, way, best, err));
        }
    }
    return QM_OK;
}

static qm_status choose_way(fit *f, bool walks, qm_error *err)
{
    attempt best = {plain_way, INFINITY};
    take_in(f, 0, f->fitted);
    if (f->curvatures)
        QM_TRY(search_damping(f, walks, &best, err));
    if (f->has_bias)
        QM_TRY(try_way(f, bias_only_way, &best, err));
    QM_TRY(try_way(f, plain_way, &best, err));
    if (best.way == plain_way || !isfinite(best.error))
        return QM_OK;
    take_in(f, f->fitted, f->inputs.columns);
    const qm_status status = round_by(f, best.way, err);
    return status == QM_ERR_UNSUPPORTED ? round_by(f, plain_way, err) : status;
}

/* Weights that two layers share would be stored twice if they were rounded apart. */
static bool has_own_weights(const qm_reconstruction *r, const qm_layer *layer)
{
    size_t layers = 0;
    QM_EACH_USE (use, qm_node_input(r->twin_nodes[layer->node->id], 1))
        layers += use->node->definition->weight_axis != NULL;
    return layers == 1;
}

static qm_status fit_layer(fit *f, qm_reconstruction *r, qm_error *err)
{
    const qm_layer *layer = f->guide.layer;
    const qm_unfolding *u = &f->guide.unfolding;
    const allowance *most = r->thorough ? &thorough : &usual;
    const size_t deepest = qm_format_bits(f->guide.format) < 8 ? thorough.deepest : most->deepest;
    const bool fits_weights = u->depth <= deepest && has_own_weights(r, layer);
    const size_t wanted = QM_MAX(fits_weights ? most->patches_per_weight * u->depth : 0,
                                 most->least_patches),
                 room = MOST_NUMBERS / QM_MAX(u->groups * u->depth, u->rows) + 1;
    if (!(f->guide.exact = qm_new_grid(&f->arena, u->rows, u->depth)).data)
        return QM_NOMEM(err);
    qm_weights_to_rows(u, layer->weight->tensor.data, f->guide.exact);
    qm_arena brief = {0};
    const qm_status status = gather(f, r, QM_MIN(wanted, room), &brief, err);
    qm_arena_free(&brief);
    QM_TRY(status);
    if (f->inputs.columns < FEWEST_PATCHES)
        return qm_round_weights(f->job, err);
    if (!allocate(f, fits_weights))
        return QM_NOMEM(err);
    return choose_way(f, u->depth <= most->searched, err);
}

qm_status qm_reconstruct(qm_reconstruction *reconstruction, const qm_rounding_job *job,
                         bool has_bias, qm_error *err)
{
    qm_reconstruction *r = reconstruction;
    const qm_layer *layer = &job->unit->layer;
    const qm_format *format = &job->unit->config.weight;
    qm_channels unused;
    QM_TRY(qm_progress_report(r->progress, "rounding", r->layers_done++, r->layers, err));
    if (!qm_means_for(layer, &unused) || qm_dtype_is_float(format->dtype) || r->exact.samples == 0)
        return qm_round_weights(job, err);
    fit f = {
        job, {&r->algebra, layer, format, .unfolding = qm_unfold(layer)}, .has_bias = has_bias};
    const qm_status status = fit_layer(&f, r, err);
    qm_arena_free(&f.arena);
    return status;
}
