/* DeformConv: a convolution in which each tap of each window is moved by an offset of its own. */
#include "ops/conv.h"
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/rows.h"
#include "ops/stencil.h"
#include "ops/window.h"

enum { X, WEIGHT, OFFSETS, BIAS, MASK };

static qm_status deform_conv_shape(const qm_call *call)
{
    qm_window window;
    QM_TRY(qm_require_floats(call, MASK + 1));
    QM_TRY(qm_conv_shape(call, call->in[WEIGHT], call->in[BIAS]));
    QM_TRY(qm_window_of(call, call->in[WEIGHT], &window));
    const size_t groups = qm_to_size(qm_attr_int(call->node, "offset_group", 1));
    QM_REQUIRE(call,
               groups >= 1 && groups <= window.channels && window.channels % groups == 0 &&
                   window.taps <= INT32_MAX / groups,
               "offset_group does not fit %zu channels", window.channels);
    const size_t taps = groups * window.taps;
    QM_TRY(qm_require_dims(call, MASK, qm_window_output_shape(&window, taps)));
    return qm_require_dims(call, OFFSETS,
                           qm_window_output_shape(&window, taps * (size_t)window.dimensions));
}

/* `tap` counts through the images, their offset groups and the kernel. */
static void surround(const qm_call *call, const qm_window *window, size_t tap, size_t at,
                     qm_stencil *stencil)
{
    const float *offset =
        qm_floats_in(call, OFFSETS) + tap * (size_t)window->dimensions * window->out_size + at;
    size_t outputs = window->out_size, taps = window->taps;
    qm_stencil_start(stencil,
                     call->in[MASK] ? qm_floats_in(call, MASK)[tap * window->out_size + at] : 1);
    for (int a = QM_WINDOW_AXES - window->dimensions; a < QM_WINDOW_AXES; a++) {
        const qm_window_axis *axis = &window->axes[a];
        outputs /= (size_t)axis->out;
        taps /= (size_t)axis->kernel;
        const int64_t regular = (int64_t)(at / outputs) % axis->out * axis->stride +
                                (int64_t)(tap / taps) % axis->kernel * axis->dilation -
                                axis->pad_before;
        const float moved = (float)regular + *offset;
        qm_stencil_add_axis(stencil, (size_t)axis->in, qm_linear_neighbours(moved));
        offset += window->out_size;
    }
}

/* What the window at `at` sees of every channel of one image. */
static void gather_patch(const qm_call *call, const qm_window *window, size_t image, size_t at,
                         float *patch)
{
    const size_t groups = qm_to_size(qm_attr_int(call->node, "offset_group", 1));
    const size_t members = window->channels / groups;
    const float *x = qm_floats_in(call, X) + image * window->channels * window->in_size;
    for (size_t group = 0; group < groups; group++) {
        for (size_t tap = 0; tap < window->taps; tap++) {
            qm_stencil stencil;
            surround(call, window, (image * groups + group) * window->taps + tap, at, &stencil);
            for (size_t c = group * members; c < (group + 1) * members; c++)
                patch[c * window->taps + tap] = qm_stencil_apply(&stencil, x + c * window->in_size);
        }
    }
}

static qm_status deform_conv(const qm_call *call)
{
    qm_window window;
    QM_TRY(qm_window_of(call, call->in[WEIGHT], &window));
    const size_t filters = qm_dim(call->in[WEIGHT], 0),
                 depth = qm_dim(call->in[WEIGHT], 1) * window.taps;
    const size_t per_group = filters / (size_t)qm_attr_int(call->node, "group", 1);
    const float *w = call->in[WEIGHT]->data, *bias = qm_floats_in(call, BIAS);
    float *y = call->out[0].data;
    float *patch = qm_arena_alloc(call->scratch, window.channels, window.taps * sizeof *patch);
    if (!patch)
        return QM_NOMEM(call->err);
    for (size_t image = 0; image < window.batch; image++, y += filters * window.out_size) {
        for (size_t at = 0; at < window.out_size; at++) {
            gather_patch(call, &window, image, at, patch);
            for (size_t f = 0; f < filters; f++)
                y[f * window.out_size + at] =
                    (bias ? bias[f] : 0) +
                    qm_dot_floats(patch + f / per_group * depth, w + f * depth, depth);
        }
    }
    return QM_OK;
}

const qm_op qm_deform_conv_ops[] = {
    QM_OP(DeformConv, 3, 5, deform_conv_shape, deform_conv, .index_inputs = QM_INPUT(OFFSETS),
          .in_float32 = true, .rank = qm_rank_of_input),
    {0},
};
