/* The geometry of Resize. It is worked out in float32, as ONNX Runtime does it, because a position
 * that is rounded down must fall on the same side in both. */
#include "ops/resize.h"

#include <math.h>

#include "ops/families.h"
#include "ops/lists.h"

enum { X, ROI, SCALES, SIZES };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_NEAREST, CROP };

static const float longest_axis = 0x1p40F;

/* The axes that the lists among the inputs speak of. */
typedef struct {
    qm_resize_axis *items[QM_MAX_RANK];
    size_t count;
} chosen_axes;

/* Exporters write an empty tensor for an input that they mean to leave out. */
static const qm_tensor *given(const qm_call *call, size_t input)
{
    return call->in[input] && qm_tensor_count(call->in[input]) > 0 ? call->in[input] : NULL;
}

static qm_status choose_axes(const qm_call *call, qm_resize *resize, chosen_axes *chosen)
{
    qm_list list;
    qm_axes axes = qm_first_axes(resize->rank);
    QM_TRY(qm_attr_list(call, "axes", &list));
    if (list.count > 0)
        QM_TRY(qm_resolve_axes(call, &list, resize->rank, &axes));
    for (chosen->count = 0; chosen->count < (size_t)axes.count; chosen->count++)
        chosen->items[chosen->count] = &resize->axes[axes.items[chosen->count]];
    return QM_OK;
}

static qm_status scale_axis(const qm_call *call, qm_resize_axis *axis, float scale, float rounding)
{
    const float size = scale * (float)axis->in + rounding;
    QM_REQUIRE(call, scale >= 0 && size <= longest_axis, "the scale %g is out of range", scale);
    axis->scale = scale;
    axis->out = scale == 1 ? axis->in : qm_to_size((int64_t)size);
    return QM_OK;
}

static qm_status apply_scales(const qm_call *call, const chosen_axes *chosen)
{
    QM_TRY(qm_require_count(call, SCALES, chosen->count));
    for (size_t i = 0; i < chosen->count; i++) {
        const float scale = (float)qm_tensor_double(call->in[SCALES], i);
        QM_REQUIRE(call, scale > 0, "the scale %g is not positive", scale);
        QM_TRY(scale_axis(call, chosen->items[i], scale, 0));
    }
    return QM_OK;
}

static qm_status apply_sizes(const qm_call *call, const chosen_axes *chosen)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller"};
    size_t policy;
    QM_TRY(qm_attr_choice(call, "keep_aspect_ratio_policy", policies, QM_COUNT(policies), &policy));
    QM_TRY(qm_require_count(call, SIZES, chosen->count));
    float least = INFINITY, most = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        qm_resize_axis *axis = chosen->items[i];
        const int64_t size = qm_tensor_int(call->in[SIZES], i);
        QM_REQUIRE(call, size == 0 || (size > 0 && axis->in > 0),
                   "an axis of %zu cannot be resized to %" PRId64, axis->in, size);
        axis->out = qm_to_size(size);
        axis->scale = axis->in ? (float)size / (float)axis->in : 1;
        least = fminf(least, axis->scale);
        most = fmaxf(most, axis->scale);
    }
    for (size_t i = 0; policy != STRETCH && i < chosen->count; i++)
        QM_TRY(scale_axis(call, chosen->items[i], policy == NOT_LARGER ? least : most, 0.5F));
    return QM_OK;
}

static qm_status read_sizes(const qm_call *call, qm_resize *resize, chosen_axes *chosen)
{
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const transforms[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &resize->mode));
    QM_TRY(qm_attr_choice(call, "coordinate_transformation_mode", transforms, QM_COUNT(transforms),
                          &resize->transform));
    resize->rank = call->in[X]->shape.rank;
    for (int a = 0; a < resize->rank; a++)
        resize->axes[a] = (qm_resize_axis){qm_dim(call->in[X], a), qm_dim(call->in[X], a), 1, 0, 1};
    QM_TRY(choose_axes(call, resize, chosen));
    QM_REQUIRE(call, !given(call, SCALES) != !given(call, SIZES),
               "it needs either scales or sizes");
    return given(call, SIZES) ? apply_sizes(call, chosen) : apply_scales(call, chosen);
}

qm_status qm_resize_read(const qm_call *call, qm_resize *resize)
{
    chosen_axes chosen;
    return read_sizes(call, resize, &chosen);
}

bool qm_resize_is_plain_linear(const qm_node *node)
{
    return qm_same(qm_attr_string(node, "mode", ""), "linear") &&
           !qm_attr_int(node, "antialias", 0) &&
           !qm_same(qm_attr_string(node, "coordinate_transformation_mode", ""),
                    "tf_crop_and_resize");
}

static qm_status resize_shape(const qm_call *call)
{
    qm_resize resize;
    chosen_axes chosen;
    QM_TRY(read_sizes(call, &resize, &chosen));
    if (resize.transform == CROP && given(call, ROI))
        QM_TRY(qm_require_count(call, ROI, 2 * chosen.count));
    call->out[0].shape.rank = resize.rank;
    for (int a = 0; a < resize.rank; a++)
        call->out[0].shape.dims[a] = (int64_t)resize.axes[a].out;
    return QM_OK;
}

static qm_status run_resize(const qm_call *call)
{
    qm_resize resize;
    chosen_axes chosen;
    QM_TRY(read_sizes(call, &resize, &chosen));
    for (size_t i = 0; resize.transform == CROP && given(call, ROI) && i < chosen.count; i++) {
        chosen.items[i]->start = (float)qm_tensor_double(call->in[ROI], i);
        chosen.items[i]->end = (float)qm_tensor_double(call->in[ROI], chosen.count + i);
    }
    bool changes = false;
    for (int a = 0; a < resize.rank; a++)
        changes |= !qm_resize_keeps(&resize.axes[a]);
    return changes && resize.mode != QM_RESIZE_NEAREST ? qm_resize_filter(call, &resize)
                                                       : qm_resize_nearest(call, &resize);
}

bool qm_resize_keeps(const qm_resize_axis *axis)
{
    return axis->in == axis->out && axis->scale == 1 && axis->start == 0 && axis->end == 1;
}

static float position(size_t transform, const qm_resize_axis *axis, float x)
{
    const float in = (float)axis->in, out = (float)axis->out;
    const float centred = (x + 0.5F) / axis->scale;
    switch (transform) {
    case SYMMETRIC:
        return in / 2 * (1 - out / (axis->scale * in)) + centred - 0.5F;
    case PYTORCH:
        return axis->out > 1 ? centred - 0.5F : 0;
    case ALIGN_CORNERS:
        return axis->out > 1 ? x * (in - 1) / (out - 1) : 0;
    case ASYMMETRIC:
        return x / axis->scale;
    case TF_NEAREST:
        return centred;
    case CROP:
        if (axis->out == 1)
            return (axis->start + axis->end) / 2 * (in - 1);
        return axis->start * (in - 1) + x * (axis->end - axis->start) * (in - 1) / (out - 1);
    default:
        return centred - 0.5F;
    }
}

bool qm_resize_locate(const qm_resize *resize, const qm_resize_axis *axis, size_t index, float *at)
{
    *at = position(resize->transform, axis, (float)index);
    return resize->transform != CROP || (*at >= 0 && *at <= (float)(axis->in - 1));
}

const qm_op qm_resize_ops[] = {
    QM_OP(Resize, 1, 4, resize_shape, run_resize,
          .shape_inputs = QM_INPUT(SCALES) | QM_INPUT(SIZES), .index_inputs = QM_INPUT(ROI),
          .rank = qm_rank_of_input),
    {0},
};
