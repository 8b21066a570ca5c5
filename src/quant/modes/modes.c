#include "quant/modes/modes.h"

#include "passes/passes.h"
#include "quant/modes/choose_storage.h"
#include "quant/modes/guided.h"
#include "quant/modes/input_sizes.h"

qm_status qm_check_mode(const qm_quantize_options *options, qm_error *err)
{
    const qm_mode mode = options->mode;
    const char *fault = NULL;
    if ((unsigned)mode > QM_MODE_WEIGHT_ONLY || (unsigned)options->weights > QM_WEIGHTS_FP16)
        fault = "the mode or the type of weights is not one that qmill " QM_VERSION " has";
    else if (mode != QM_MODE_WEIGHT_ONLY && options->weights == QM_WEIGHTS_FP16)
        fault = "fp16 weights are for the weight-only mode";
    else if (mode == QM_MODE_DYNAMIC && options->weights == QM_WEIGHTS_INT4)
        fault = "int4 weights are for the static and the weight-only mode";
    else if (mode != QM_MODE_DYNAMIC && options->per_token)
        fault = "scales per token are for the dynamic mode";
    else if (mode != QM_MODE_STATIC && (options->policy || options->patterns))
        fault = "policies and custom patterns are for the static mode";
    else if (options->group_size &&
             (mode != QM_MODE_WEIGHT_ONLY || options->weights == QM_WEIGHTS_FP16))
        fault = "a group size is for int8 and int4 weights in the weight-only mode";
    else if (options->group_size && !qm_is_block_size((int64_t)options->group_size))
        fault = "the group size must be 16, 32, 64, 128 or 256";
    return fault ? QM_FAIL(err, QM_ERR_ARGUMENT, "%s", fault) : QM_OK;
}

typedef struct {
    const qm_quantize_options *options;
    qm_dispatch *dispatch;
    qm_weighted *layers;      /* by node id */
    size_t weight_count;      /* of all their matrices */
    const qm_target *refuser; /* the last that had no config for a layer */
    qm_matrix_work work;
    qm_replay replay; /* with no samples unless they guide the rounding */
} job;

/* Or gives it an obstacle. */
static qm_status take_layer(job *j, const qm_node *node, qm_weighted *layer)
{
    const qm_setting *setting = &qm_decision_of(j->dispatch, node)->setting;
    const int usual = j->options->weights == QM_WEIGHTS_INT4 ? 4 : 8;
    const int bits = setting->weight_bits ? setting->weight_bits : usual;
    const bool in_blocks =
        j->options->mode == QM_MODE_WEIGHT_ONLY && j->options->weights != QM_WEIGHTS_FP16;
    if (setting->activation_bits || (bits != 8 && (bits != 4 || !in_blocks)))
        return QM_FAIL(j->work.err, QM_ERR_UNSUPPORTED,
                       "%s: outside the static mode, a recipe can only choose between int8 and "
                       "int4 weights, in the weight-only mode",
                       setting->tuned_at);
    const qm_storage_choice choice = qm_choose_storage(j->options, setting->target, node, bits);
    const qm_storage *earlier = layer->matrices[0]->storage;
    if (!choice.storage) {
        j->refuser = setting->target;
        layer->obstacle = "the target has no config for it in this mode, with these weights";
    } else if (earlier && earlier != choice.storage) {
        layer->obstacle = "it shares its weights with a layer that stores them otherwise";
    }
    for (size_t i = 0; !layer->obstacle && i < QM_COUNT(layer->matrices) && layer->matrices[i];
         i++) {
        qm_matrix *m = layer->matrices[i];
        j->weight_count += m->bits ? 0 : m->rows * m->depth;
        if (!m->storage || layer->kind != QM_TABLE) /* a table can take any product's format */
            m->format = choice.format;
        m->storage = choice.storage;
        m->bits = QM_MAX(m->bits, bits);
        m->is_table |= layer->kind == QM_TABLE;
        m->is_multiplied |= layer->kind == QM_PRODUCT;
        m->is_recurrent |= layer->kind == QM_RECURRENT;
    }
    return QM_OK;
}

static qm_status choose_layers(job *j, qm_quantize_report *report, qm_arena *arena)
{
    qm_dispatch *dispatch = j->dispatch;
    qm_graph *graph = dispatch->graph;
    qm_matrix *known = QM_NEW(&dispatch->arena, qm_matrix, 2 * graph->value_ids);
    const qm_node_report **left = QM_NEW(arena, const qm_node_report *, graph->node_ids);
    j->layers = QM_NEW(&dispatch->arena, qm_weighted, graph->node_ids);
    report->target = qm_arena_string(arena, dispatch->target->info.name);
    report->left_float = left;
    if (!known || !left || !j->layers || !report->target)
        return QM_NOMEM(j->work.err);
    QM_EACH_NODE (node, graph) {
        qm_weighted layer = qm_find_weights(node, known);
        if (layer.kind == QM_NO_LAYER)
            continue;
        report->layers++;
        if (qm_decision_of(dispatch, node)->setting.platform != QM_ON_TARGET)
            layer.obstacle = "the recipe keeps it off the target";
        if (!layer.obstacle)
            QM_TRY(take_layer(j, node, &layer));
        if (layer.obstacle) {
            qm_decide(dispatch, node, QM_FLOAT, layer.obstacle);
            if (!(left[report->left_float_count++] = qm_describe_node(dispatch, node, arena)))
                return QM_NOMEM(j->work.err);
            continue;
        }
        j->layers[node->id] = layer;
        report->layers_quantized++;
    }
    if (j->refuser && report->layers_quantized == 0)
        return QM_FAIL(
            j->work.err, QM_ERR_UNSUPPORTED,
            "the target %s takes none of the model's layers in the %s mode with these weights",
            j->refuser->info.name, qm_mode_names[j->options->mode]);
    return QM_OK;
}

/* Tables of positions, of token types and of rotary angles are small, and every token meets them.
 */
static bool is_minor_table(const job *j, const qm_matrix *m)
{
    enum { LEAST_SHARE = 50 };
    return m->is_table && !m->is_multiplied && m->rows * m->depth < j->weight_count / LEAST_SHARE;
}

static qm_status encode(job *j, const qm_node *node, const qm_weighted *layer, qm_matrix *m,
                        const qm_storage_settings *settings)
{
    qm_arena arena = {0};
    qm_status status = QM_OK;
    if (j->replay.samples > 0 && qm_can_be_guided(node, layer))
        status = qm_guide_matrix(m, node, &j->replay, settings, &j->work, &arena);
    if (status == QM_OK)
        status = m->storage->encode(m, settings, &j->work);
    m->curvature = NULL;
    m->maps = NULL;
    qm_arena_free(&arena);
    return status;
}

static qm_status quantize_layer(job *j, qm_node *node, const qm_weighted *layer)
{
    const qm_quantize_options *options = j->options;
    const qm_target *target = qm_decision_of(j->dispatch, node)->setting.target;
    const qm_storage *storage = layer->matrices[0]->storage;
    qm_module *module = node->graph->module;
    const qm_storage_settings settings = {qm_group_size_of(options), options->per_token,
                                          options->standard_ops,
                                          .refines = options->effort != QM_EFFORT_FAST};
    for (size_t i = 0; i < QM_COUNT(layer->matrices); i++) {
        qm_matrix *m = layer->matrices[i];
        if (!m || m->codes)
            continue;
        if (settings.refines && is_minor_table(j, m) &&
            qm_choose_storage(options, target, node, 8).storage == storage)
            m->bits = 8;
        if (settings.refines && storage != &qm_store_halves)
            QM_TRY(qm_matrix_standardize(
                m, storage == &qm_store_dynamic ? QM_SCALES_BY_TENSOR : QM_SCALES_BY_GROUP,
                &j->work));
        QM_TRY(encode(j, node, layer, m, &settings));
    }
    qm_writer writer = {node, target->placement};
    writer.placement.mode = options->mode;
    /* The model outlives the target. */
    writer.placement.platform = qm_arena_string(&module->arena, target->placement.platform);
    if (!writer.placement.platform)
        return QM_NOMEM(j->work.err);
    qm_rewrite_layer(&writer, layer, &settings);
    return qm_module_status(module, j->work.err);
}

static qm_status guess_input_sizes(job *j)
{
    if (j->options->weights == QM_WEIGHTS_FP16 || j->options->effort == QM_EFFORT_FAST)
        return QM_OK;
    QM_EACH_NODE (node, j->dispatch->graph)
        if (j->layers[node->id].kind == QM_PRODUCT)
            QM_TRY(qm_guess_input_sizes(node, j->layers, &j->work, &j->dispatch->arena));
    return QM_OK;
}

static qm_status take_samples(job *j, const qm_calibration *calibration)
{
    enum { USUAL_SAMPLES = 128, MOST_SAMPLES = 4096 };
    qm_graph *graph = j->dispatch->graph;
    bool of_use = false;
    QM_EACH_NODE (node, graph)
        of_use |= qm_can_be_guided(node, &j->layers[node->id]);
    if (!calibration->data || !of_use)
        return QM_OK;
    QM_TRY(qm_measure_input_sizes(j->dispatch, j->layers, calibration, j->work.err));
    return qm_replay_open(&j->replay, graph->module, calibration,
                          calibration->effort == QM_EFFORT_BEST ? MOST_SAMPLES : USUAL_SAMPLES,
                          j->work.err);
}

static qm_status quantize_layers(job *j, size_t total)
{
    qm_graph *graph = j->dispatch->graph;
    int64_t opset = 0;
    size_t done = 0;
    QM_EACH_NODE (node, graph) {
        const qm_weighted *layer = &j->layers[node->id];
        if (layer->kind == QM_NO_LAYER)
            continue;
        QM_TRY(qm_node_locate(node, quantize_layer(j, node, layer), j->work.err));
        QM_TRY(qm_progress_report(&j->options->progress, "rounding", ++done, total, j->work.err));
        opset = QM_MAX(opset, layer->matrices[0]->storage->least_opset);
    }
    qm_graph_sweep(graph);
    QM_TRY(qm_raise_opset(graph->module, opset, j->work.err));
    return qm_ops_bind(graph->module, j->work.err);
}

qm_status qm_quantize_weights(qm_module *source, const qm_quantize_options *options,
                              const qm_calibration *calibration, qm_dispatch *dispatch,
                              qm_quantize_report *report, qm_arena *arena, qm_error *err)
{
    qm_module *module;
    QM_TRY(qm_module_clone(source, &module, err));
    *dispatch = (qm_dispatch){module->graph, options->target, .recipe = options->recipe};
    /* Folding them would copy whole matrices, and would untie an embedding from its product. */
    module->keeps_transposed_weights = true;
    QM_TRY_AT(qm_simplify(module, err), err, "%s", source->path);
    QM_TRY(qm_dispatch_reserve(dispatch, err));
    QM_TRY(qm_apply_overrides(dispatch, err));
    job j = {options, dispatch, .work = {calibration->threads, .err = err}};
    QM_TRY(choose_layers(&j, report, arena));
    QM_TRY_AT(guess_input_sizes(&j), err, "%s", source->path);
    qm_status status = take_samples(&j, calibration);
    if (status == QM_OK && (status = quantize_layers(&j, report->layers_quantized)) != QM_OK)
        qm_error_locate(err, "%s", source->path);
    qm_replay_close(&j.replay);
    return status;
}
