/* GridSample, and AffineGrid, which makes grids for it. A grid's coordinates run from -1 to 1 and
 * are listed innermost axis first. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"
#include "ops/stencil.h"

enum { X, GRID };
enum { ZEROS, BORDER, REFLECTION };

typedef struct {
    qm_neighbours (*neighbours)(float at);
    size_t padding;
    bool corners; /* -1 and 1 are the centres of the end elements, not their outer edges */
} sampler;

static qm_status read_sampler(const qm_call *call, sampler *s)
{
    /* Opset 20 dropped the "bi". */
    static const char *const modes[] = {"linear", "bilinear", "cubic", "bicubic", "nearest"};
    static qm_neighbours (*const finders[])(float) = {qm_linear_neighbours, qm_linear_neighbours,
                                                      qm_cubic_neighbours, qm_cubic_neighbours,
                                                      qm_nearest_neighbour};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    size_t mode;
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &mode));
    s->neighbours = finders[mode];
    s->corners = qm_attr_int(call->node, "align_corners", 0) != 0;
    return qm_attr_choice(call, "padding_mode", paddings, QM_COUNT(paddings), &s->padding);
}

static qm_status grid_sample_shape(const qm_call *call)
{
    const qm_shape *x = &call->in[X]->shape, *grid = &call->in[GRID]->shape;
    QM_TRY(qm_require_floats(call, 1));
    QM_TRY(qm_require_any_float(call, GRID));
    QM_TRY(qm_require_rank_between(call, X, 3, 2 + QM_STENCIL_AXES));
    QM_REQUIRE(call,
               grid->rank == x->rank && grid->dims[0] == x->dims[0] &&
                   grid->dims[grid->rank - 1] == x->rank - 2,
               "a grid of shape %s does not fit an input of shape %s", QM_SHAPE_OF(call->in[GRID]),
               QM_SHAPE_OF(call->in[X]));
    call->out[0].shape = *x;
    for (int a = 2; a < x->rank; a++)
        call->out[0].shape.dims[a] = grid->dims[a - 1];
    return QM_OK;
}

static float pad_index(const sampler *s, float index, float size)
{
    if (s->padding == ZEROS || (index >= 0 && index < size))
        return index;
    if (s->padding == BORDER || size == 1)
        return index < 0 ? 0 : size - 1;
    const float period = s->corners ? 2 * (size - 1) : 2 * size;
    const float phase = index - period * floorf(index / period);
    return phase < size ? phase : period - phase - (s->corners ? 0.0F : 1.0F);
}

static void surround(const sampler *s, const qm_tensor *x, const float *point, qm_stencil *stencil)
{
    qm_stencil_start(stencil, 1);
    for (int a = 2; a < x->shape.rank; a++) {
        const float size = (float)qm_dim(x, a), shifted = point[x->shape.rank - 1 - a] + 1;
        qm_neighbours near =
            s->neighbours(s->corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2);
        for (size_t i = 0; i < near.count; i++)
            near.indices[i] = pad_index(s, near.indices[i], size);
        qm_stencil_add_axis(stencil, qm_dim(x, a), near);
    }
}

static qm_status grid_sample(const qm_call *call)
{
    sampler s;
    QM_TRY(read_sampler(call, &s));
    const qm_around in = qm_around_axis(call->in[X], 1), out = qm_around_axis(call->out, 1);
    const float *x = call->in[X]->data, *point = call->in[GRID]->data;
    float *y = call->out[0].data;
    for (size_t n = 0; n < out.outer; n++) {
        for (size_t at = 0; at < out.inner; at++, point += qm_dim(call->in[GRID], -1)) {
            qm_stencil stencil;
            surround(&s, call->in[X], point, &stencil);
            for (size_t plane = n * in.size; plane < (n + 1) * in.size; plane++)
                y[plane * out.inner + at] = qm_stencil_apply(&stencil, x + plane * in.inner);
        }
    }
    return QM_OK;
}

enum { THETA, SIZE };

static qm_status affine_grid_shape(const qm_call *call)
{
    const size_t rank = qm_tensor_count(call->in[SIZE]);
    QM_TRY(qm_require_floats(call, 1));
    QM_REQUIRE(call, rank == 4 || rank == 5, "size has %zu entries, but needs 4 or 5", rank);
    qm_shape *shape = &call->out[0].shape;
    shape->rank = (int)rank;
    for (size_t a = 0; a + 1 < rank; a++)
        shape->dims[a] = qm_tensor_int(call->in[SIZE], a + (a > 0));
    shape->dims[rank - 1] = (int64_t)rank - 2;
    return qm_require_dims(call, THETA, QM_DIMS(qm_dim(call->out, 0), rank - 2, rank - 1));
}

static double normalized(size_t index, size_t size, bool corners)
{
    if (!corners)
        return (double)(2 * index + 1) / (double)size - 1;
    return size > 1 ? (double)(2 * index) / (double)(size - 1) - 1 : -1;
}

static qm_status affine_grid(const qm_call *call)
{
    const bool corners = qm_attr_int(call->node, "align_corners", 0) != 0;
    const size_t axes = qm_dim(call->out, -1), points = qm_tensor_count(call->out) / axes;
    float *y = call->out[0].data;
    for (size_t i = 0; i < points; i++) {
        double point[QM_STENCIL_AXES];
        size_t rest = i;
        for (size_t a = 0; a < axes; a++) {
            const size_t size = qm_dim(call->out, (int)(axes - a));
            point[a] = normalized(rest % size, size, corners);
            rest /= size;
        }
        const float *row = qm_floats_in(call, THETA) + rest * axes * (axes + 1);
        for (size_t r = 0; r < axes; r++, row += axes + 1) {
            double sum = row[axes];
            for (size_t a = 0; a < axes; a++)
                sum += row[a] * point[a];
            *y++ = (float)sum;
        }
    }
    return QM_OK;
}

static int affine_grid_rank(const qm_node *node)
{
    const qm_tensor *size = qm_value_constant(qm_node_input(node, SIZE));
    return size ? (int)QM_MIN(qm_tensor_count(size), QM_MAX_RANK) : QM_UNKNOWN;
}

const qm_op qm_grid_ops[] = {
    QM_OP(GridSample, 2, 2, grid_sample_shape, grid_sample, .index_inputs = QM_INPUT(GRID),
          .in_float32 = true, .rank = qm_rank_of_input),
    QM_OP(AffineGrid, 2, 2, affine_grid_shape, affine_grid, .shape_inputs = QM_INPUT(SIZE),
          .in_float32 = true, .rank = affine_grid_rank),
    {0},
};
