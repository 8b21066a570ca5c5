#include <string.h>

#include "kernels/harness.h"

/* Interleaved groups of channels, or any order at all. */
static int32_t *draw_sources(trial *t, size_t count)
{
    int32_t *sources = draw_ints(t, count, 0, (int32_t)count - 1);
    const size_t groups = draw_size(t, 0, 3, 2);
    for (size_t i = 0; groups > 0 && i < count; i++)
        sources[i] = (int32_t)((i % groups * (count / groups) + i / groups) % count);
    return sources;
}

static void shuffle(trial *t)
{
    const size_t size = draw_rarely(t, 3) ? 4 : 1, count = draw_size(t, QM_PIECE / size, 70, 116);
    const size_t rows = draw_size(t, 1, 9, 784), most = count * size + QM_PIECE;
    const int32_t *sources = draw_sources(t, count), *starts = draw_ints(t, rows, 0, 9);
    qm_piece *pieces = guarded(t, most * sizeof *pieces);
    const size_t cut = qm_cut_pieces(sources, count, size, pieces, most);
    EXPECT(cut > 0 && qm_cut_pieces(sources, count, size, pieces, cut - 1) == 0, "a wrong count");
    qm_cut_pieces(sources, count, size, pieces, cut);
    const uint8_t *x = draw_bytes(t, (count + 9) * size + QM_READ_AHEAD);
    uint8_t *y = exact_output(t, rows * count * size);
    MEASURE (t, rows * count)
        t->kernels.shuffle(&(qm_shuffle){rows, count * size, cut, size, pieces, starts}, x, y);
    for (size_t i = 0; i < rows * count; i++)
        EXPECT(memcmp(y + i * size, x + (size_t)(starts[i / count] + sources[i % count]) * size,
                      size) == 0,
               "element %zu is wrong", i);
}

static void interleave(trial *t)
{
    const size_t count = draw_size(t, 1, 200, 50176), stride = count + draw_size(t, 0, 5, 0);
    const uint8_t *x = draw_bytes(t, 2 * stride + count);
    uint8_t *y = exact_output(t, 3 * count);
    MEASURE (t, 3 * count)
        t->kernels.interleave(count, x, stride, y);
    for (size_t i = 0; i < 3 * count; i++)
        EXPECT(y[i] == x[i % 3 * stride + i / 3], "byte %zu is wrong", i);
}

static void transpose(trial *t)
{
    const size_t size = draw_rarely(t, 2) ? 1 : 4, rows = draw_size(t, 1, 40, 197),
                 columns = draw_size(t, 1, 40, 64), x_stride = columns + draw_size(t, 0, 3, 0),
                 y_stride = rows + draw_size(t, 0, 3, 0), count = (columns - 1) * y_stride + rows;
    const uint8_t *x = draw_bytes(t, ((rows - 1) * x_stride + columns) * size);
    uint8_t *y = exact_output(t, count * size), *wanted = guarded(t, count * size);
    MEASURE (t, rows * columns)
        qm_transpose(rows, columns, size, x, x_stride, y, y_stride);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            memcpy(wanted + (column * y_stride + row) * size, x + (row * x_stride + column) * size,
                   size);
    EXPECT(memcmp(y, wanted, count * size) == 0, "%zu by %zu is wrong", rows, columns);
}

static void copy_strided(trial *t)
{
    const size_t rows = draw_size(t, 1, 5, 112), bytes = draw_size(t, 1, 70, 9),
                 x_stride = draw_size(t, 0, 80, 6), y_stride = bytes + draw_size(t, 0, 3, 19),
                 count = (rows - 1) * y_stride + bytes;
    const uint8_t *x = draw_bytes(t, (rows - 1) * x_stride + bytes);
    uint8_t *y = exact_output(t, count), *wanted = guarded(t, count);
    MEASURE (t, rows * bytes)
        qm_copy_strided(rows, bytes, x, x_stride, y, y_stride);
    for (size_t row = 0; row < rows; row++)
        memcpy(wanted + row * y_stride, x + row * x_stride, bytes);
    EXPECT(memcmp(y, wanted, count) == 0, "rows of %zu bytes are wrong", bytes);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {{"shuffle", shuffle},
                                        {"interleave", interleave},
                                        {"transpose", transpose},
                                        {"copy_strided", copy_strided}};
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
