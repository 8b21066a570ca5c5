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

/* Short runs are copied in one piece that may run over: what follows in the patch comes later. */
static void copy_run(uint8_t *to, const uint8_t *from, size_t bytes, const uint8_t *end)
{
    enum { PIECE = 32 };
    if (bytes <= PIECE && end - from >= PIECE)
        memcpy(to, from, PIECE);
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

static void gather_patch(const qm_patches *s, const uint8_t *image, const uint8_t *end, int64_t y,
                         int64_t x, uint8_t *patch)
{
    const qm_window_axis rows = s->rows, columns = s->columns;
    const size_t pixel_bytes = s->pixel_bytes, tap_bytes = s->tap_bytes;
    const size_t run_bytes = (size_t)columns.kernel * tap_bytes,
                 row_bytes = (size_t)columns.in * pixel_bytes;
    const int64_t left = x * columns.stride - columns.pad_before,
                  top = y * rows.stride - rows.pad_before;
    if (s->taps_adjoin && left >= 0 && left + columns.kernel <= columns.in && top >= 0 &&
        top + (rows.kernel - 1) * rows.dilation < rows.in) {
        const uint8_t *from = image + (size_t)top * row_bytes + (size_t)left * pixel_bytes;
        for (size_t ky = 0; ky < (size_t)rows.kernel; ky++)
            copy_run(patch + ky * run_bytes, from + ky * (size_t)rows.dilation * row_bytes,
                     run_bytes, end);
        return;
    }
    for (int64_t ky = 0; ky < rows.kernel; ky++) {
        const int64_t row = source(&rows, s->transposed, y, ky);
        for (int64_t kx = 0; kx < columns.kernel; kx++, patch += tap_bytes) {
            const int64_t column = source(&columns, s->transposed, x, kx);
            if (row < 0 || column < 0)
                memset(patch, s->padding, tap_bytes);
            else
                copy_run(patch, image + (size_t)row * row_bytes + (size_t)column * pixel_bytes,
                         tap_bytes, end);
        }
    }
}

void qm_gather_patches(const qm_patches *s, const uint8_t *input, size_t group, size_t first,
                       size_t count, uint8_t *patches, size_t stride)
{
    const qm_patches shape = *s; /* a copy, which stores to bytes cannot alias */
    const size_t image_bytes = (size_t)(s->rows.in * s->columns.in) * s->pixel_bytes;
    int64_t x = (int64_t)first % s->columns.out, y = (int64_t)first / s->columns.out % s->rows.out;
    const uint8_t *image =
        input + first / (size_t)(s->rows.out * s->columns.out) * image_bytes + group * s->tap_bytes;
    for (size_t i = 0; i < count; i++, x++) {
        if (x == shape.columns.out) {
            x = 0;
            y = (y + 1) % shape.rows.out;
            image += y == 0 ? image_bytes : 0;
        }
        gather_patch(&shape, image, input + shape.input_bytes, y, x, patches + i * stride);
    }
}
