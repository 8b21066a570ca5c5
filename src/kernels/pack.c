#include "kernels/pack.h"

#include <float.h>

enum { LARGEST_PAIR = INT16_MAX / UINT8_MAX };

static size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

static size_t panel_bytes(const qm_filters *filters, qm_tile tile, size_t width)
{
    return width * (4 + qm_packed_depth(filters, tile) * (filters->integer ? 1 : sizeof(float)));
}

size_t qm_packed_depth(const qm_filters *filters, qm_tile tile)
{
    return round_up(filters->channels * filters->taps, tile.step);
}

size_t qm_panel_bytes(const qm_filters *filters, qm_tile tile)
{
    return round_up(panel_bytes(filters, tile, tile.columns), 4);
}

bool qm_pairs_are_safe(const qm_filters *filters)
{
    const qm_filters f = *filters;
    bool safe = true;
    for (size_t filter = 0; safe && filter < f.count; filter++) {
        for (size_t tap = 0, c = 0; tap < f.taps; tap++, c -= f.channels) {
            const size_t start = filter * f.filter_stride + tap;
            for (; c < f.channels; c += 2) {
                const size_t at = start + c * f.channel_stride;
                const int next = c + 1 < f.channels ? qm_integer_weight(&f, at + f.channel_stride)
                                 : tap + 1 < f.taps ? qm_integer_weight(&f, start + 1)
                                                    : 0;
                const int sum = qm_integer_weight(&f, at) + next;
                safe &= sum >= -LARGEST_PAIR && sum <= LARGEST_PAIR;
            }
        }
    }
    return safe;
}

static float float_bias(const qm_filters *filters, size_t filter)
{
    return filters->bias ? ((const float *)filters->bias)[filter] : 0;
}

/* Weight decay leaves subnormal weights behind, and each would cost a hundred cycles per use. */
static float float_weight(const qm_filters *filters, size_t index)
{
    const float weight = ((const float *)filters->weights)[index];
    return weight < FLT_MIN && weight > -FLT_MIN ? 0 : weight;
}

static void pack_integer_column(const qm_filters *filters, size_t filter, size_t column,
                                size_t width, size_t step, void *panel)
{
    const qm_filters f = *filters; /* a copy, which stores to bytes cannot alias */
    int8_t *group = (int8_t *)panel + 4 * width + column * step;
    uint32_t sum = 0;
    size_t in_group = 0;
    for (size_t tap = 0; tap < f.taps; tap++) {
        for (size_t c = 0; c < f.channels; c++) {
            if (in_group == step) {
                group += width * step;
                in_group = 0;
            }
            const int8_t weight =
                qm_integer_weight(&f, filter * f.filter_stride + c * f.channel_stride + tap);
            group[in_group++] = weight;
            sum += (uint32_t)weight;
        }
    }
    ((int32_t *)panel)[column] = qm_integer_bias(filters, filter, sum);
}

static void pack_float_columns(const qm_filters *filters, size_t first, size_t columns,
                               size_t width, float *panel)
{
    for (size_t column = 0; column < columns; column++)
        panel[column] = float_bias(filters, first + column);
    for (size_t c = 0; c < filters->channels; c++) {
        for (size_t tap = 0; tap < filters->taps; tap++) {
            float *row = panel + (1 + tap * filters->channels + c) * width;
            const size_t index = first * filters->filter_stride + c * filters->channel_stride + tap;
            for (size_t column = 0; column < columns; column++)
                row[column] = float_weight(filters, index + column * filters->filter_stride);
        }
    }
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
    for (size_t column = 0; column < columns; column++)
        pack_integer_column(filters, first + column, column, width, tile.step, panel);
}

size_t qm_depthwise_bytes(const qm_filters *filters, qm_block block)
{
    return round_up(filters->count, block.channels) * (1 + filters->taps) * 4;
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
        const size_t c = filter % block.channels, start = (filter - c) * (1 + filters->taps);
        if (filters->integer) {
            pack_integer_filter(filters, filter, block, (uint32_t *)packed + start);
            continue;
        }
        float *words = (float *)packed + start + c;
        words[0] = float_bias(filters, filter);
        for (size_t tap = 0; tap < filters->taps; tap++)
            words[(1 + tap) * block.channels] =
                float_weight(filters, filter * filters->filter_stride + tap);
    }
}
