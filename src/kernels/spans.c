#include "kernels/spans.h"

/* Where a panel's parts start, in bytes. */
static size_t sums_offset(size_t depth, size_t columns)
{
    return columns * (sizeof(int32_t) + depth);
}

static size_t limits_offset(size_t depth, size_t columns)
{
    return sums_offset(depth, columns) +
           depth / QM_SPAN * columns * QM_SPAN_HALVES * sizeof(int16_t);
}

size_t qm_spans_bytes(size_t depth, size_t columns)
{
    return limits_offset(depth, columns) - sums_offset(depth, columns) +
           qm_span_room(depth) * sizeof(int32_t);
}

/* Sums one span, and returns its limit. Each step has one pair for each half of each column. */
static int32_t sum_span(const int8_t *restrict weights, size_t halves, int16_t *restrict sums)
{
    enum { STEPS = QM_SPAN / 2 / QM_SPAN_HALVES };
    int32_t most = 1;
    for (size_t half = 0; half < halves; half++) {
        int32_t sum = 0, energy = 0;
        for (size_t step = 0; step < STEPS; step++) {
            const int8_t *pair = weights + 2 * (step * halves + half);
            sum += pair[0] + pair[1];
            energy += pair[0] * pair[0] + pair[1] * pair[1];
        }
        sums[half] = (int16_t)sum;
        most = energy > most ? energy : most;
    }
    return INT16_MAX * INT16_MAX / most;
}

void qm_pack_spans(size_t depth, size_t columns, void *panel)
{
    const size_t halves = columns * QM_SPAN_HALVES;
    int8_t *bytes = panel;
    int16_t *sums = (void *)(bytes + sums_offset(depth, columns));
    int32_t *limits = (void *)(bytes + limits_offset(depth, columns));
    for (size_t span = 0; span < depth / QM_SPAN; span++)
        limits[span] =
            sum_span(bytes + sums_offset(span * QM_SPAN, columns), halves, sums + span * halves);
}

bool qm_spans_pay(size_t depth, size_t columns, const void *panel, size_t rows,
                  const int32_t *energies, size_t stride)
{
    const int32_t *limits = (const void *)((const int8_t *)panel + limits_offset(depth, columns));
    size_t loud = 0;
    for (size_t span = 0; span < depth / QM_SPAN; span++) {
        bool any = false;
        for (size_t row = 0; row < rows; row++)
            any |= energies[row * stride + span] > limits[span];
        loud += any;
    }
    return rows > 1 && 3 * loud < depth / QM_SPAN;
}
