#include "engine/steps/patches.h"

#include "kernels/kernels.h"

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
                        .padding = padding,
                        .transposed = transposed,
                        .taps_adjoin = !transposed && (columns.kernel == 1 ||
                                                       (groups == 1 && columns.dilation == 1))};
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

/* Pixels of one output row, and where their patches go. */
typedef struct {
    int64_t x, count;
    uint8_t *patches;
    size_t stride;
} stretch;

static void pad_runs(const qm_patches *s, size_t bytes, stretch to)
{
    enum { SHORT_RUN = 64 };
    uint8_t padding[SHORT_RUN];
    if (bytes <= SHORT_RUN)
        qm_copy_strided((size_t)to.count, bytes, memset(padding, s->padding, sizeof padding), 0,
                        to.patches, to.stride);
    for (size_t i = 0; bytes > SHORT_RUN && i < (size_t)to.count; i++)
        memset(to.patches + i * to.stride, s->padding, bytes);
}

/* A run of `taps` pixels from column `left` on, which may reach past either edge. */
static void gather_edge(const qm_patches *s, const uint8_t *line, int64_t left, int64_t taps,
                        uint8_t *run)
{
    const int64_t first = QM_MAX(left, 0), end = QM_MIN(left + taps, s->columns.in);
    if (end - first < taps)
        memset(run, s->padding, (size_t)taps * s->tap_bytes);
    if (first < end)
        memcpy(run + (size_t)(first - left) * s->tap_bytes, line + (size_t)first * s->pixel_bytes,
               (size_t)(end - first) * s->tap_bytes);
}

/* For each pixel, the run of `taps` from `tap` on of one row of the kernel. */
static void gather_runs(const qm_patches *s, const uint8_t *line, int64_t tap, int64_t taps,
                        stretch to)
{
    const qm_window_axis *axis = &s->columns;
    const int64_t left = to.x * axis->stride + tap * axis->dilation - axis->pad_before;
    int64_t first = 0, end = to.count;
    for (; first < end && left + first * axis->stride < 0; first++)
        gather_edge(s, line, left + first * axis->stride, taps,
                    to.patches + (size_t)first * to.stride);
    for (; first < end && left + (end - 1) * axis->stride + taps > axis->in; end--)
        gather_edge(s, line, left + (end - 1) * axis->stride, taps,
                    to.patches + (size_t)(end - 1) * to.stride);
    if (first < end)
        qm_copy_strided((size_t)(end - first), (size_t)taps * s->tap_bytes,
                        line + (size_t)(left + first * axis->stride) * s->pixel_bytes,
                        (size_t)axis->stride * s->pixel_bytes,
                        to.patches + (size_t)first * to.stride, to.stride);
}

/* A tap of a transposed convolution meets the input at every so many pixels, and padding between.
 */
static void gather_transposed(const qm_patches *s, const uint8_t *line, int64_t tap, stretch to)
{
    const qm_window_axis *axis = &s->columns;
    pad_runs(s, s->tap_bytes, to);
    int64_t first = 0, column = -1;
    while (first < to.count && (column = source(axis, true, to.x + first, tap)) < 0)
        first++;
    if (column >= 0)
        qm_copy_strided(
            (size_t)QM_MIN((to.count - first - 1) / axis->stride + 1, axis->in - column),
            s->tap_bytes, line + (size_t)column * s->pixel_bytes, s->pixel_bytes,
            to.patches + (size_t)first * to.stride, (size_t)axis->stride * to.stride);
}

static void gather_stretch(const qm_patches *s, const uint8_t *image, int64_t y, stretch to)
{
    const int64_t taps = s->taps_adjoin ? s->columns.kernel : 1;
    const size_t run_bytes = (size_t)taps * s->tap_bytes;
    for (int64_t ky = 0; ky < s->rows.kernel; ky++) {
        const int64_t row = source(&s->rows, s->transposed, y, ky);
        const uint8_t *line = image + (size_t)(QM_MAX(row, 0) * s->columns.in) * s->pixel_bytes;
        for (int64_t kx = 0; kx < s->columns.kernel; kx += taps, to.patches += run_bytes) {
            if (row < 0)
                pad_runs(s, run_bytes, to);
            else if (s->transposed)
                gather_transposed(s, line, kx, to);
            else
                gather_runs(s, line, kx, taps, to);
        }
    }
}

void qm_gather_patches(const qm_patches *s, const uint8_t *input, size_t group, size_t first,
                       size_t count, uint8_t *patches, size_t stride)
{
    const size_t width = (size_t)s->columns.out, height = (size_t)s->rows.out;
    const size_t image_bytes = (size_t)(s->rows.in * s->columns.in) * s->pixel_bytes;
    for (size_t at = first, done; at < first + count; at += done) {
        const size_t x = at % width, line = at / width;
        done = QM_MIN(width - x, first + count - at);
        gather_stretch(
            s, input + line / height * image_bytes + group * s->tap_bytes, (int64_t)(line % height),
            (stretch){(int64_t)x, (int64_t)done, patches + (at - first) * stride, stride});
    }
}
