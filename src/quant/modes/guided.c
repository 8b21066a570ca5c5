#include "quant/modes/guided.h"

#include <math.h>

#include "ops/rows.h"
#include "quant/fit/patches.h"

enum {
    SIZING_SAMPLES = 16,
    FEWEST_INPUTS = 16,
    INPUTS_PER_WEIGHT = 16,
    MOST_NUMBERS = 64 << 20, /* in a matrix of inputs */
    DEEPEST = 16384,
    CHECKED_ROWS = 2 * QM_LANES
};

static bool is_narrow_product(const qm_node *node, const qm_weighted *layer)
{
    const qm_value *input = qm_node_input(node, 0);
    return layer->kind == QM_PRODUCT && layer->matrices[0]->bits < 8 &&
           !qm_attr_int(node, "transA", 0) && input->tensor.dtype == QM_FLOAT32 &&
           !qm_value_constant(input);
}

/* A table is read entry by entry, and several products each have their own inputs. */
bool qm_can_be_guided(const qm_node *node, const qm_weighted *layer)
{
    return is_narrow_product(node, layer) && !layer->matrices[0]->is_table &&
           layer->matrices[0]->stored->use_count == 1 && layer->matrices[0]->depth <= DEEPEST;
}

static qm_status take_sizes(qm_matrix *m, const qm_channels *seen, qm_arena *arena, qm_error *err)
{
    float *sizes = QM_NEW(arena, float, 2 * m->depth);
    if (!sizes)
        return QM_NOMEM(err);
    for (size_t k = 0; k < m->depth; k++)
        sizes[k] = (float)sqrt(seen->squares[k] / (double)seen->count);
    qm_relate_to_median(sizes, m->depth, sizes + m->depth);
    m->input_sizes = sizes;
    return QM_OK;
}

qm_status qm_measure_input_sizes(qm_dispatch *dispatch, const qm_weighted *layers,
                                 const qm_calibration *calibration, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    qm_arena *arena = &dispatch->arena;
    qm_channels *seen = QM_NEW(arena, qm_channels, graph->value_ids);
    bool *watched = QM_NEW(arena, bool, graph->value_ids);
    if (!seen || !watched)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph) {
        if (!is_narrow_product(node, &layers[node->id]))
            continue;
        const size_t id = qm_node_input(node, 0)->id, depth = layers[node->id].matrices[0]->depth;
        seen[id] = (qm_channels){depth, true, .squares = QM_NEW(arena, double, depth)};
        if (!(watched[id] = seen[id].squares != NULL))
            return QM_NOMEM(err);
    }
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, qm_channels_see, seen},
                            calibration, "measuring", SIZING_SAMPLES, err));
    QM_EACH_NODE (node, graph)
        if (is_narrow_product(node, &layers[node->id]) &&
            seen[qm_node_input(node, 0)->id].count >= FEWEST_INPUTS)
            QM_TRY(take_sizes(layers[node->id].matrices[0], &seen[qm_node_input(node, 0)->id],
                              arena, err));
    return QM_OK;
}

typedef struct {
    const qm_storage_settings *settings;
    qm_grid lost; /* what the first rows lose to rounding */
} check;

static void note_losses(const qm_matrix *m, const void *user, size_t first, size_t count,
                        float *rows)
{
    const check *c = user;
    if (first >= c->lost.rows)
        return;
    memcpy(qm_row(c->lost, first), rows, count * m->depth * sizeof *rows);
    qm_settle_blocks(m, c->settings, first, count, rows);
    qm_add_scaled(qm_row(c->lost, first), rows, -1, count * m->depth);
}

static qm_status error_on(const qm_matrix *m, qm_grid inputs, const qm_storage_settings *settings,
                          const qm_matrix_work *work, qm_arena *arena, double *error)
{
    const qm_algebra algebra = {qm_kernels_for(qm_isa_best()), work->threads};
    const check c = {settings, qm_new_grid(arena, QM_MIN(m->rows, CHECKED_ROWS), m->depth)};
    const qm_grid errors = qm_new_grid(arena, c.lost.rows, inputs.columns);
    if (!c.lost.data || !errors.data)
        return QM_NOMEM(work->err);
    QM_TRY(qm_matrix_visit(m, work, note_losses, &c));
    qm_add_product(&algebra, errors, 1, c.lost, inputs, QM_TIMES_B);
    *error = qm_sum_squares(errors.data, errors.rows * errors.columns, 0);
    return QM_OK;
}

static void take_in(qm_curvature *curvature, const qm_algebra *algebra, qm_grid gram,
                    qm_grid inputs, size_t total)
{
    const float scarcity = (float)gram.rows / (float)total;
    qm_add_product(algebra, gram, 1, inputs, inputs, QM_LOWER_OF_B_TRANSPOSED);
    qm_curvature_set(curvature, algebra, gram, fminf(0.005F + 0.05F * scarcity * scarcity, 1));
}

static qm_status guide_by(qm_matrix *m, qm_grid inputs, const qm_storage_settings *settings,
                          const qm_matrix_work *work, qm_arena *arena)
{
    const qm_algebra algebra = {qm_kernels_for(qm_isa_best()), work->threads};
    const size_t fitted = inputs.columns - inputs.columns / 4;
    const qm_grid gram = qm_new_grid(arena, m->depth, m->depth),
                  held = qm_columns(inputs, fitted, inputs.columns - fitted);
    qm_curvature *curvature = QM_NEW(arena, qm_curvature, 1);
    m->maps =
        qm_arena_alloc(arena, m->rows, qm_divide_up(m->depth, settings->group) * sizeof *m->maps);
    if (!gram.data || !curvature || !m->maps || !qm_curvature_init(curvature, m->depth, 0, arena))
        return QM_NOMEM(work->err);
    double plain, compensated;
    QM_TRY(error_on(m, held, settings, work, arena, &plain));
    take_in(curvature, &algebra, gram, qm_columns(inputs, 0, fitted), fitted);
    m->curvature = curvature;
    QM_TRY(error_on(m, held, settings, work, arena, &compensated));
    if (compensated < plain)
        take_in(curvature, &algebra, gram, held, inputs.columns);
    else
        m->curvature = NULL;
    return QM_OK;
}

qm_status qm_guide_matrix(qm_matrix *matrix, const qm_node *product, qm_replay *replay,
                          const qm_storage_settings *settings, const qm_matrix_work *work,
                          qm_arena *arena)
{
    const size_t depth = matrix->depth;
    const qm_unfolding unfolding = {product, .groups = 1, .channels = depth, .taps = 1,
                                    .depth = depth};
    qm_patches patches;
    if (!qm_patches_init(&patches, &unfolding,
                         QM_MIN(INPUTS_PER_WEIGHT * depth, MOST_NUMBERS / depth), replay->samples,
                         arena))
        return QM_NOMEM(work->err);
    QM_TRY(qm_replay_to(replay, product, qm_patches_add, &patches, work->err));
    for (size_t k = 0; matrix->spread && k < depth; k++)
        for (size_t i = 0; i < patches.block.columns; i++)
            qm_row(patches.block, k)[i] *= ((const float *)matrix->spread->tensor.data)[k];
    return patches.block.columns < FEWEST_INPUTS
               ? QM_OK
               : guide_by(matrix, patches.block, settings, work, arena);
}
