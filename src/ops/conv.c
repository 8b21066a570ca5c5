/* Convolution, in float and on codes, and its transpose. */
#include "ops/conv.h"

#include "ops/families.h"
#include "ops/unscaled.h"
#include "ops/window.h"

static qm_status require_bias(const qm_call *call, const qm_tensor *bias, int64_t filters)
{
    QM_REQUIRE(call, !bias || qm_tensor_count(bias) == (size_t)filters,
               "a bias of shape %s does not fit %" PRId64 " filters", QM_SHAPE_OF(bias), filters);
    return QM_OK;
}

qm_status qm_conv_shape(const qm_call *call, const qm_tensor *weight, const qm_tensor *bias)
{
    qm_window window;
    QM_TRY(qm_window_of(call, weight, &window));
    const int64_t groups = qm_attr_int(call->node, "group", 1);
    const int64_t *dims = weight->shape.dims;
    const int64_t channels = (int64_t)window.channels;
    QM_REQUIRE(call,
               groups >= 1 && channels % groups == 0 && dims[0] % groups == 0 &&
                   dims[1] == channels / groups,
               "a weight of shape %s in %" PRId64 " group(s) does not fit an input of shape %s",
               QM_SHAPE_OF(weight), groups, QM_SHAPE_OF(call->in[0]));
    call->out[0].shape = qm_window_output_shape(&window, (size_t)dims[0]);
    return require_bias(call, bias, dims[0]);
}

static qm_status conv_shape(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    QM_TRY(qm_conv_shape(call, product.weight, product.bias));
    return qm_require_product(call, &product, (size_t)product.weight->shape.dims[0]);
}

static qm_status conv_integer_shape(const qm_call *call)
{
    QM_TRY(qm_conv_shape(call, call->in[1], NULL));
    QM_TRY(qm_require_unscaled_codes(call, 0, 1));
    return qm_require_unscaled_codes(call, 1, 0);
}

/* The window's view of `count` planes, in the order of a filter's weights. */
static void gather_patch(const qm_window *window, const int64_t *places, const float *planes,
                         size_t count, float *patch)
{
    for (size_t c = 0; c < count; c++, planes += window->in_size)
        for (size_t tap = 0; tap < window->taps; tap++)
            *patch++ = places[tap] < 0 ? 0 : planes[places[tap]];
}

static qm_status convolve(const qm_call *call, qm_product product, const float *x, const float *w,
                          const qm_requant *requant)
{
    qm_window window;
    QM_TRY(qm_window_of(call, product.weight, &window));
    const size_t filters = (size_t)product.weight->shape.dims[0];
    const size_t planes = (size_t)product.weight->shape.dims[1];
    const size_t groups = (size_t)qm_attr_int(call->node, "group", 1);
    const size_t depth = planes * window.taps, per_group = filters / groups;
    int64_t *places = QM_NEW(call->scratch, int64_t, window.taps);
    float *patch = QM_NEW(call->scratch, float, depth);
    if (!x || !w || !places || !patch)
        return QM_NOMEM(call->err);

    for (size_t at = 0; at < window.out_size; at++) {
        qm_window_taps(&window, at, places);
        for (size_t group = 0; group < window.batch * groups; group++) {
            gather_patch(&window, places, x + group * planes * window.in_size, planes, patch);
            for (size_t plane = group * per_group; plane < (group + 1) * per_group; plane++) {
                const size_t filter = plane % filters;
                const double bias = product.bias ? qm_tensor_double(product.bias, filter) : 0;
                qm_store_product(call, plane * window.out_size + at,
                                 bias + qm_dot(patch, w + filter * depth, 1, depth), requant,
                                 filter);
            }
        }
    }
    return QM_OK;
}

static qm_status conv(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    const size_t filters = (size_t)product.weight->shape.dims[0];
    const size_t depth = qm_tensor_count(product.weight) / filters;
    qm_requant requant;
    if (product.integer)
        QM_TRY(qm_product_requant(call, filters, call->scratch, &requant));
    const float *x = qm_product_operand(call, 0, qm_tensor_count(call->in[0]), 1);
    const float *w = qm_product_operand(call, product.integer ? QM_SECOND_AT : 1, depth, filters);
    return convolve(call, product, x, w, product.integer ? &requant : NULL);
}

static qm_status conv_integer(const qm_call *call)
{
    return convolve(call, (qm_product){.weight = call->in[1]}, qm_unscaled_operand(call, 0, 1),
                    qm_unscaled_operand(call, 1, 0), NULL);
}

/* Turns an axis of a transposed convolution into that of the convolution which it transposes:
 * `in` becomes the size of the result. `index` counts the axes that the node has. */
static qm_status reverse_axis(const qm_call *call, int index, int count, qm_window_axis *axis)
{
    const qm_ints extra = qm_attr_ints(call->node, "output_padding");
    const qm_ints wanted = qm_attr_ints(call->node, "output_shape");
    const char *auto_pad = qm_attr_string(call->node, "auto_pad", "NOTSET");
    QM_REQUIRE(call,
               (extra.count == 0 || extra.count == (size_t)count) &&
                   (wanted.count == 0 || wanted.count >= (size_t)count),
               "output_padding and output_shape need an entry for each of %d axes", count);
    const int64_t more = extra.count ? extra.items[index] : 0;
    QM_REQUIRE(call, more >= 0 && more <= INT32_MAX && axis->in <= INT32_MAX,
               "output_padding or the input is out of range");
    axis->out = axis->in;
    const int64_t full = qm_window_reach(axis) + more;
    axis->in = full - axis->pad_before - axis->pad_after;
    if (wanted.count || strncmp(auto_pad, "SAME_", strlen("SAME_")) == 0) {
        axis->in = wanted.count ? wanted.items[wanted.count - (size_t)(count - index)]
                                : axis->out * axis->stride;
        const int64_t total = axis->in >= 0 ? QM_MAX(full - axis->in, 0) : 0;
        axis->pad_before = (total + !qm_same(auto_pad, "SAME_UPPER")) / 2;
    }
    QM_REQUIRE(call, axis->in >= 0 && axis->in <= INT32_MAX, "an axis would have size %" PRId64,
               axis->in);
    return QM_OK;
}

qm_status qm_window_of_transposed(const qm_call *call, const qm_tensor *weight, qm_window *window)
{
    QM_TRY(qm_window_read(call, weight, window));
    qm_shape result = {.rank = window->dimensions};
    for (int i = 0; i < window->dimensions; i++) {
        qm_window_axis *axis = &window->axes[QM_WINDOW_AXES - window->dimensions + i];
        QM_TRY(reverse_axis(call, i, window->dimensions, axis));
        result.dims[i] = axis->in;
    }
    QM_TRY(qm_shape_check(&result, call->err));
    return qm_window_measure(call, window);
}

static qm_status conv_transpose_shape(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    qm_window window;
    QM_TRY(qm_window_of_transposed(call, product.weight, &window));
    const int64_t groups = qm_attr_int(call->node, "group", 1);
    const int64_t *dims = product.weight->shape.dims;
    QM_REQUIRE(call,
               groups >= 1 && groups <= dims[0] && dims[0] % groups == 0 &&
                   dims[0] == (int64_t)window.channels,
               "a weight of shape %s in %" PRId64 " group(s) does not fit an input of shape %s",
               QM_SHAPE_OF(product.weight), groups, QM_SHAPE_OF(call->in[0]));
    qm_shape *shape = &call->out[0].shape;
    *shape = (qm_shape){2, {(int64_t)window.batch, dims[1] * groups}};
    for (int a = QM_WINDOW_AXES - window.dimensions; a < QM_WINDOW_AXES; a++)
        shape->dims[shape->rank++] = window.axes[a].in;
    QM_TRY(require_bias(call, product.bias, shape->dims[1]));
    return qm_require_product(call, &product, (size_t)shape->dims[1]);
}

static qm_status conv_transpose(const qm_call *call)
{
    const qm_product product = qm_product_of(call);
    qm_window window;
    QM_TRY(qm_window_of_transposed(call, product.weight, &window));
    const size_t filters = (size_t)call->out[0].shape.dims[1];
    const size_t per_group = (size_t)product.weight->shape.dims[1];
    const size_t planes = window.channels / (filters / per_group),
                 count = qm_tensor_count(call->out);

    qm_requant requant;
    if (product.integer)
        QM_TRY(qm_product_requant(call, filters, call->scratch, &requant));
    const float *x = qm_product_operand(call, 0, window.out_size, 1);
    const float *w =
        qm_product_operand(call, product.integer ? QM_SECOND_AT : 1, window.taps, per_group);
    int64_t *places = QM_NEW(call->scratch, int64_t, window.taps);
    double *sums = QM_NEW(call->scratch, double, count);
    if (!x || !w || !places || !sums)
        return QM_NOMEM(call->err);

    for (size_t at = 0; at < window.out_size; at++) {
        qm_window_taps(&window, at, places);
        for (size_t plane = 0; plane < window.batch * window.channels; plane++) {
            const double value = x[plane * window.out_size + at];
            const float *weights = w + plane % window.channels * per_group * window.taps;
            double *target = sums + plane / planes * per_group * window.in_size;
            for (size_t f = 0; f < per_group; f++, target += window.in_size)
                for (size_t tap = 0; tap < window.taps; tap++, weights++)
                    if (places[tap] >= 0)
                        target[places[tap]] += value * *weights;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const size_t filter = i / window.in_size % filters;
        const double bias = product.bias ? qm_tensor_double(product.bias, filter) : 0;
        qm_store_sum(call, i, sums[i] + bias, product.integer ? &requant : NULL, filter);
    }
    return QM_OK;
}

static int rank_of_weight(const qm_node *node)
{
    return qm_node_input(node, 1)->tensor.shape.rank;
}

static int axis_zero(const qm_node *node)
{
    (void)node;
    return 0;
}

static int axis_one(const qm_node *node)
{
    (void)node;
    return 1;
}

const qm_op qm_conv_ops[] = {
    QM_OP(Conv, 2, 3, conv_shape, conv, .in_float32 = true, .rank = rank_of_weight,
          .weight_axis = axis_zero),
    QM_OP(ConvTranspose, 2, 3, conv_transpose_shape, conv_transpose, .in_float32 = true,
          .rank = rank_of_weight, .weight_axis = axis_one),
    QM_OP(ConvInteger, 2, 4, conv_integer_shape, conv_integer, .type = qm_type_of_sums,
          .rank = rank_of_weight),
    QM_OP(QLinearConv, 8, 9, conv_shape, conv, .in_float32 = true, .type = qm_type_of_input_7,
          .rank = qm_rank_of_input),
    /* The engine makes these. Their inputs are QGemm's, so their output may be float. */
    QM_OP_IN("qmill", QConv, 5, 9, conv_shape, conv, .in_float32 = true, .type = qm_type_of_input_8,
             .rank = qm_rank_of_input),
    QM_OP_IN("qmill", QConvTranspose, 5, 9, conv_transpose_shape, conv_transpose,
             .in_float32 = true, .type = qm_type_of_input_8, .rank = qm_rank_of_input),
    {0},
};
