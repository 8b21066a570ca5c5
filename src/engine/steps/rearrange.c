/* Steps that only move elements: Transpose, Slice, Split, Pad, nearest Resize, channel shuffle.
 *
 * The planner runs their reference implementations once, on a tensor whose elements are their own
 * addresses. That shows where every output element comes from, in any layout and with any
 * attributes. If the answer has the form row_start[r] + column[c], it is kept as those two tables.
 */

#include "engine/steps/steps.h"
#include "ops/layer.h"

enum { PADDING = -1, LARGEST_TRACE = 1 << 24 };

typedef struct {
    size_t rows, columns;
    int32_t *row_start; /* PADDING for a row of nothing else */
    int32_t *column;    /* NULL if the columns adjoin */
    size_t stride;      /* between row starts, if that is even and the columns adjoin; else 0 */
    qm_shuffle shuffle; /* the same for the kernel, if it has pieces */
} route;

typedef struct {
    route *routes; /* one for each output */
    _Alignas(float) uint8_t fill[sizeof(float)];
} state;

/* Inlined for each element size. */
static inline void move_row(const route *r, size_t row, size_t size, const uint8_t *x,
                            const uint8_t *fill, uint8_t *y)
{
    const size_t columns = r->columns;
    const int32_t *column = r->column;
    if (r->row_start[row] == PADDING) {
        for (size_t c = 0; c < columns; c++)
            memcpy(y + c * size, fill, size);
        return;
    }
    x += (size_t)r->row_start[row] * size;
    if (!column)
        memcpy(y, x, columns * size);
    for (size_t c = 0; column && c < columns; c++)
        memcpy(y + c * size, column[c] == PADDING ? fill : x + (size_t)column[c] * size, size);
}

/* A span is a share of every output's rows, measured in those of the first. */
static void move_rows(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end)
{
    const state *s = step->state;
    const uint8_t *x = qm_slot_data(step->in[0]);
    const size_t size = qm_dtype_size(step->in[0]->tensor.dtype);
    for (size_t i = 0; i < step->out_count; i++) {
        const route *r = &s->routes[i];
        uint8_t *y = qm_slot_data(step->out[i]);
        const size_t start = first * r->rows / s->routes[0].rows,
                     stop = end * r->rows / s->routes[0].rows;
        if (r->shuffle.pieces) {
            qm_shuffle part = r->shuffle;
            part.rows = stop - start;
            part.starts += start;
            runtime->kernels.shuffle(&part, x, y + start * part.length);
            continue;
        }
        if (r->stride) {
            qm_copy_strided(stop - start, r->columns * size,
                            x + ((size_t)*r->row_start + start * r->stride) * size,
                            r->stride * size, y + start * r->columns * size, r->columns * size);
            continue;
        }
        for (size_t row = start; row < stop; row++) {
            if (size == 1)
                move_row(r, row, 1, x, s->fill, y + row * r->columns);
            else
                move_row(r, row, sizeof(float), x, s->fill, y + row * r->columns * sizeof(float));
        }
    }
}

static qm_status run(const qm_step *step, const qm_runtime *runtime)
{
    qm_run_spans(step, runtime, ((const state *)step->state)->routes[0].rows, step->facts.bytes,
                 move_rows);
    return QM_OK;
}

static bool accepts(const qm_plan *plan, const qm_group *group)
{
    const qm_call *call = group->call;
    if (!qm_is_fast_type(call->in[0]->dtype) || qm_tensor_count(call->in[0]) > LARGEST_TRACE ||
        !qm_moves_elements(call->node))
        return false;
    for (const qm_node *node = group->last;; node = qm_node_input(node, 0)->producer) {
        for (size_t i = 1; i < node->input_count; i++)
            if (qm_node_input(node, i) && qm_input_slot(plan, node, i)->kind != QM_SLOT_KNOWN)
                return false;
        for (size_t i = 0; i < node->output_count; i++)
            if (!node->outputs[i] || qm_tensor_count(&plan->calls[node->id].out[i]) > LARGEST_TRACE)
                return false;
        if (node == call->node)
            return true;
    }
}

/* Changes the layout of a tensor of addresses. */
static int32_t *transposed(const qm_tensor *addresses, bool to_channels_last, qm_arena *arena)
{
    const size_t count = qm_tensor_count(addresses), channels = (size_t)addresses->shape.dims[1];
    const size_t pixels = qm_shape_span(&addresses->shape, 2, addresses->shape.rank);
    const size_t rows = to_channels_last ? channels : pixels,
                 columns = to_channels_last ? pixels : channels;
    int32_t *result = QM_NEW(arena, int32_t, count);
    for (size_t at = 0; result && at < count; at += rows * columns)
        qm_transpose(rows, columns, sizeof *result, (const int32_t *)addresses->data + at, columns,
                     result + at, rows);
    return result;
}

/* The outputs of `node`, holding 1 + the address in the group's input of each element; 0 is
 * padding. */
static qm_status trace(const qm_plan *plan, const qm_group *group, const qm_node *node,
                       qm_arena *arena, const qm_tensor **outputs)
{
    qm_error *err = plan->runtime.err;
    const qm_call *planned = &plan->calls[node->id];
    qm_tensor start = {QM_INT32, planned->in[0]->shape, NULL};
    qm_call call;
    QM_TRY(qm_call_init(&call, node, arena, err));
    for (size_t i = 1; i < node->input_count; i++)
        call.in[i] = qm_node_is(node, "Pad") && i == 2 ? NULL : planned->in[i];
    if (node != group->call->node) {
        QM_TRY(trace(plan, group, qm_node_input(node, 0)->producer, arena, &call.in[0]));
    } else {
        const size_t count = qm_tensor_count(&start);
        int32_t *addresses = start.data = QM_NEW(arena, int32_t, count);
        for (size_t i = 0; addresses && i < count; i++)
            addresses[i] = (int32_t)i + 1;
        if (addresses && qm_input_slot(plan, node, 0)->channels_last)
            start.data = transposed(&start, false, arena);
        call.in[0] = &start;
    }
    bool allocated = call.in[0]->data != NULL;
    for (size_t i = 0; i < node->output_count; i++) {
        call.out[i] = (qm_tensor){QM_INT32, planned->out[i].shape,
                                  QM_NEW(arena, int32_t, qm_tensor_count(&planned->out[i]))};
        allocated &= call.out[i].data != NULL;
    }
    *outputs = call.out;
    return allocated ? qm_call_run(&call) : QM_NOMEM(err);
}

/* Fills the route's tables, and says whether they reproduce `sources`. */
static bool factor(const int32_t *sources, route *r)
{
    const size_t count = r->rows * r->columns;
    size_t anchor = 0; /* the element with the lowest address, so that no offset is negative */
    for (size_t i = 0; i < count; i++)
        if (sources[i] && (!sources[anchor] || sources[i] < sources[anchor]))
            anchor = i;
    const int32_t *model = sources + anchor / r->columns * r->columns;
    bool adjoin = true;
    for (size_t c = 0; c < r->columns; c++) {
        r->column[c] = model[c] ? model[c] - sources[anchor] : PADDING;
        adjoin &= r->column[c] == (int32_t)c;
    }
    for (size_t row = 0; row < r->rows; row++, sources += r->columns) {
        const int32_t start = r->row_start[row] = sources[anchor % r->columns] - 1;
        for (size_t c = 0; c < r->columns; c++)
            if (sources[c] !=
                (start == PADDING || r->column[c] == PADDING ? 0 : start + r->column[c] + 1))
                return false;
    }
    if (adjoin)
        r->column = NULL;
    return true;
}

static qm_status find_route(qm_plan *plan, const qm_tensor *traced, bool channels_last,
                            qm_arena *arena, route *r)
{
    const qm_shape stored = qm_stored_shape(&traced->shape, channels_last);
    const size_t count = qm_shape_count(&stored);
    const int32_t *sources = channels_last ? transposed(traced, true, arena) : traced->data;
    /* Rows of one element always factor. */
    for (size_t columns = stored.rank ? (size_t)stored.dims[stored.rank - 1] : 1;; columns = 1) {
        *r = (route){count / columns, columns, QM_NEW(&plan->arena, int32_t, count / columns),
                     .column = QM_NEW(&plan->arena, int32_t, columns)};
        if (!sources || !r->row_start || !r->column)
            return QM_NOMEM(plan->runtime.err);
        if (factor(sources, r))
            return QM_OK;
    }
}

/* The kernel pays where a piece moves a few elements, and knows no padding. */
static qm_status find_pieces(qm_plan *plan, const qm_slot *input, route *r)
{
    bool padded = false;
    for (size_t row = 0; row < r->rows; row++)
        padded |= r->row_start[row] == PADDING;
    for (size_t c = 0; r->column && c < r->columns; c++)
        padded |= r->column[c] == PADDING;
    if (padded || !r->column || !qm_slot_has_slack(input) ||
        plan->runtime.kernels.isa == QM_ISA_SCALAR)
        return QM_OK;
    const size_t size = qm_dtype_size(input->tensor.dtype), most = r->columns / 2;
    qm_piece *pieces = QM_NEW(&plan->arena, qm_piece, most + 1);
    if (!pieces)
        return QM_NOMEM(plan->runtime.err);
    const size_t count = qm_cut_pieces(r->column, r->columns, size, pieces, most);
    r->shuffle =
        (qm_shuffle){r->rows, r->columns * size, count, size, count ? pieces : NULL, r->row_start};
    return QM_OK;
}

static size_t even_stride(const route *r)
{
    if (r->column || r->rows < 2 || r->row_start[0] == PADDING)
        return 0;
    const int32_t stride = r->row_start[1] - r->row_start[0];
    for (size_t row = 2; row < r->rows; row++)
        if (r->row_start[row] - r->row_start[row - 1] != stride)
            return 0;
    return (size_t)QM_MAX(stride, 0);
}

static bool is_identity(const route *r, const qm_tensor *input)
{
    for (size_t row = 0; row < r->rows; row++)
        if (r->row_start[row] != (int32_t)(row * r->columns))
            return false;
    return !r->column && r->rows * r->columns == qm_tensor_count(input);
}

/* Channels-last is kept where it is still an image with rows worth copying, and taken up where that
 * is free, as after the Transpose at the head of a TensorFlow model. */
static bool writes_channels_last(const qm_plan *plan, const qm_group *group, const qm_shape *shape)
{
    const qm_node *node = group->call->node;
    const qm_slot *input = qm_input_slot(plan, node, 0);
    if (shape->rank < 3 || shape->rank > 4 || shape->rank != input->tensor.shape.rank)
        return false;
    if (!qm_node_is(node, "Transpose"))
        return input->channels_last;
    const qm_ints perm = qm_attr_ints(node, "perm");
    const int64_t innermost = input->channels_last ? 1 : shape->rank - 1;
    return perm.count > 1 && perm.items[1] == innermost;
}

static qm_status build_routes(qm_plan *plan, const qm_group *group, qm_arena *arena)
{
    const qm_call *call = group->call;
    const qm_tensor *traced;
    QM_TRY(trace(plan, group, group->last, arena, &traced));
    state s = {.routes = QM_NEW(&plan->arena, route, group->last->output_count)};
    if (!s.routes)
        return QM_NOMEM(plan->runtime.err);
    const bool last = writes_channels_last(plan, group, &traced[0].shape);
    for (size_t i = 0; i < group->last->output_count; i++) {
        QM_TRY(find_route(plan, &traced[i], last, arena, &s.routes[i]));
        s.routes[i].stride = even_stride(&s.routes[i]);
        QM_TRY(find_pieces(plan, qm_input_slot(plan, call->node, 0), &s.routes[i]));
    }
    if (qm_node_is(call->node, "Pad") && call->in[2] && qm_tensor_count(call->in[2]) > 0)
        qm_convert(call->in[0]->dtype, s.fill, call->in[2]->dtype, call->in[2]->data, 1);
    const bool view = group->last->output_count == 1 && is_identity(s.routes, call->in[0]);
    return qm_add_step(plan, group,
                       &(qm_step_spec){view ? "view" : "rearrange", view ? NULL : run, &s, sizeof s,
                                       qm_input_slot(plan, call->node, 0)->channels_last, last, 0,
                                       0});
}

static qm_status build(qm_plan *plan, const qm_group *group)
{
    qm_arena arena = {0};
    const qm_status status = build_routes(plan, group, &arena);
    qm_arena_free(&arena);
    return status;
}

const qm_lowering qm_lower_rearrange = {accepts, build};
