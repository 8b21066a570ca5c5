#include "ops/window.h"

/* Keeps every product of two settings far from overflow. */
static const int64_t largest_setting = (int64_t)1 << 28;

static qm_status read_list(const qm_call *call, const char *name, int count, int64_t least,
                           int64_t *values)
{
    const qm_ints list = qm_attr_ints(call->node, name);
    QM_REQUIRE(call, list.count == 0 || list.count == (size_t)count,
               "%s has %zu entries, but needs %d", name, list.count, count);
    for (int i = 0; i < count; i++) {
        values[i] = list.count ? list.items[i] : least;
        QM_REQUIRE(call, values[i] >= least && values[i] <= largest_setting,
                   "%s has the entry %" PRId64, name, values[i]);
    }
    return QM_OK;
}

qm_status qm_window_read(const qm_call *call, const qm_tensor *weight, qm_window *window)
{
    const qm_shape *input = &call->in[0]->shape;
    const int count = input->rank - 2;
    QM_REQUIRE(call, count >= 1 && count <= QM_WINDOW_AXES,
               "the input has shape %s, but needs a batch, channels and 1 to 3 more axes",
               QM_SHAPE_OF(call->in[0]));
    QM_REQUIRE(call, !weight || weight->shape.rank == input->rank,
               "a weight of shape %s does not fit an input of shape %s", QM_SHAPE_OF(weight),
               QM_SHAPE_OF(call->in[0]));
    int64_t kernel[QM_WINDOW_AXES], strides[QM_WINDOW_AXES], dilations[QM_WINDOW_AXES];
    int64_t pads[2 * QM_WINDOW_AXES] = {0};
    QM_TRY(read_list(call, "kernel_shape", count, 1, kernel));
    QM_TRY(read_list(call, "strides", count, 1, strides));
    QM_TRY(read_list(call, "dilations", count, 1, dilations));
    QM_TRY(read_list(call, "pads", 2 * count, 0, pads));
    const qm_shape *sizes = weight ? &weight->shape : input;
    const bool stated = !weight && qm_attr_find(call->node, "kernel_shape");

    *window = (qm_window){
        .dimensions = count, .batch = (size_t)input->dims[0], .channels = (size_t)input->dims[1]};
    for (int a = 0; a < QM_WINDOW_AXES; a++)
        window->axes[a] = (qm_window_axis){1, 1, 1, 1, 1, 0, 0};
    for (int i = 0; i < count; i++) {
        const int64_t size = stated ? kernel[i] : sizes->dims[2 + i];
        QM_REQUIRE(call, size >= 1 && size <= largest_setting, "the kernel has a side of %" PRId64,
                   size);
        window->axes[QM_WINDOW_AXES - count + i] = (qm_window_axis){
            input->dims[2 + i], 0, size, strides[i], dilations[i], pads[i], pads[count + i]};
    }
    return QM_OK;
}

static qm_status slide(const qm_call *call, qm_window_axis *axis)
{
    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    static const char *const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    const char *auto_pad = qm_attr_string(call->node, "auto_pad", "");
    size_t mode = NOTSET;
    if (auto_pad[0])
        QM_TRY_AT(qm_choose(auto_pad, modes, QM_COUNT(modes), &mode, call->err), call->err,
                  "auto_pad");
    if (mode == SAME_UPPER || mode == SAME_LOWER) {
        axis->out = (axis->in + axis->stride - 1) / axis->stride;
        const int64_t total = QM_MAX(qm_window_reach(axis) - axis->in, 0);
        axis->pad_before = (total + (mode == SAME_LOWER)) / 2;
        axis->pad_after = total - axis->pad_before;
        return QM_OK;
    }
    if (mode == VALID)
        axis->pad_before = axis->pad_after = 0;
    const int64_t span = (axis->kernel - 1) * axis->dilation + 1;
    const int64_t padded = axis->pad_before + axis->in + axis->pad_after;
    const int64_t overhang = qm_attr_int(call->node, "ceil_mode", 0) ? axis->stride - 1 : 0;
    QM_REQUIRE(call, padded + overhang >= span,
               "a window of %" PRId64 " does not fit an input of shape %s", span,
               QM_SHAPE_OF(call->in[0]));
    axis->out = (padded + overhang - span) / axis->stride + 1;
    if (overhang && (axis->out - 1) * axis->stride >= axis->pad_before + axis->in)
        axis->out--; /* no window starts in the padding at the end */
    return QM_OK;
}

qm_status qm_window_measure(const qm_call *call, qm_window *window)
{
    qm_shape in = {.rank = QM_WINDOW_AXES}, out = in, kernel = in;
    for (int a = 0; a < QM_WINDOW_AXES; a++) {
        in.dims[a] = window->axes[a].in;
        out.dims[a] = window->axes[a].out;
        kernel.dims[a] = window->axes[a].kernel;
    }
    QM_TRY(qm_shape_check(&out, call->err));
    QM_TRY(qm_shape_check(&kernel, call->err));
    window->in_size = qm_shape_count(&in);
    window->out_size = qm_shape_count(&out);
    window->taps = qm_shape_count(&kernel);
    return QM_OK;
}

qm_status qm_window_of(const qm_call *call, const qm_tensor *weight, qm_window *window)
{
    QM_TRY(qm_window_read(call, weight, window));
    for (int a = QM_WINDOW_AXES - window->dimensions; a < QM_WINDOW_AXES; a++)
        QM_TRY(slide(call, &window->axes[a]));
    return qm_window_measure(call, window);
}

qm_shape qm_window_output_shape(const qm_window *window, size_t channels)
{
    qm_shape shape = {2, {(int64_t)window->batch, (int64_t)channels}};
    for (int a = QM_WINDOW_AXES - window->dimensions; a < QM_WINDOW_AXES; a++)
        shape.dims[shape.rank++] = window->axes[a].out;
    return shape;
}

void qm_window_taps(const qm_window *window, size_t at, int64_t *places)
{
    for (size_t tap = 0; tap < window->taps; tap++) {
        int64_t position = (int64_t)at, offset = (int64_t)tap;
        int64_t place = 0, stride = 1, missed = 0;
        for (int a = QM_WIDTH; a >= QM_WINDOW_AXES - window->dimensions; a--) {
            const qm_window_axis *axis = &window->axes[a];
            const int64_t x = position % axis->out * axis->stride +
                              offset % axis->kernel * axis->dilation - axis->pad_before;
            if (x >= axis->in + axis->pad_after)
                missed = QM_TAP_OUTSIDE;
            else if (x < 0 || x >= axis->in)
                missed = QM_MIN(missed, QM_TAP_PADDING);
            else
                place += x * stride;
            position /= axis->out;
            offset /= axis->kernel;
            stride *= axis->in;
        }
        places[tap] = missed ? missed : place;
    }
}

/* Of the window at output position `at`. */
static int64_t taps_before(const qm_window_axis *axis, int64_t at, int64_t position)
{
    const int64_t distance = QM_MAX(position - (at * axis->stride - axis->pad_before), 0);
    return QM_MIN((distance + axis->dilation - 1) / axis->dilation, axis->kernel);
}

size_t qm_count_taps(const qm_window_axis *axis, bool with_padding, int64_t at)
{
    const int64_t low = with_padding ? -axis->pad_before : 0;
    const int64_t high = axis->in + (with_padding ? axis->pad_after : 0);
    return (size_t)(taps_before(axis, at, high) - taps_before(axis, at, low));
}
