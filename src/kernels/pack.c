#include "kernels/pack.h"

#include <float.h>

enum { LARGEST_PAIR = INT16_MAX / UINT8_MAX };

static size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

static size_t panel_bytes(const qm_filters *filters, qm_tile tile, size_t width)
{
    const size_t depth = qm_packed_depth(filters, tile);
    return width * (4 + depth * (filters->integer ? 1 : sizeof(float))) +
           (tile.has_spans ? qm_spans_bytes(depth, width) : 0);
}

size_t qm_packed_depth(const qm_filters *filters, qm_tile tile)
{
    return round_up(filters->channels * filters->taps, tile.step);
}

size_t qm_panel_bytes(const qm_filters *filters, qm_tile tile)
{
    return round_up(panel_bytes(filters, tile, tile.columns), 4);
}

/* The functions that take `count` filters need their weights to adjoin, and read them together.
 * They are inlined once more for a single filter. */
#define INLINE __attribute__((always_inline)) static inline

INLINE int any_unsafe(const qm_filters *f, size_t first, size_t second, size_t count)
{
    int unsafe = 0;
    for (size_t i = 0; i < count; i++) {
        const int sum = qm_integer_weight(f, first + i) + qm_integer_weight(f, second + i);
        unsafe |= sum < -LARGEST_PAIR || sum > LARGEST_PAIR;
    }
    return unsafe;
}

INLINE bool are_safe_from(const qm_filters *filters, size_t first, size_t count)
{
    const qm_filters f = *filters;
    int unsafe = 0;
    for (size_t tap = 0, c = 0; tap < f.taps; tap++, c -= f.channels) {
        const size_t start = first * f.filter_stride + tap;
        for (; c + 1 < f.channels; c += 2)
            unsafe |= any_unsafe(&f, start + c * f.channel_stride,
                                 start + (c + 1) * f.channel_stride, count);
        if (c < f.channels && tap + 1 < f.taps) /* the last channel pairs with the next tap */
            unsafe |= any_unsafe(&f, start + c * f.channel_stride, start + 1, count);
        c += c < f.channels ? 2 : 0;
    }
    return !unsafe;
}

bool qm_pairs_are_safe(const qm_filters *filters)
{
    if (filters->filter_stride == 1)
        return are_safe_from(filters, 0, filters->count);
    for (size_t filter = 0; filter < filters->count; filter++)
        if (!are_safe_from(filters, filter, 1))
            return false;
    return true;
}

static float float_bias(const qm_filters *filters, size_t filter)
{
    return filters->bias ? ((const float *)filters->bias)[filter] : 0;
}

/* Weight decay leaves subnormal weights behind, and each would cost a hundred cycles per use. */
static float flush(float weight)
{
    return __builtin_fabsf(weight) < FLT_MIN ? 0 : weight;
}

/* `column` is the place of filter `first` in the panel. */
INLINE void pack_integer_columns(const qm_filters *filters, size_t first, size_t count,
                                 size_t column, size_t width, size_t step, void *panel,
                                 uint32_t *restrict sums)
{
    const qm_filters f = *filters; /* a copy, which stores to bytes cannot alias */
    int8_t *group = (int8_t *)panel + 4 * width + column * step;
    size_t in_group = 0;
    for (size_t tap = 0; tap < f.taps; tap++) {
        for (size_t c = 0; c < f.channels; c++, in_group++) {
            if (in_group == step) {
                group += width * step;
                in_group = 0;
            }
            const size_t start = first * f.filter_stride + c * f.channel_stride + tap;
            for (size_t i = 0; i < count; i++) {
                const int8_t weight = qm_integer_weight(&f, start + i);
                group[i * step + in_group] = weight;
                sums[i] += (uint32_t)weight;
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        ((int32_t *)panel)[column + i] = qm_integer_bias(filters, first + i, sums[i]);
}

static void gather_floats(const float *restrict from, size_t stride, size_t count,
                          float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i * stride];
}

static void pack_float_columns(const qm_filters *filters, size_t first, size_t columns,
                               size_t width, float *panel)
{
    for (size_t column = 0; column < columns; column++)
        panel[column] = float_bias(filters, first + column);
    const qm_filters f = *filters;
    const float *weights = (const float *)f.weights + first * f.filter_stride;
    float *rows = panel + width;
    if (f.taps == 1 && f.channel_stride == 1)
        qm_transpose(columns, f.channels, sizeof *rows, weights, f.filter_stride, rows, width);
    else
        for (size_t c = 0; c < f.channels; c++)
            for (size_t tap = 0; tap < f.taps; tap++)
                gather_floats(weights + c * f.channel_stride + tap, f.filter_stride, columns,
                              rows + (tap * f.channels + c) * width);
    for (size_t i = 0; i < f.taps * f.channels * width; i++)
        rows[i] = flush(rows[i]);
}

void qm_pack_panel(const qm_filters *filters, size_t first, qm_tile tile, void *panel)
{
    const size_t left = filters->count - first;
    const size_t columns = left < tile.columns ? left : tile.columns;
    const size_t width = round_up(columns, tile.lanes);
    __builtin_memset(panel, 0, panel_bytes(filters, tile, width));
    if (!filters->integer) {
        pack_float_columns(filters, first, columns, width, panel);
        return;
    }
    if (filters->filter_stride == 1)
        pack_integer_columns(filters, first, columns, 0, width, tile.step, panel,
                             (uint32_t[UINT8_MAX]){0});
    for (size_t i = 0; filters->filter_stride != 1 && i < columns; i++)
        pack_integer_columns(filters, first + i, 1, i, width, tile.step, panel, &(uint32_t){0});
    if (tile.has_spans)
        qm_pack_spans(qm_packed_depth(filters, tile), width, panel);
}

static size_t channel_bytes(const qm_filters *filters, qm_block block)
{
    return 4 + filters->taps * (block.order == QM_BLOCK_BYTES ? 1 : 4);
}

size_t qm_depthwise_bytes(const qm_filters *filters, qm_block block)
{
    return round_up(filters->count, block.channels) * channel_bytes(filters, block);
}

static size_t word_of(qm_block block, size_t c)
{
    if (block.order == QM_BLOCK_TAP_PAIRS)
        return c % 16 / 8 * 16 + c % 2 * 8 + c / 16 * 4 + c % 8 / 2;
    return block.order == QM_BLOCK_SPREAD ? c % 4 * (block.channels / 4) + c / 4 : c;
}

static void pack_integer_filter(const qm_filters *filters, size_t filter, qm_block block,
                                uint32_t *words)
{
    const size_t c = filter % block.channels;
    words += word_of(block, c);
    uint32_t sum = 0;
    for (size_t tap = 0; tap < filters->taps; tap++) {
        const uint32_t weight =
            (uint32_t)qm_integer_weight(filters, filter * filters->filter_stride + tap);
        if (block.order == QM_BLOCK_TAP_PAIRS)
            words[(1 + tap / 2) * block.channels] |= (weight & 0xffff) << tap % 2 * 16;
        else if (block.order == QM_BLOCK_BYTES)
            ((uint8_t *)(words - c + block.channels))[tap * block.channels + c] = (uint8_t)weight;
        else
            words[(1 + tap) * block.channels] =
                block.order == QM_BLOCK_SPREAD ? (weight & 0xff) << c % 4 * 8 : weight;
        sum += weight;
    }
    words[0] = (uint32_t)qm_integer_bias(filters, filter, sum);
}

void qm_pack_depthwise(const qm_filters *filters, qm_block block, void *packed)
{
    __builtin_memset(packed, 0, qm_depthwise_bytes(filters, block));
    for (size_t filter = 0; filter < filters->count; filter++) {
        const size_t c = filter % block.channels;
        const size_t start = (filter - c) * channel_bytes(filters, block) / 4;
        if (filters->integer) {
            pack_integer_filter(filters, filter, block, (uint32_t *)packed + start);
            continue;
        }
        float *words = (float *)packed + start + c;
        words[0] = float_bias(filters, filter);
        for (size_t tap = 0; tap < filters->taps; tap++)
            words[(1 + tap) * block.channels] =
                flush(((const float *)filters->weights)[filter * filters->filter_stride + tap]);
    }
}
