/* Resize by interpolation. The filters are separable, so the axes are resized one at a time. */
#include <math.h>

#include "ops/resize.h"
#include "ops/rows.h"
#include "ops/stencil.h"

/* `width` taps for each output. Those whose first index is `outside` are extrapolated. */
typedef struct {
    qm_tap *taps;
    size_t width, count;
    float extrapolated;
} filter;

static const size_t outside = SIZE_MAX;

typedef struct {
    bool cubic, exclude_outside;
    float a;
    float squeeze; /* below 1 it widens the kernel, against aliasing */
} kernel;

static void place_taps(const kernel *k, float at, size_t in, qm_tap *taps, size_t width)
{
    const float below = floorf(at);
    const int64_t last = (int64_t)in - 1, first_offset = 1 - (int64_t)(width / 2);
    float sum = 0;
    for (size_t t = 0; t < width; t++) {
        const int64_t offset = first_offset + (int64_t)t, index = (int64_t)below + offset;
        const float distance = ((float)offset - (at - below)) * k->squeeze;
        float weight = k->cubic ? qm_cubic_weight(distance, k->a) : fmaxf(1 - fabsf(distance), 0);
        if (k->exclude_outside && (index < 0 || index > last))
            weight = 0;
        taps[t] = (qm_tap){index < 0 ? 0 : (size_t)QM_MIN(index, last), weight};
        sum += weight;
    }
    for (size_t t = 0; sum != 0 && t < width; t++)
        taps[t].weight /= sum;
}

static qm_status design(const qm_call *call, const qm_resize *resize, const qm_resize_axis *axis,
                        filter *f)
{
    const qm_node *node = call->node;
    const kernel k = {resize->mode == QM_RESIZE_CUBIC, qm_attr_int(node, "exclude_outside", 0) != 0,
                      qm_attr_float(node, "cubic_coeff_a", -0.75F),
                      qm_attr_int(node, "antialias", 0) ? fminf(axis->scale, 1) : 1};
    const size_t width = 2 * (size_t)ceilf((k.cubic ? 2.0F : 1.0F) / k.squeeze);
    *f = (filter){qm_arena_alloc(call->scratch, axis->out, width * sizeof(qm_tap)), width,
                  axis->out, qm_attr_float(node, "extrapolation_value", 0)};
    if (!f->taps)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < axis->out; i++) {
        float at;
        if (qm_resize_locate(resize, axis, i, &at))
            place_taps(&k, at, axis->in, f->taps + i * width, width);
        else
            f->taps[i * width].index = outside;
    }
    return QM_OK;
}

qm_status qm_resize_linear_taps(const qm_call *call, const qm_resize *resize,
                                const qm_resize_axis *axis, const qm_tap **taps)
{
    filter f;
    QM_TRY(design(call, resize, axis, &f));
    for (size_t i = 0; qm_resize_keeps(axis) && i < f.count; i++) {
        f.taps[2 * i] = (qm_tap){i, 1};
        f.taps[2 * i + 1] = (qm_tap){i, 0};
    }
    *taps = f.taps;
    return QM_OK;
}

static void filter_elements(const filter *f, const float *restrict x, float *restrict y)
{
    const qm_tap *taps = f->taps;
    for (size_t i = 0; i < f->count; i++, taps += f->width) {
        if (taps[0].index == outside) {
            y[i] = f->extrapolated;
            continue;
        }
        float sum = 0;
        for (const qm_tap *t = taps; t < taps + f->width; t += 2) /* the width is even */
            sum += t[0].weight * x[t[0].index] + t[1].weight * x[t[1].index];
        y[i] = sum;
    }
}

static void filter_rows(const filter *f, const float *x, float *y, size_t length)
{
    const qm_tap *taps = f->taps;
    for (size_t row = 0; row < f->count; row++, taps += f->width, y += length) {
        const bool inside = taps[0].index != outside;
        const float start = inside ? 0 : f->extrapolated;
        for (size_t i = 0; i < length; i++)
            y[i] = start;
        for (size_t t = 0; inside && t < f->width; t++)
            qm_add_scaled(y, x + taps[t].index * length, taps[t].weight, length);
    }
}

/* Replaces `image` by its resizing along one axis, in `room` or, for NULL, in scratch memory. */
static qm_status resize_axis(const qm_call *call, const qm_resize *resize, int axis,
                             qm_tensor *image, float *room)
{
    filter f;
    QM_TRY(design(call, resize, &resize->axes[axis], &f));
    const qm_around view = qm_around_axis(image, axis);
    const float *x = image->data;
    image->shape.dims[axis] = (int64_t)f.count;
    QM_TRY(qm_shape_check(&image->shape, call->err));
    float *y = image->data = room ? room : QM_NEW(call->scratch, float, qm_tensor_count(image));
    if (!y)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < view.outer; i++) {
        if (view.inner == 1)
            filter_elements(&f, x, y);
        else
            filter_rows(&f, x, y, view.inner);
        x += view.size * view.inner;
        y += f.count * view.inner;
    }
    return QM_OK;
}

/* NaN becomes `low`. */
static float round_into(float value, float low, float high)
{
    const float shift = 0x1.8p23F; /* adding it leaves no bits for a fraction */
    value = QM_MAX(value, low);
    value = QM_MIN(value, high);
    return value + shift - shift;
}

void qm_resize_narrow(qm_dtype dtype, void *to, const float *from, size_t count)
{
    if (dtype == QM_UINT8) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)round_into(from[i], 0, UINT8_MAX);
    } else if (dtype == QM_INT8) {
        for (size_t i = 0; i < count; i++)
            ((int8_t *)to)[i] = (int8_t)round_into(from[i], INT8_MIN, INT8_MAX);
    } else {
        const bool whole = !qm_dtype_is_float(dtype);
        for (size_t i = 0; i < count; i++)
            qm_store_double(dtype, to, i, whole ? rintf(from[i]) : from[i]);
    }
}

qm_status qm_resize_filter(const qm_call *call, const qm_resize *resize)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    const bool is_float32 = x->dtype == QM_FLOAT32;
    qm_tensor image = *x;
    if (!is_float32) {
        image.data = QM_NEW(call->scratch, float, qm_tensor_count(x));
        if (!image.data)
            return QM_NOMEM(call->err);
        qm_convert(QM_FLOAT32, image.data, x->dtype, x->data, qm_tensor_count(x));
    }
    int first = 0;
    while (qm_resize_keeps(&resize->axes[first]))
        first++;
    /* The last axis cannot be vectorized, so it goes first, before the others have grown. */
    for (int a = resize->rank - 1; a >= first; a--)
        if (!qm_resize_keeps(&resize->axes[a]))
            QM_TRY(resize_axis(call, resize, a, &image, a == first && is_float32 ? y->data : NULL));
    if (!is_float32)
        qm_resize_narrow(y->dtype, y->data, image.data, qm_tensor_count(y));
    return QM_OK;
}
