#include "engine/steps/patches.h"

static qm_window_axis swap_sides(qm_window_axis axis)
{
    const int64_t in = axis.in;
    axis.in = axis.out;
    axis.out = in;
    return axis;
}

qm_patches qm_patches_of(const qm_tensor *input, const qm_window *window, size_t groups,
                         bool transposed, int padding)
{
    const qm_window_axis rows = window->axes[QM_HEIGHT], columns = window->axes[QM_WIDTH];
    const size_t pixel_bytes = window->channels * qm_dtype_size(input->dtype);
    return (qm_patches){.rows = transposed ? swap_sides(rows) : rows,
                        .columns = transposed ? swap_sides(columns) : columns,
                        .pixel_bytes = pixel_bytes,
                        .tap_bytes = pixel_bytes / groups,
                        .input_bytes = qm_tensor_bytes(input),
                        .padding = padding,
                        .transposed = transposed,
                        .taps_adjoin = !transposed && (columns.kernel == 1 ||
                                                       (groups == 1 && columns.dilation == 1))};
}

enum { SHORT_RUN = 16, LONG_RUN = 32 };

/* Short runs are copied in one piece that may run over: what follows in the patch comes later. */
static void copy_run(uint8_t *to, const uint8_t *from, size_t bytes, const uint8_t *end)
{
    if (bytes <= LONG_RUN && end - from >= LONG_RUN)
        memcpy(to, from, LONG_RUN);
    else
        memcpy(to, from, bytes);
}

/* The input position that `tap` of output position `at` reads, or a negative number. */
static int64_t source(const qm_window_axis *axis, bool transposed, int64_t at, int64_t tap)
{
    int64_t position = at * axis->stride + tap * axis->dilation - axis->pad_before;
    if (transposed) {
        position = at + axis->pad_before - tap * axis->dilation;
        position = position % axis->stride == 0 ? position / axis->stride : -1;
    }
    return position < axis->in ? position : -1;
}

/* Any patch, tap by tap. */
static void gather_taps(const qm_patches *s, const uint8_t *image, const uint8_t *end, int64_t y,
                        int64_t x, uint8_t *patch)
{
    const size_t pixel_bytes = s->pixel_bytes, tap_bytes = s->tap_bytes;
    for (int64_t ky = 0; ky < s->rows.kernel; ky++) {
        const int64_t row = source(&s->rows, s->transposed, y, ky);
        for (int64_t kx = 0; kx < s->columns.kernel; kx++, patch += tap_bytes) {
            const int64_t column = source(&s->columns, s->transposed, x, kx);
            if (row < 0 || column < 0)
                memset(patch, s->padding, tap_bytes);
            else
                copy_run(patch, image + (size_t)(row * s->columns.in + column) * pixel_bytes,
                         tap_bytes, end);
        }
    }
}

/* The patches of `count` pixels that reach past no edge. Each row of the kernel is copied as
 * `piece` bytes, which is a constant where this is inlined. */
static inline void copy_runs(const qm_patches *s, const uint8_t *from, size_t count, size_t piece,
                             uint8_t *patches, size_t stride)
{
    const size_t rows = (size_t)s->rows.kernel, bytes = (size_t)s->columns.kernel * s->tap_bytes;
    const size_t across = (size_t)s->columns.stride * s->pixel_bytes,
                 down = (size_t)(s->rows.dilation * s->columns.in) * s->pixel_bytes;
    for (size_t i = 0; i < count; i++, from += across, patches += stride)
        for (size_t row = 0; row < rows; row++)
            memcpy(patches + row * bytes, from + row * down, piece);
}

/* Gathers those of `count` pixels from (y, x) on that need no padding, and says how many. */
static size_t gather_inside(const qm_patches *s, const uint8_t *image, const uint8_t *end,
                            int64_t y, int64_t x, size_t count, uint8_t *patches, size_t stride)
{
    const qm_window_axis *rows = &s->rows, *columns = &s->columns;
    const int64_t left = x * columns->stride - columns->pad_before,
                  top = y * rows->stride - rows->pad_before,
                  bottom = top + (rows->kernel - 1) * rows->dilation,
                  spare = columns->in - columns->kernel - left;
    if (!s->taps_adjoin || left < 0 || spare < 0 || top < 0 || bottom >= rows->in)
        return 0;
    count = QM_MIN(count, (size_t)QM_MIN(spare / columns->stride + 1, columns->out - x));
    const uint8_t *from = image + (size_t)(top * columns->in + left) * s->pixel_bytes;
    const size_t bytes = (size_t)columns->kernel * s->tap_bytes;
    const bool has_slack =
        (size_t)(end - image) >= (size_t)((bottom + 1) * columns->in) * s->pixel_bytes + LONG_RUN;
    if (has_slack && bytes <= SHORT_RUN)
        copy_runs(s, from, count, SHORT_RUN, patches, stride);
    else if (has_slack && bytes <= LONG_RUN)
        copy_runs(s, from, count, LONG_RUN, patches, stride);
    else
        copy_runs(s, from, count, bytes, patches, stride);
    return count;
}

void qm_gather_patches(const qm_patches *s, const uint8_t *input, size_t group, size_t first,
                       size_t count, uint8_t *patches, size_t stride)
{
    const qm_patches shape = *s; /* a copy, which stores to bytes cannot alias */
    const size_t image_bytes = (size_t)(s->rows.in * s->columns.in) * s->pixel_bytes;
    int64_t x = (int64_t)first % s->columns.out, y = (int64_t)first / s->columns.out % s->rows.out;
    const uint8_t *image =
        input + first / (size_t)(s->rows.out * s->columns.out) * image_bytes + group * s->tap_bytes;
    const uint8_t *end = input + s->input_bytes;
    for (size_t i = 0, done; i < count; i += done, x += (int64_t)done) {
        if (x == shape.columns.out) {
            x = 0;
            y = (y + 1) % shape.rows.out;
            image += y == 0 ? image_bytes : 0;
        }
        done = gather_inside(&shape, image, end, y, x, count - i, patches + i * stride, stride);
        if (done == 0) {
            gather_taps(&shape, image, end, y, x, patches + i * stride);
            done = 1;
        }
    }
}
