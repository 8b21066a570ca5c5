/* Adding margins, and cutting them off. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/view.h"

typedef enum { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

/* A negative margin crops. Cropping comes first, so a mode repeats only what is kept. */
typedef struct {
    pad_mode mode;
    int64_t before[QM_MAX_RANK], after[QM_MAX_RANK];
} margins;

static int64_t kept_size(const margins *m, const qm_shape *x, int axis)
{
    return QM_MAX(x->dims[axis] + QM_MIN(m->before[axis], 0) + QM_MIN(m->after[axis], 0), 0);
}

static qm_status padded_shape(const qm_call *call, const margins *m)
{
    const qm_shape *x = &call->in[0]->shape;
    qm_shape *shape = &call->out[0].shape;
    *shape = *x;
    for (int axis = 0; axis < x->rank; axis++) {
        shape->dims[axis] += m->before[axis] + m->after[axis];
        QM_REQUIRE(call, m->mode == CONSTANT || kept_size(m, x, axis) > 0 || shape->dims[axis] == 0,
                   "axis %d has no elements to repeat", axis);
    }
    return QM_OK;
}

static int64_t floor_mod(int64_t value, int64_t period)
{
    return (value % period + period) % period;
}

/* The element that stands at `position`, outside an axis of `size` elements. */
static int64_t source_of(pad_mode mode, int64_t position, int64_t size)
{
    if (mode == WRAP)
        return floor_mod(position, size);
    if (mode == EDGE || size == 1)
        return position < 0 ? 0 : size - 1;
    const int64_t phase = floor_mod(position, 2 * (size - 1));
    return phase < size ? phase : 2 * (size - 1) - phase;
}

/* Fills positions first to end - 1 of an axis of `inner`, which lie outside that view. */
static void fill_margin(qm_view inner, int axis, int64_t first, int64_t end, pad_mode mode,
                        const qm_tensor *value)
{
    if (mode == CONSTANT) {
        qm_view_fill(qm_view_slice(inner, axis, first, end - first, 1), value);
        return;
    }
    for (int64_t position = first; position < end; position++) {
        const int64_t source = source_of(mode, position, inner.shape.dims[axis]);
        qm_view_copy(qm_view_slice(inner, axis, position, 1, 1),
                     qm_view_slice(inner, axis, source, 1, 1));
    }
}

/* Copies what is kept, then widens that along one axis at a time, which fills the corners too. */
static void apply_margins(const qm_call *call, const margins *m, const qm_tensor *value)
{
    const qm_shape *shape = &call->out[0].shape;
    qm_view kept = qm_view_of(call->in[0]), done = qm_view_of(call->out);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = kept_size(m, &call->in[0]->shape, axis);
        kept = qm_view_slice(kept, axis, QM_MAX(-m->before[axis], 0), size, 1);
        done = qm_view_slice(done, axis, QM_MAX(m->before[axis], 0), size, 1);
    }
    if (qm_shape_count(&kept.shape) == 0) {
        qm_view_fill(qm_view_of(call->out), value);
        return;
    }
    qm_view_copy(done, kept);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const int64_t first = -QM_MAX(m->before[axis], 0), end = first + shape->dims[axis];
        fill_margin(done, axis, first, 0, m->mode, value);
        fill_margin(done, axis, done.shape.dims[axis], end, m->mode, value);
        done = qm_view_slice(done, axis, first, shape->dims[axis], 1);
    }
}

static qm_status axes_or_all(const qm_call *call, const qm_list *list, qm_axes *out)
{
    const int rank = call->in[0]->shape.rank;
    *out = qm_first_axes(rank);
    return list->count ? qm_resolve_axes(call, list, rank, out) : QM_OK;
}

/* Larger than any axis can be, and small enough to add to one. */
static bool is_too_large(int64_t number)
{
    return number > INT64_MAX / 4 || number < INT64_MIN / 4;
}

static qm_status pad_margins(const qm_call *call, margins *out)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap"};
    size_t mode;
    qm_list pads, list;
    qm_axes axes;
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &mode));
    QM_TRY(qm_input_list(call, 1, &pads));
    QM_TRY(qm_input_list(call, 3, &list));
    QM_TRY(axes_or_all(call, &list, &axes));
    QM_TRY(qm_require_count(call, 1, 2 * (size_t)axes.count));
    for (int i = 0; i < pads.count; i++)
        QM_REQUIRE(call, !is_too_large(pads.items[i]), "pad %" PRId64 " is too large",
                   pads.items[i]);
    *out = (margins){.mode = (pad_mode)mode};
    for (int i = 0; i < axes.count; i++) {
        out->before[axes.items[i]] = pads.items[i];
        out->after[axes.items[i]] = pads.items[axes.count + i];
    }
    return QM_OK;
}

static qm_status pad_shape(const qm_call *call)
{
    margins m;
    QM_TRY(pad_margins(call, &m));
    QM_TRY(qm_require_type(call, 2, call->in[0]->dtype));
    QM_TRY(qm_require_count(call, 2, 1));
    return padded_shape(call, &m);
}

static qm_status pad(const qm_call *call)
{
    margins m;
    QM_TRY(pad_margins(call, &m));
    apply_margins(call, &m, call->in[2]);
    return QM_OK;
}

static qm_status centre_margins(const qm_call *call, margins *out)
{
    qm_list sizes, list;
    qm_axes axes;
    QM_TRY(qm_input_list(call, 1, &sizes));
    QM_TRY(qm_attr_list(call, "axes", &list));
    QM_TRY(axes_or_all(call, &list, &axes));
    QM_TRY(qm_require_count(call, 1, (size_t)axes.count));
    *out = (margins){.mode = CONSTANT};
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.items[i];
        QM_REQUIRE(call, !is_too_large(sizes.items[i]), "size %" PRId64 " is too large",
                   sizes.items[i]);
        const int64_t growth = sizes.items[i] - call->in[0]->shape.dims[axis];
        out->before[axis] = growth / 2;
        out->after[axis] = growth - growth / 2;
    }
    return QM_OK;
}

static qm_status centre_shape(const qm_call *call)
{
    margins m;
    QM_TRY(centre_margins(call, &m));
    return padded_shape(call, &m);
}

static qm_status centre(const qm_call *call)
{
    margins m;
    QM_TRY(centre_margins(call, &m));
    apply_margins(call, &m, NULL);
    return QM_OK;
}

const qm_op qm_pad_ops[] = {
    /* The value is a data input: whoever passes codes must give it as a code, even if it is 0. */
    QM_OP(Pad, 2, 4, pad_shape, pad, QM_FLOW_SELECTS, .shape_inputs = QM_INPUT(1) | QM_INPUT(3),
          .rank = qm_rank_of_input),
    QM_OP(CenterCropPad, 2, 2, centre_shape, centre, .shape_inputs = QM_INPUT(1),
          .rank = qm_rank_of_input),
    {0},
};
