/* Operators that put what a sliding window took back into an image: MaxUnpool and Col2Im. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/window.h"

enum { X, INDICES, OUTPUT_SHAPE };

static qm_status read_setting(const qm_call *call, const char *name, size_t count, size_t index,
                              int64_t least, int64_t *value)
{
    const qm_ints list = qm_attr_ints(call->node, name);
    QM_REQUIRE(call, list.count == 0 || list.count == count, "%s has %zu entries, but needs %zu",
               name, list.count, count);
    *value = list.count ? list.items[index] : least;
    QM_REQUIRE(call, *value >= least && *value <= INT32_MAX, "%s has the entry %" PRId64, name,
               *value);
    return QM_OK;
}

static qm_status unpool_axis(const qm_call *call, size_t axes, size_t axis, int64_t *size)
{
    int64_t kernel, stride, before, after;
    QM_TRY(read_setting(call, "kernel_shape", axes, axis, 1, &kernel));
    QM_TRY(read_setting(call, "strides", axes, axis, 1, &stride));
    QM_TRY(read_setting(call, "pads", 2 * axes, axis, 0, &before));
    QM_TRY(read_setting(call, "pads", 2 * axes, axes + axis, 0, &after));
    QM_REQUIRE(call, *size <= INT32_MAX, "the input is too large");
    *size = (*size - 1) * stride + kernel - before - after;
    return QM_OK;
}

static qm_status max_unpool_shape(const qm_call *call)
{
    qm_shape *shape = &call->out[0].shape;
    *shape = call->in[X]->shape;
    const size_t rank = (size_t)shape->rank;
    QM_TRY(qm_require_rank_between(call, X, 2, QM_MAX_RANK));
    QM_TRY(qm_require_dims(call, INDICES, *shape));
    QM_TRY(qm_require_count(call, OUTPUT_SHAPE, rank));
    for (size_t a = 0; a < rank; a++) {
        if (call->in[OUTPUT_SHAPE])
            shape->dims[a] = qm_tensor_int(call->in[OUTPUT_SHAPE], a);
        else if (a >= 2)
            QM_TRY(unpool_axis(call, rank - 2, a - 2, &shape->dims[a]));
    }
    return QM_OK;
}

static qm_status max_unpool(const qm_call *call)
{
    const size_t size = qm_dtype_size(call->in[X]->dtype), places = qm_tensor_count(call->out);
    const char *x = call->in[X]->data;
    char *y = memset(call->out[0].data, 0, places * size);
    for (size_t i = 0; i < qm_tensor_count(call->in[X]); i++) {
        size_t place;
        QM_TRY(qm_read_index(call, INDICES, i, places, &place));
        memcpy(y + place * size, x + i * size, size);
    }
    return QM_OK;
}

enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };

/* A tensor without data, of shape [1, 1] followed by the entries of an input. */
static qm_status read_plane(const qm_call *call, size_t input, qm_tensor *plane)
{
    const size_t axes = qm_tensor_count(call->in[input]);
    if (axes > QM_WINDOW_AXES)
        return QM_UNSUPPORTED(call, "images of more than %d axes are not supported",
                              QM_WINDOW_AXES);
    *plane = (qm_tensor){.shape = {2, {1, 1}}};
    for (size_t a = 0; a < axes; a++)
        plane->shape.dims[plane->shape.rank++] = qm_tensor_int(call->in[input], a);
    return qm_shape_check(&plane->shape, call->err);
}

/* The window of the convolution whose patches the columns are. */
static qm_status read_window(const qm_call *call, qm_window *window, qm_shape *result)
{
    qm_tensor image, block;
    QM_TRY(read_plane(call, IMAGE_SHAPE, &image));
    QM_TRY(read_plane(call, BLOCK_SHAPE, &block));
    qm_call convolution = *call;
    convolution.in = (const qm_tensor *[]){&image};
    QM_TRY(qm_window_of(&convolution, &block, window));
    const qm_tensor *columns = call->in[COLUMNS];
    QM_TRY(qm_require_dims(call, COLUMNS, QM_DIMS(QM_ANY, QM_ANY, window->out_size)));
    QM_REQUIRE(call, qm_dim(columns, 1) % window->taps == 0,
               "columns of shape %s do not hold blocks of %zu", QM_SHAPE_OF(columns), window->taps);
    *result = image.shape;
    result->dims[0] = columns->shape.dims[0];
    result->dims[1] = columns->shape.dims[1] / (int64_t)window->taps;
    return QM_OK;
}

static qm_status col2im_shape(const qm_call *call)
{
    qm_window window;
    QM_TRY(qm_require_floats(call, 1));
    return read_window(call, &window, &call->out[0].shape);
}

static qm_status col2im(const qm_call *call)
{
    qm_window window;
    qm_shape shape;
    QM_TRY(read_window(call, &window, &shape));
    int64_t *places = QM_NEW(call->scratch, int64_t, window.taps);
    if (!places)
        return QM_NOMEM(call->err);
    const size_t planes = qm_shape_span(&shape, 0, 2);
    const float *x = call->in[COLUMNS]->data;
    float *y = memset(call->out[0].data, 0, qm_tensor_bytes(call->out));
    for (size_t at = 0; at < window.out_size; at++) {
        qm_window_taps(&window, at, places);
        for (size_t plane = 0; plane < planes; plane++)
            for (size_t tap = 0; tap < window.taps; tap++)
                if (places[tap] >= 0)
                    y[plane * window.in_size + (size_t)places[tap]] +=
                        x[(plane * window.taps + tap) * window.out_size + at];
    }
    return QM_OK;
}

static int col2im_rank(const qm_node *node)
{
    const qm_tensor *image = qm_value_constant(qm_node_input(node, IMAGE_SHAPE));
    return image ? 2 + (int)QM_MIN(qm_tensor_count(image), QM_MAX_RANK) : QM_UNKNOWN;
}

const qm_op qm_unpool_ops[] = {
    QM_OP(MaxUnpool, 2, 3, max_unpool_shape, max_unpool, .shape_inputs = QM_INPUT(OUTPUT_SHAPE),
          .index_inputs = QM_INPUT(INDICES), .rank = qm_rank_of_input),
    QM_OP(Col2Im, 3, 3, col2im_shape, col2im,
          .shape_inputs = QM_INPUT(IMAGE_SHAPE) | QM_INPUT(BLOCK_SHAPE), .in_float32 = true,
          .rank = col2im_rank),
    {0},
};
