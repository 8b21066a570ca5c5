/* DFT and STFT, by one fast transform of any length, in double. The last axis of a signal holds a
 * real part and perhaps an imaginary one. */
#include <complex.h>
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"

enum { SIGNAL, DFT_LENGTH, DFT_AXIS };
enum { FRAME_STEP = 1, WINDOW, FRAME_LENGTH };

typedef struct {
    size_t length;
    double complex *roots; /* of unity */
    double complex *in, *out, *spare;
} transform;

static qm_status prepare(const qm_call *call, size_t length, bool inverse, transform *t)
{
    double complex *room = qm_arena_alloc(call->scratch, length, 4 * sizeof *room);
    if (!room)
        return QM_NOMEM(call->err);
    *t = (transform){length, room, room + length, room + 2 * length, room + 3 * length};
    for (size_t k = 0; k < length; k++) {
        const double angle = (inverse ? 2 : -2) * M_PI * (double)k / (double)length;
        t->roots[k] = cos(angle) + sin(angle) * I;
    }
    return QM_OK;
}

static size_t smallest_factor(size_t n)
{
    for (size_t factor = 2; factor * factor <= n; factor++)
        if (n % factor == 0)
            return factor;
    return n;
}

/* Cooley and Tukey's: transforms every `stride`th element of `in`, by splitting them again into
 * interleaved parts. */
static void fft(const transform *t, const double complex *in, size_t stride, double complex *out)
{
    const size_t n = t->length / stride;
    if (n <= 1) {
        out[0] = in[0];
        return;
    }
    const size_t parts = smallest_factor(n), size = n / parts;
    for (size_t part = 0; part < parts; part++)
        fft(t, in + part * stride, stride * parts, out + part * size);
    for (size_t k = 0; k < size; k++) {
        for (size_t part = 0; part < parts; part++)
            t->spare[part] = out[part * size + k];
        for (size_t bin = k; bin < n; bin += size) {
            out[bin] = t->spare[0];
            for (size_t part = 1, root = bin; part < parts; part++, root = (root + bin) % n)
                out[bin] += t->spare[part] * t->roots[root * stride];
        }
    }
}

static double complex load(const qm_tensor *x, size_t index)
{
    if (qm_dim(x, -1) == 1)
        return qm_tensor_double(x, index);
    return qm_tensor_double(x, 2 * index) + qm_tensor_double(x, 2 * index + 1) * I;
}

static void store(const qm_tensor *y, size_t index, double complex value)
{
    const size_t parts = qm_dim(y, -1);
    qm_store_double(y->dtype, y->data, index * parts, creal(value));
    if (parts == 2)
        qm_store_double(y->dtype, y->data, index * parts + 1, cimag(value));
}

static qm_status require_signal(const qm_call *call, int least_rank, int most_rank)
{
    const qm_tensor *x = call->in[SIGNAL];
    QM_TRY(qm_require_floats(call, 1));
    QM_TRY(qm_require_rank_between(call, SIGNAL, least_rank, most_rank));
    QM_REQUIRE(call, qm_dim(x, -1) == 1 || qm_dim(x, -1) == 2,
               "the signal has shape %s, but must end in 1 or 2", QM_SHAPE_OF(x));
    return QM_OK;
}

typedef struct {
    int axis;
    int64_t length;
    bool inverse, onesided;
} dft_settings;

static qm_status read_dft(const qm_call *call, dft_settings *s)
{
    const qm_shape *shape = &call->in[SIGNAL]->shape;
    int64_t axis = call->node->graph->module->opset < 20 ? qm_attr_int(call->node, "axis", 1) : -2;
    QM_TRY(require_signal(call, 2, QM_MAX_RANK));
    QM_TRY(qm_read_scalar(call, DFT_AXIS, INT64_MIN, &axis));
    QM_TRY(qm_resolve_axis(call, axis, shape->rank, &s->axis));
    QM_REQUIRE(call, s->axis < shape->rank - 1, "the last axis cannot be transformed");
    s->inverse = qm_attr_int(call->node, "inverse", 0) != 0;
    s->onesided = qm_attr_int(call->node, "onesided", 0) != 0;
    s->length = s->inverse && s->onesided ? 2 * (shape->dims[s->axis] - 1) : shape->dims[s->axis];
    return qm_read_scalar(call, DFT_LENGTH, 1, &s->length);
}

static qm_status dft_shape(const qm_call *call)
{
    dft_settings s;
    QM_TRY(read_dft(call, &s));
    qm_shape *shape = &call->out[0].shape;
    *shape = call->in[SIGNAL]->shape;
    shape->dims[s.axis] = s.onesided && !s.inverse ? s.length / 2 + 1 : s.length;
    shape->dims[shape->rank - 1] = s.onesided && s.inverse ? 1 : 2;
    return QM_OK;
}

static qm_status dft(const qm_call *call)
{
    const qm_tensor *x = call->in[SIGNAL], *y = call->out;
    dft_settings s;
    transform t;
    QM_TRY(read_dft(call, &s));
    QM_TRY(prepare(call, (size_t)s.length, s.inverse, &t));
    const qm_around view = qm_around_axis(x, s.axis);
    const size_t inner = view.inner / qm_dim(x, -1), bins = qm_dim(y, s.axis);
    const double scale = s.inverse ? 1 / (double)t.length : 1;
    for (size_t lane = 0; lane < view.outer * inner; lane++) {
        const size_t block = lane / inner, offset = lane % inner;
        for (size_t k = 0; k < t.length; k++) {
            if (s.inverse && s.onesided && k > t.length / 2)
                t.in[k] = conj(t.in[t.length - k]);
            else
                t.in[k] = k < view.size ? load(x, (block * view.size + k) * inner + offset) : 0;
        }
        fft(&t, t.in, 1, t.out);
        for (size_t k = 0; k < bins; k++)
            store(y, (block * bins + k) * inner + offset, t.out[k] * scale);
    }
    return QM_OK;
}

static qm_status read_frames(const qm_call *call, int64_t *step, int64_t *length)
{
    const qm_tensor *x = call->in[SIGNAL], *window = call->in[WINDOW];
    QM_TRY(require_signal(call, 3, 3));
    *step = 1;
    *length = (int64_t)(window ? qm_tensor_count(window) : qm_dim(x, 1));
    QM_TRY(qm_read_scalar(call, FRAME_STEP, 1, step));
    QM_TRY(qm_read_scalar(call, FRAME_LENGTH, 1, length));
    QM_REQUIRE(call, *length <= x->shape.dims[1],
               "a frame of %" PRId64 " does not fit a signal of shape %s", *length, QM_SHAPE_OF(x));
    return qm_require_count(call, WINDOW, (size_t)*length);
}

static qm_status stft_shape(const qm_call *call)
{
    int64_t step, length;
    QM_TRY(read_frames(call, &step, &length));
    const int64_t *dims = call->in[SIGNAL]->shape.dims;
    const int64_t bins = qm_attr_int(call->node, "onesided", 1) ? length / 2 + 1 : length;
    call->out[0].shape = (qm_shape){4, {dims[0], (dims[1] - length) / step + 1, bins, 2}};
    return QM_OK;
}

static qm_status stft(const qm_call *call)
{
    const qm_tensor *x = call->in[SIGNAL], *window = call->in[WINDOW], *y = call->out;
    int64_t step, length;
    transform t;
    QM_TRY(read_frames(call, &step, &length));
    QM_TRY(prepare(call, (size_t)length, false, &t));
    const size_t frames = qm_dim(y, 1), bins = qm_dim(y, 2);
    for (size_t frame = 0; frame < qm_dim(y, 0) * frames; frame++) {
        const size_t start = frame / frames * qm_dim(x, 1) + frame % frames * (size_t)step;
        for (size_t k = 0; k < t.length; k++)
            t.in[k] = load(x, start + k) * (window ? qm_tensor_double(window, k) : 1);
        fft(&t, t.in, 1, t.out);
        for (size_t k = 0; k < bins; k++)
            store(y, frame * bins + k, t.out[k]);
    }
    return QM_OK;
}

const qm_op qm_fourier_ops[] = {
    QM_OP(DFT, 1, 3, dft_shape, dft, .shape_inputs = QM_INPUT(DFT_LENGTH) | QM_INPUT(DFT_AXIS),
          .rank = qm_rank_of_input),
    QM_OP(STFT, 2, 4, stft_shape, stft,
          .shape_inputs = QM_INPUT(FRAME_STEP) | QM_INPUT(FRAME_LENGTH), .rank = qm_rank_four),
    {0},
};
