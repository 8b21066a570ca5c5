/* The layers with weights, and the others that look through a window. */
#include <math.h>

#include "export/ncnn/net.h"
#include "export/plain_convs.h"
#include "ops/resize.h"
#include "ops/window.h"

static qm_status mark_int8(qm_net *net, qm_blob result, const qm_layer *layer)
{
    const qm_encoding *weights = qm_weight_encoding(net->model, layer->weight),
                      *input = qm_activation_encoding(net->model, qm_node_input(net->node, 0));
    if (!weights)
        return QM_OK;
    if (!input)
        return QM_NCNN_REFUSE(net, "its weights are quantized, but its input is not");
    const float *numbers = layer->weight->tensor.data;
    for (size_t i = 0; i < layer->count; i++)
        if (rintf(numbers[i] / qm_channel_map(weights, i / layer->run).scale) < -INT8_MAX)
            return QM_NCNN_REFUSE(net, "a weight has the code -128");
    qm_ncnn_layer *made = qm_net_layer(net, result);
    made->input_codes = input;
    made->weight_codes = weights;
    return QM_OK;
}

/* `filters` has a row for each output channel. */
static qm_status finish_layer(qm_net *net, qm_blob result, const qm_layer *layer,
                              const float *filters)
{
    qm_ncnn_layer *made = qm_net_layer(net, result);
    made->name = net->node->name;
    made->filter_count = layer->channels;
    qm_net_store(net, result, filters, layer->count);
    if (layer->bias)
        qm_net_store(net, result, qm_channel_bias(layer), layer->channels);
    QM_TRY(mark_int8(net, result, layer));
    return qm_net_yield(net, result);
}

static qm_status read_layer(qm_net *net, qm_layer *layer, qm_shape *planes)
{
    if (!qm_layer_of(net->node, layer) || (layer->bias && !qm_value_constant(layer->bias)))
        return QM_NCNN_REFUSE(net, "its weights and its bias must be constants");
    return qm_net_planes(net, planes);
}

static qm_blob add_convolution(qm_net *net, const char *const types[2], const qm_layer *layer,
                               qm_blob input, qm_shape shape, const qm_window *window)
{
    const qm_window_axis *w = &window->axes[QM_WIDTH], *h = &window->axes[QM_HEIGHT];
    const int64_t groups = qm_attr_int(net->node, "group", 1);
    const qm_blob result = qm_net_add(net, types[groups > 1], &input, 1, shape);
    qm_net_set(net, result, " 0=%zu 1=%d 11=%d 2=%d 12=%d 3=%d 13=%d 5=%d 6=%zu", layer->channels,
               (int)w->kernel, (int)h->kernel, (int)w->dilation, (int)h->dilation, (int)w->stride,
               (int)h->stride, layer->bias != NULL, layer->count);
    qm_net_set(net, result, " 4=%d 14=%d 15=%d 16=%d", (int)w->pad_before, (int)h->pad_before,
               (int)QM_MAX(w->pad_after, 0), (int)QM_MAX(h->pad_after, 0));
    if (groups > 1)
        qm_net_set(net, result, " 7=%d", (int)groups);
    return result;
}

static qm_shape planes_after(const qm_window *window, size_t channels)
{
    return (qm_shape){3,
                      {(int64_t)channels, window->axes[QM_HEIGHT].out, window->axes[QM_WIDTH].out}};
}

static qm_status convolution(qm_net *net, const qm_translator *row)
{
    (void)row;
    static const char *const types[] = {"Convolution", "ConvolutionDepthWise"};
    qm_layer layer;
    qm_shape planes;
    qm_window window;
    QM_TRY(read_layer(net, &layer, &planes));
    QM_TRY(qm_window_of(&net->call, &layer.weight->tensor, &window));
    const qm_blob result = add_convolution(net, types, &layer, qm_net_read(net, 0, planes),
                                           planes_after(&window, layer.channels), &window);
    return finish_layer(net, result, &layer, layer.weight->tensor.data);
}

/* ONNX stores them by input channel, and ncnn by output channel. */
static const float *transposed_filters(const qm_layer *layer)
{
    const size_t outputs = (size_t)layer->shape.dims[1], taps = layer->run;
    const size_t inputs = (size_t)layer->shape.dims[0] / (layer->channels / outputs);
    const float *from = layer->weight->tensor.data;
    float *to = qm_module_alloc(layer->node->graph->module, layer->count, sizeof *to);
    for (size_t k = 0; to && k < layer->count / taps; k++) {
        const size_t input = k / outputs, output = input / inputs * outputs + k % outputs;
        memcpy(to + (output * inputs + input % inputs) * taps, from + k * taps, taps * sizeof *to);
    }
    return to;
}

static qm_status deconvolution(qm_net *net, const qm_translator *row)
{
    (void)row;
    static const char *const types[] = {"Deconvolution", "DeconvolutionDepthWise"};
    qm_layer layer;
    qm_shape planes;
    qm_window window;
    QM_TRY(read_layer(net, &layer, &planes));
    if (qm_weight_encoding(net->model, layer.weight))
        return QM_NCNN_REFUSE(net, "it is quantized, and that layer runs in float only");
    QM_TRY(qm_window_of_transposed(&net->call, &layer.weight->tensor, &window));
    qm_window_axis *w = &window.axes[QM_WIDTH], *h = &window.axes[QM_HEIGHT];
    if (w->pad_before < 0 || h->pad_before < 0)
        return QM_NCNN_REFUSE(net, "its output starts before its first window");
    /* What is cut from the end of all that the windows reach, or else added to it. */
    w->pad_after = qm_window_reach(w) - w->pad_before - w->in;
    h->pad_after = qm_window_reach(h) - h->pad_before - h->in;
    const qm_blob result =
        add_convolution(net, types, &layer, qm_net_read(net, 0, planes),
                        (qm_shape){3, {(int64_t)layer.channels, h->in, w->in}}, &window);
    qm_net_set(net, result, " 18=%d 19=%d", (int)QM_MAX(-w->pad_after, 0),
               (int)QM_MAX(-h->pad_after, 0));
    return finish_layer(net, result, &layer, transposed_filters(&layer));
}

static qm_shape matrix(size_t rows, size_t columns)
{
    return rows == 1 ? (qm_shape){1, {(int64_t)columns}}
                     : (qm_shape){2, {(int64_t)rows, (int64_t)columns}};
}

/* All leading axes as one. */
static qm_shape stack_of(const qm_shape *shape)
{
    const int rank = shape->rank;
    return (qm_shape){
        3,
        {(int64_t)qm_shape_span(shape, 0, rank - 2), shape->dims[rank - 2], shape->dims[rank - 1]}};
}

static qm_status multiply_matrices(qm_net *net)
{
    const qm_shape *a = &net->call.in[0]->shape, *b = &net->call.in[1]->shape;
    if (!qm_node_is(net->node, "MatMul") || a->rank < 2 || b->rank < 2 ||
        qm_weight_encoding(net->model, qm_node_input(net->node, 1)))
        return QM_NCNN_REFUSE(net, "it is no plain product of rows and weights, or of matrices");
    const qm_shape left = stack_of(a), right = stack_of(b), shape = stack_of(&net->call.out->shape);
    if ((left.dims[0] != 1 && left.dims[0] != shape.dims[0]) ||
        (right.dims[0] != 1 && right.dims[0] != shape.dims[0]))
        return QM_NCNN_REFUSE(net, "it broadcasts along some of its leading axes only");
    qm_blob inputs[2];
    inputs[0] = qm_net_read(net, 0, left);
    inputs[1] = qm_net_read(net, 1, right);
    return qm_net_yield(net, qm_net_add(net, "MatMul", inputs, 2, shape));
}

static qm_status product(qm_net *net, const qm_translator *row)
{
    (void)row;
    qm_layer layer;
    if (!qm_is_dense(net->node, &layer))
        return multiply_matrices(net);
    const size_t depth = layer.count / layer.channels,
                 rows = qm_tensor_count(net->call.in[0]) / depth;
    const qm_blob input = qm_net_read(net, 0, matrix(rows, depth));
    const qm_blob result = qm_net_add(net, "InnerProduct", &input, 1, matrix(rows, layer.channels));
    qm_net_set(net, result, " 0=%zu 1=%d 2=%zu", layer.channels, layer.bias != NULL, layer.count);
    return finish_layer(net, result, &layer, qm_dense_rows(&layer));
}

/* The padding after the input that the last window needs; in ceil mode, more than the node has. */
static int reached_padding(const qm_window_axis *axis)
{
    return (int)QM_MAX(qm_window_reach(axis) - axis->pad_before - axis->in, 0);
}

static qm_status pool(qm_net *net, const qm_translator *row)
{
    qm_shape planes;
    qm_window window;
    QM_TRY(qm_net_planes(net, &planes));
    QM_TRY(qm_window_of(&net->call, NULL, &window));
    const qm_window_axis *w = &window.axes[QM_WIDTH], *h = &window.axes[QM_HEIGHT];
    const bool counts_padding = qm_attr_int(net->node, "count_include_pad", 0);
    if (w->dilation > 1 || h->dilation > 1)
        return QM_NCNN_REFUSE(net, "it is dilated");
    if (counts_padding && (reached_padding(w) > w->pad_after || reached_padding(h) > h->pad_after))
        return QM_NCNN_REFUSE(net, "its windows pass the padding that they count");
    const qm_blob input = qm_net_read(net, 0, planes);
    const qm_blob result =
        qm_net_add(net, "Pooling", &input, 1, planes_after(&window, window.channels));
    qm_net_set(net, result, "%s 1=%d 11=%d 2=%d 12=%d 3=%d 13=%d 14=%d 15=%d 5=1 6=%d",
               row->settings, (int)w->kernel, (int)h->kernel, (int)w->stride, (int)h->stride,
               (int)w->pad_before, (int)h->pad_before, reached_padding(w), reached_padding(h),
               counts_padding);
    return qm_net_yield(net, result);
}

static qm_status global_pool(qm_net *net, const qm_translator *row)
{
    qm_shape planes;
    QM_TRY(qm_net_planes(net, &planes));
    const qm_blob input = qm_net_read(net, 0, planes);
    const qm_blob result = qm_net_add(net, "Pooling", &input, 1, (qm_shape){1, {planes.dims[0]}});
    qm_net_set(net, result, "%s 4=1", row->settings);
    return qm_net_yield(net, result);
}

/* Whether the node takes each result along the axis from where ncnn does. */
static bool resizes_alike(const qm_net *net, const qm_resize *resize, const qm_resize_axis *axis,
                          bool aligns_corners)
{
    const char *rounding = qm_attr_string(net->node, "nearest_mode", "round_prefer_floor");
    const float in = (float)axis->in, out = (float)axis->out, last = in - 1;
    for (size_t i = 0; i < axis->out; i++) {
        float ours, theirs;
        if (!qm_resize_locate(resize, axis, i, &ours))
            return false;
        if (resize->mode == QM_RESIZE_NEAREST) {
            ours = qm_same(rounding, "floor")               ? floorf(ours)
                   : qm_same(rounding, "ceil")              ? ceilf(ours)
                   : qm_same(rounding, "round_prefer_ceil") ? floorf(ours + 0.5F)
                                                            : ceilf(ours - 0.5F);
            theirs = floorf((float)i * (in / out));
        } else {
            theirs =
                aligns_corners ? (float)i * last / (out - 1) : ((float)i + 0.5F) * in / out - 0.5F;
        }
        if (!(fabsf(fminf(fmaxf(ours, 0), last) - fminf(fmaxf(theirs, 0), last)) < 1e-3F))
            return false;
    }
    return true;
}

static qm_status interpolate(qm_net *net, const qm_translator *row)
{
    (void)row;
    qm_shape planes;
    qm_resize resize;
    QM_TRY(qm_net_planes(net, &planes));
    QM_TRY(qm_resize_read(&net->call, &resize));
    const bool nearest = resize.mode == QM_RESIZE_NEAREST;
    const bool aligned =
        qm_same(qm_attr_string(net->node, "coordinate_transformation_mode", ""), "align_corners");
    if (nearest ? !qm_moves_elements(net->node) : !qm_resize_is_plain_linear(net->node))
        return QM_NCNN_REFUSE(net, "it is neither plainly nearest nor plainly linear");
    for (int i = 0; i < resize.rank; i++) {
        const qm_resize_axis *axis = &resize.axes[i];
        if (!qm_resize_keeps(axis) && (i < 2 || !resizes_alike(net, &resize, axis, aligned)))
            return QM_NCNN_REFUSE(net, "it samples axis %d at other places than ncnn can", i);
    }
    const int64_t height = resize.rank == 4 ? (int64_t)resize.axes[2].out : 1,
                  width = resize.rank > 2 ? (int64_t)resize.axes[resize.rank - 1].out : 1;
    const qm_blob input = qm_net_read(net, 0, planes);
    const qm_blob result =
        qm_net_add(net, "Interp", &input, 1, (qm_shape){3, {planes.dims[0], height, width}});
    qm_net_set(net, result, " 0=%d 3=%d 4=%d 6=%d", nearest ? 1 : 2, (int)height, (int)width,
               aligned);
    return qm_net_yield(net, result);
}

const qm_translator qm_ncnn_windows[] = {
    {.op = "Conv", convolution},
    {.op = "ConvTranspose", deconvolution},
    {.op = "Gemm", product},
    {.op = "MatMul", product},
    {.op = "MaxPool", pool, .settings = " 0=0"},
    {.op = "AveragePool", pool, .settings = " 0=1"},
    {.op = "GlobalMaxPool", global_pool, .settings = " 0=0"},
    {.op = "GlobalAveragePool", global_pool, .settings = " 0=1"},
    {.op = "Resize", interpolate},
    {0},
};
