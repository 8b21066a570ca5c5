/* Integer 3x3 convolutions by tiles of 2x2 output pixels; see kernels/winograd.h. The patch of a
 * tile is that of a 4x4 kernel with a stride of 2. */
#include "kernels/winograd.h"
#include "engine/steps/patches.h"
#include "engine/steps/weights.h"

enum {
    /* With fewer, the transforms cost more than they save. */
    LEAST_CHANNELS = 32,
    /* With fewer, the time goes to reading the weights, which take 3.6 times the room. */
    LEAST_TILES = 24,
    BLOCK_BYTES = 200 * 1024, /* of a block's transformed tiles, which every panel reads */
    BLOCK_STEP = 6,
    LEAST_BLOCK = 3 * BLOCK_STEP,
    MOST_BLOCK = 8 * BLOCK_STEP
};

typedef struct {
    const qm_winograd *kernel;
    qm_weights weights;
    qm_patches patches;
    uint8_t *packed;
    size_t height, width; /* of the output */
    size_t tiles, block_tiles, panels, parts;
} state;

typedef struct {
    const state *s;
    const qm_step *step;
    const qm_runtime *runtime;
} job;

static void locate_pixels(const state *s, uint8_t *y, size_t tile, void **pixels)
{
    const size_t across = (size_t)s->patches.columns.out, down = (size_t)s->patches.rows.out;
    const size_t left = tile % across * 2, top = tile / across % down * 2,
                 image = tile / across / down;
    const size_t pixel_bytes = s->weights.filters.count * s->weights.out_size;
    for (size_t p = 0; p < QM_TILE_PIXELS; p++) {
        const size_t row = top + p / 2, column = left + p % 2;
        pixels[p] = row < s->height && column < s->width
                        ? y + ((image * s->height + row) * s->width + column) * pixel_bytes
                        : NULL;
    }
}

/* For each point of each tile: the sums, the transformed patch, and the patch. */
static size_t scratch_bytes(const state *s)
{
    return s->block_tiles * QM_TILE_POINTS *
               (QM_TILE_COLUMNS * sizeof(int32_t) +
                s->weights.filters.channels * (sizeof(int16_t) + 1)) +
           QM_CACHE_LINE;
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const qm_filters *filters = &s->weights.filters;
    const size_t first = item / s->parts * s->block_tiles, part = item % s->parts;
    const size_t count = QM_MIN(s->block_tiles, s->tiles - first), points = count * QM_TILE_POINTS;
    int32_t *sums = qm_worker_scratch(j->runtime, worker);
    int16_t *transformed = (int16_t *)(sums + points * QM_TILE_COLUMNS);
    uint8_t *patches = (uint8_t *)(transformed + points * filters->channels);
    void *outputs[MOST_BLOCK * QM_TILE_PIXELS];
    for (size_t tile = 0; tile < count; tile++)
        locate_pixels(s, qm_slot_data(j->step->out[0]), first + tile,
                      outputs + tile * QM_TILE_PIXELS);
    qm_gather_patches(&s->patches, qm_slot_data(j->step->in[0]), 0, first, count, patches,
                      QM_TILE_POINTS * filters->channels);

    const qm_tiles tiles = {count, filters->channels, patches, outputs, transformed, sums};
    s->kernel->transform(&tiles);
    for (size_t panel = part * s->panels / s->parts; panel < (part + 1) * s->panels / s->parts;
         panel++) {
        const size_t channel = panel * QM_TILE_COLUMNS;
        s->kernel->multiply(&tiles, s->packed + panel * qm_winograd_panel_bytes(filters->channels),
                            QM_MIN(filters->count - channel, QM_TILE_COLUMNS), &s->weights.requant,
                            channel);
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    const state *s = step->state;
    qm_threads_run(runtime->threads, qm_divide_up(s->tiles, s->block_tiles) * s->parts, run_task,
                   &(job){s, step, runtime});
    return QM_OK;
}

static void pack_panel(void *context, size_t panel, size_t worker)
{
    (void)worker;
    const state *s = context;
    const qm_filters *filters = &s->weights.filters;
    qm_pack_winograd_panel(filters, panel * QM_TILE_COLUMNS,
                           s->packed + panel * qm_winograd_panel_bytes(filters->channels));
}

/* False unless the window is 3x3 and dense. */
static bool make_tiled(qm_window *window)
{
    for (int i = QM_HEIGHT; i <= QM_WIDTH; i++) {
        qm_window_axis *axis = &window->axes[i];
        if (axis->kernel != 3 || axis->stride != 1 || axis->dilation != 1)
            return false;
        axis->kernel = 4;
        axis->stride = 2;
        axis->out = (axis->out + 1) / 2;
    }
    return true;
}

static size_t count_tiles(const qm_window *tiled)
{
    return tiled->batch * (size_t)(tiled->axes[QM_HEIGHT].out * tiled->axes[QM_WIDTH].out);
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const size_t filters = (size_t)call->out[0].shape.dims[1];
    qm_window window;
    return qm_winograd_for(plan->runtime.kernels.isa) && call->in[0]->shape.rank == 4 &&
           qm_attr_int(call->node, "group", 1) == 1 && qm_weights_are_constant(call) &&
           qm_weights_fit(call, filters) && !qm_weights_have_zero_points(call) &&
           qm_window_of(call, qm_product_of(call).weight, &window) == QM_OK &&
           make_tiled(&window) && count_tiles(&window) >= LEAST_TILES &&
           QM_MIN(filters, window.channels) >= LEAST_CHANNELS &&
           window.channels % QM_TILE_COLUMNS == 0 && window.channels <= QM_TILE_MOST_CHANNELS;
}

static void cut(state *s, size_t threads)
{
    const size_t fitting =
        BLOCK_BYTES / (QM_TILE_POINTS * s->weights.filters.channels * sizeof(int16_t));
    const size_t blocks = qm_divide_up(s->tiles, QM_MIN(QM_MAX(fitting, LEAST_BLOCK), MOST_BLOCK));
    s->block_tiles = qm_round_up(qm_divide_up(s->tiles, blocks), BLOCK_STEP);
    /* Parts of the panels each transform the block again, so they serve only where blocks are few.
     */
    s->parts = blocks >= 4 * threads ? 1 : QM_MIN(threads, s->panels);
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const int64_t *dims = call->out[0].shape.dims;
    state s = {qm_winograd_for(plan->runtime.kernels.isa), .height = (size_t)dims[2],
               .width = (size_t)dims[3], .panels = qm_divide_up((size_t)dims[1], QM_TILE_COLUMNS)};
    qm_window window;
    QM_TRY(qm_window_of(call, qm_product_of(call).weight, &window));
    QM_TRY(qm_weights_read(plan, group, (size_t)dims[1], &s.weights));
    qm_filters *filters = &s.weights.filters;
    filters->count = (size_t)dims[1];
    filters->channels = window.channels;
    filters->channel_stride = filters->taps = window.taps;
    filters->filter_stride = window.channels * window.taps;
    make_tiled(&window);
    s.patches = qm_patches_of(call->in[0], &window, 1, false, filters->input_zero_point);
    s.tiles = count_tiles(&window);
    cut(&s, qm_threads_count(plan->runtime.threads));

    void *packed;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, &plan->packed[call->node->id].tiled,
                            s.panels * qm_winograd_panel_bytes(filters->channels), &packed,
                            &fresh));
    s.packed = packed;
    if (fresh)
        qm_threads_run(plan->runtime.threads, s.panels, pack_panel, &s);
    return qm_add_step(
        plan, group,
        &(qm_step_spec){"winograd_u8", run, &s, sizeof s, QM_INPUT(0), true, scratch_bytes(&s),
                        (uint64_t)qm_tensor_count(call->out) * filters->filter_stride});
}

const qm_lowering qm_lower_winograd = {accepts, build};
