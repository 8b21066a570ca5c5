/* Maximum and average pooling. */
#include <math.h>

#include "engine/steps/window.h"
#include "ops/codes.h"

/* Near an edge, fewer taps may count toward an average. The kernels add them all, since padding
 * adds nothing, and only the divisor changes: it is row_taps[y] * column_taps[x]. */
typedef struct {
    bool integer;
    const size_t *row_taps, *column_taps;
    qm_requant **requants; /* by divisor */
    int32_t bias;
} state;

static void take_maximum(const void *context, const qm_kernels *kernels, const qm_sweep *sweep,
                         size_t row)
{
    (void)row;
    const state *s = context;
    (s->integer ? kernels->max_pool_u8 : kernels->max_pool_f32)(sweep);
}

static size_t divisor_at(const state *s, size_t row, size_t column)
{
    return QM_MAX(s->row_taps[row] * s->column_taps[column], 1);
}

static void average_by(const state *s, const qm_kernels *kernels, const qm_sweep *sweep,
                       size_t divisor)
{
    if (s->integer) {
        kernels->average_u8(sweep, s->bias, s->requants[divisor]);
        return;
    }
    kernels->average_f32(sweep);
    const float correction = (float)sweep->taps / (float)divisor;
    for (size_t i = 0; divisor != sweep->taps && i < sweep->pixels * sweep->channels; i++)
        ((float *)sweep->out)[i] *= correction;
}

static void take_average(const void *context, const qm_kernels *kernels, const qm_sweep *sweep,
                         size_t row)
{
    const state *s = context;
    const size_t size = s->integer ? 1 : sizeof(float);
    for (size_t first = 0, end = 0; first < sweep->pixels; first = end) {
        while (end < sweep->pixels && s->column_taps[end] == s->column_taps[first])
            end++;
        qm_sweep part = *sweep;
        part.pixels = end - first;
        part.in = (const uint8_t *)sweep->in + first * sweep->step * size;
        part.out = (uint8_t *)sweep->out + first * sweep->channels * size;
        average_by(s, kernels, &part, divisor_at(s, row, first));
    }
}

/* For each output position along the axis, how many taps count. NULL if there is no memory. */
static const size_t *count_taps(const qm_window_axis *axis, bool with_padding, qm_arena *arena)
{
    size_t *counts = QM_NEW(arena, size_t, (size_t)axis->out);
    for (int64_t at = 0; counts && at < axis->out; at++)
        counts[at] = qm_count_taps(axis, with_padding, at);
    return counts;
}

static qm_status prepare_requants(const qm_call *call, const qm_window *window, qm_arena *arena,
                                  state *s)
{
    const size_t columns = (size_t)window->axes[QM_WIDTH].out;
    s->requants = QM_NEW(arena, qm_requant *, window->taps + 1);
    if (!s->requants)
        return QM_NOMEM(call->err);
    for (size_t at = 0; at < window->out_size; at++) {
        const size_t row = at / columns, divisor = divisor_at(s, row, at % columns);
        if (row > 0 && s->row_taps[row] == s->row_taps[row - 1])
            at += columns - 1; /* the row has no new divisor */
        if (s->requants[divisor])
            continue;
        s->requants[divisor] = QM_NEW(arena, qm_requant, 1);
        if (!s->requants[divisor])
            return QM_NOMEM(call->err);
        QM_TRY(qm_average_requant(call, divisor, arena, s->requants[divisor]));
    }
    return QM_OK;
}

static qm_status build_average(qm_plan *plan, const qm_group *group, const qm_window *window,
                               bool integer)
{
    const qm_call *call = group->call;
    const bool with_padding = qm_attr_int(call->node, "count_include_pad", 0) != 0;
    const int32_t zero_point = integer ? qm_call_affine(call, 1, 0).zero_point : 0;
    state s = {integer, count_taps(&window->axes[QM_HEIGHT], with_padding, &plan->arena),
               count_taps(&window->axes[QM_WIDTH], with_padding, &plan->arena),
               .bias = (int32_t)(0U - (uint32_t)zero_point * (uint32_t)window->taps)};
    if (!s.row_taps || !s.column_taps)
        return QM_NOMEM(call->err);
    if (integer)
        QM_TRY(prepare_requants(call, window, &plan->arena, &s));
    return qm_add_window_step(plan, group, window,
                              &(qm_window_spec){integer ? "average_u8" : "average_f32",
                                                take_average, &s, sizeof s,
                                                .padding = (float)zero_point});
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    (void)plan;
    const qm_call *call = group->call;
    const bool wants_indices = call->node->output_count > 1 && call->node->outputs[1];
    return call->in[0]->shape.rank <= 4 && qm_is_fast_type(call->in[0]->dtype) &&
           qm_settings_are_constant(call->node, 0) && !wants_indices;
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    const state s = {.integer = call->in[0]->dtype == QM_UINT8};
    qm_window window;
    QM_TRY(qm_window_of(call, NULL, &window));
    if (call->node->definition->flow != QM_FLOW_SELECTS)
        return build_average(plan, group, &window, s.integer);
    return qm_add_window_step(plan, group, &window,
                              &(qm_window_spec){s.integer ? "max_pool_u8" : "max_pool_f32",
                                                take_maximum, &s, sizeof s,
                                                .padding = s.integer ? 0 : -INFINITY});
}

const qm_lowering qm_lower_pool = {accepts, build};
