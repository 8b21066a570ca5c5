/* 3x3 convolutions by tiles of output pixels; see kernels/winograd.h. */
#include "kernels/winograd.h"
#include "engine/steps/weights.h"
#include "ops/window.h"

enum {
    /* With fewer, the transforms cost more than they save. */
    LEAST_CHANNELS = 32,
    /* With fewer, the time goes to reading the weights, which take 3.6 or 8 times the room. */
    LEAST_TILES = 24,
    MOST_BLOCK = 60
};

typedef struct {
    const qm_winograd *kernel;
    qm_weights weights;
    qm_window_axis rows, columns;
    const uint8_t *padding; /* one pixel of it */
    uint8_t *packed;
    size_t side, down, across; /* a tile's pixels each way, and an image's tiles */
    size_t tiles, block_tiles, width, panels, panel_bytes, parts;
} state;

typedef struct {
    const state *s;
    const qm_step *step;
    const qm_runtime *runtime;
} job;

/* Points at the pixels of a square in an image of the given size, and at `outside` past its edges.
 */
static void locate_square(const uint8_t *image, int64_t height, int64_t width, size_t pixel_bytes,
                          int64_t top, int64_t left, size_t side, const void *outside,
                          const void **pixels)
{
    for (int64_t y = top; y < top + (int64_t)side; y++)
        for (int64_t x = left; x < left + (int64_t)side; x++)
            *pixels++ = y >= 0 && y < height && x >= 0 && x < width
                            ? image + (size_t)(y * width + x) * pixel_bytes
                            : outside;
}

static void locate_tile(const job *j, size_t tile, const void **inputs, const void **outputs)
{
    const state *s = j->s;
    const qm_window_axis *rows = &s->rows, *columns = &s->columns;
    const int64_t left = (int64_t)(tile % s->across * s->side),
                  top = (int64_t)(tile / s->across % s->down * s->side);
    const size_t image = tile / s->across / s->down;
    const size_t in_bytes = s->weights.filters.channels * s->weights.in_size,
                 out_bytes = s->weights.filters.count * s->weights.out_size;
    const uint8_t *x = qm_slot_data(j->step->in[0]), *y = qm_slot_data(j->step->out[0]);
    locate_square(x + image * (size_t)(rows->in * columns->in) * in_bytes, rows->in, columns->in,
                  in_bytes, top - rows->pad_before, left - columns->pad_before, s->side + 2,
                  s->padding, inputs);
    locate_square(y + image * (size_t)(rows->out * columns->out) * out_bytes, rows->out,
                  columns->out, out_bytes, top, left, s->side, NULL, outputs);
}

static size_t transformed_size(const state *s)
{
    return s->weights.filters.integer ? sizeof(int16_t) : sizeof(float);
}

/* For each point: the sums, the transformed channels, and two pointers for each tile. */
static size_t scratch_bytes(const state *s)
{
    const qm_tiles tiles = {.count = s->block_tiles, .channels = s->weights.filters.channels};
    return qm_tile_points(s->side) *
           (qm_point_stride(&tiles) * transformed_size(s) +
            tiles.count * (s->width * sizeof(int32_t) + 2 * sizeof(void *)));
}

static void run_task(void *context, size_t item, size_t worker)
{
    const job *j = context;
    const state *s = j->s;
    const qm_filters *filters = &s->weights.filters;
    const size_t first = item / s->parts * s->block_tiles, part = item % s->parts;
    const size_t count = QM_MIN(s->block_tiles, s->tiles - first), points = qm_tile_points(s->side);
    qm_tiles tiles = {s->side, count, filters->channels,
                      .sums = qm_worker_scratch(j->runtime, worker)};
    tiles.transformed = (int32_t *)tiles.sums + count * points * s->width;
    const void **inputs = (const void **)((uint8_t *)tiles.transformed +
                                          points * qm_point_stride(&tiles) * transformed_size(s)),
               **outputs = inputs + count * points;
    for (size_t tile = 0; tile < count; tile++)
        locate_tile(j, first + tile, inputs + tile * points, outputs + tile * s->side * s->side);
    tiles.inputs = inputs;
    tiles.outputs = (void *const *)outputs;

    s->kernel->transform(&tiles);
    for (size_t i = part * s->panels / s->parts; i < (part + 1) * s->panels / s->parts; i++) {
        const qm_tile_panel panel = {s->packed + i * s->panel_bytes,
                                     QM_MIN(filters->count - i * s->width, s->width), i * s->width,
                                     &s->weights.requant, s->weights.bounds};
        s->kernel->multiply(&j->runtime->kernels, &tiles, &panel);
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
    qm_pack_winograd_panel(&s->weights.filters, s->side, s->width, panel * s->width,
                           s->packed + panel * s->panel_bytes);
}

static size_t tiles_along(const qm_window_axis *axis, size_t side)
{
    const bool dense = axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
    return dense ? qm_divide_up((size_t)axis->out, side) : 0;
}

static size_t count_tiles(const qm_window *window, size_t side)
{
    return window->batch * tiles_along(&window->axes[QM_HEIGHT], side) *
           tiles_along(&window->axes[QM_WIDTH], side);
}

static bool suits(const qm_window *window, size_t side)
{
    return count_tiles(window, side) >= LEAST_TILES &&
           window->channels <= qm_tile_most_channels(side);
}

/* Where only large tiles pay, they do so unless a third of their pixels lie outside the image. */
static bool pays(const qm_winograd *kernel, const qm_window *window)
{
    if (kernel->has_small_tiles)
        return suits(window, QM_SMALL_TILE);
    const uint64_t covered =
        (uint64_t)count_tiles(window, QM_LARGE_TILE) * QM_LARGE_TILE * QM_LARGE_TILE;
    return suits(window, QM_LARGE_TILE) &&
           3 * (uint64_t)window->batch * window->out_size > 2 * covered;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const size_t filters = (size_t)call->out[0].shape.dims[1];
    qm_window window;
    const qm_winograd *kernel =
        qm_winograd_for(&plan->runtime.kernels, qm_product_of(call).integer);
    return kernel && call->in[0]->shape.rank == 4 && qm_attr_int(call->node, "group", 1) == 1 &&
           qm_weights_are_constant(call) && qm_weights_fit(call, filters) &&
           !qm_weights_have_zero_points(call) &&
           qm_window_of(call, qm_product_of(call).weight, &window) == QM_OK &&
           pays(kernel, &window) && QM_MIN(filters, window.channels) >= LEAST_CHANNELS &&
           window.channels % kernel->channel_step == 0;
}

/* Every panel reads a block's transformed tiles, which should stay in the cache. */
static void cut(state *s, const qm_runtime *runtime)
{
    const size_t threads = qm_threads_count(runtime->threads);
    const size_t fitting =
        runtime->block_bytes /
        (qm_tile_points(s->side) * s->weights.filters.channels * transformed_size(s));
    const size_t blocks = qm_divide_up(s->tiles, QM_MIN(QM_MAX(fitting, LEAST_TILES), MOST_BLOCK));
    /* Parts of the panels each transform the block again, so they serve only where blocks are few.
     */
    s->parts = blocks >= threads ? 1 : QM_MIN(threads, s->panels);
    s->block_tiles = qm_divide_up(s->tiles, s->parts > 1 ? blocks : qm_round_up(blocks, threads));
}

static qm_status pack(qm_plan *plan, const qm_node *node, state *s)
{
    const qm_filters *filters = &s->weights.filters;
    float *padding = QM_NEW(&plan->arena, float, filters->channels);
    if (!padding)
        return QM_NOMEM(plan->runtime.err);
    s->padding = memset(padding, filters->input_zero_point, filters->channels);
    s->width = s->kernel->width;
    s->panels = qm_divide_up(filters->count, s->width);
    s->panel_bytes = qm_winograd_panel_bytes(filters, s->side, s->width);
    void *packed;
    bool fresh;
    QM_TRY(qm_weights_cache(plan, &plan->packed[node->id].tiled[s->side == QM_LARGE_TILE],
                            s->panels * s->panel_bytes, &packed, &fresh));
    s->packed = packed;
    if (fresh)
        qm_threads_run(plan->runtime.threads, s->panels, pack_panel, s);
    return QM_OK;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    qm_window window;
    QM_TRY(qm_window_of(call, qm_product_of(call).weight, &window));
    state s = {qm_winograd_for(&plan->runtime.kernels, qm_product_of(call).integer),
               .rows = window.axes[QM_HEIGHT], .columns = window.axes[QM_WIDTH],
               .side = suits(&window, QM_LARGE_TILE) ? QM_LARGE_TILE : QM_SMALL_TILE};
    s.down = tiles_along(&s.rows, s.side);
    s.across = tiles_along(&s.columns, s.side);
    s.tiles = count_tiles(&window, s.side);
    const size_t count = (size_t)call->out[0].shape.dims[1];
    QM_TRY(qm_weights_read(plan, group, count, &s.weights));
    qm_filters *filters = &s.weights.filters;
    filters->count = count;
    filters->channels = window.channels;
    filters->channel_stride = filters->taps = window.taps;
    filters->filter_stride = window.channels * window.taps;
    QM_TRY(pack(plan, call->node, &s));
    cut(&s, &plan->runtime);
    return qm_add_step(
        plan, group,
        &(qm_step_spec){filters->integer ? "winograd_u8" : "winograd_f32", run, &s, sizeof s,
                        QM_INPUT(0), true, scratch_bytes(&s),
                        (uint64_t)qm_tensor_count(call->out) * filters->filter_stride});
}

const qm_lowering qm_lower_winograd = {accepts, build};
