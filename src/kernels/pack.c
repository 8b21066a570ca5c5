#include "kernels/pack.h"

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
    uint16_t unsafe = 0; /* narrow, to fill a vector */
    for (size_t i = 0; i < count; i++) {
        const int16_t sum =
            (int16_t)(qm_integer_weight(f, first + i) + qm_integer_weight(f, second + i));
        unsafe |= (uint16_t)((LARGEST_PAIR + sum) | (LARGEST_PAIR - sum));
    }
    return unsafe >> 15;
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

/* ONNX's order, with an even number of channels: a pair's weights are `taps` apart. */
INLINE bool are_safe_in_order(const qm_filters *filters, size_t taps)
{
    const qm_filters f = *filters;
    int unsafe = 0;
    for (size_t at = 0; at < f.count * f.filter_stride; at += 2 * taps)
        unsafe |= any_unsafe(&f, at, at + taps, taps);
    return !unsafe;
}

static bool is_in_order(const qm_filters *f, size_t step)
{
    return f->channels % step == 0 && f->channel_stride == f->taps;
}

bool qm_pairs_are_safe(const qm_filters *filters)
{
    if (is_in_order(filters, 2) && filters->filter_stride == filters->channels * filters->taps)
        return filters->taps == 1       ? are_safe_in_order(filters, 1)
               : filters->taps == 3 * 3 ? are_safe_in_order(filters, 3 * 3)
                                        : are_safe_in_order(filters, filters->taps);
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

/* Each `step` of a filter's weights is `stride` after the last. */
static void pack_any_filter(const qm_filters *filters, size_t filter, size_t step, size_t stride,
                            int8_t *out, int32_t *bias)
{
    const qm_filters f = *filters; /* a copy, which stores to bytes cannot alias */
    uint32_t sum = 0;
    for (size_t tap = 0, in_step = 0; tap < f.taps; tap++) {
        for (size_t c = 0; c < f.channels; c++, in_step++) {
            if (in_step == step) {
                out += stride;
                in_step = 0;
            }
            out[in_step] =
                qm_integer_weight(&f, filter * f.filter_stride + c * f.channel_stride + tap);
            sum += (uint32_t)out[in_step];
        }
    }
    *bias = qm_integer_bias(filters, filter, sum);
}

/* The two usual orders of weights are packed by loops that become vectors. */
INLINE void pack_filter_in_order(const qm_filters *filters, size_t filter, size_t taps, size_t step,
                                 size_t stride, int8_t *restrict out, int32_t *bias)
{
    const qm_filters f = *filters;
    const size_t start = filter * f.filter_stride;
    uint32_t sum = 0;
    for (size_t i = 0; i < f.channels * taps; i++)
        sum += (uint32_t)qm_integer_weight(&f, start + i);
    *bias = qm_integer_bias(filters, filter, sum);
    const uint8_t *weights = (const uint8_t *)f.weights + start;
    for (size_t tap = 0; tap < taps; tap++) {
        for (size_t c = 0; c < f.channels; c += step, out += stride) {
            union {
                uint8_t bytes[4];
                uint32_t word;
            } group = {0};
            for (size_t i = 0; i < step; i++)
                group.bytes[i] = weights[(c + i) * taps + tap];
            group.word ^= f.is_unsigned ? 0x80808080 : 0;
            __builtin_memcpy(out, &group, step);
        }
    }
}

/* `taken` channels from `c` on, for the step of each column. */
INLINE void pack_step(const qm_filters *f, size_t first, size_t count, size_t c, size_t taken,
                      size_t step, int8_t *restrict out, uint32_t *restrict sums)
{
    for (size_t column = 0; column < count; column++) {
        int16_t sum = 0;
        for (size_t i = 0; i < taken; i++) {
            const int8_t weight =
                qm_integer_weight(f, first + (c + i) * f->channel_stride + column);
            out[column * step + i] = weight;
            sum = (int16_t)(sum + weight);
        }
        sums[column] += (uint32_t)sum;
    }
}

INLINE void pack_rows(const qm_filters *filters, size_t first, size_t count, size_t width,
                      size_t step, int32_t *panel)
{
    const qm_filters f = *filters;
    int8_t *out = (int8_t *)(panel + width);
    uint32_t sums[UINT8_MAX];
    __builtin_memset(sums, 0, count * sizeof *sums);
    size_t c = 0;
    for (; c + step <= f.channels; c += step, out += width * step)
        pack_step(&f, first, count, c, step, step, out, sums);
    for (; c < f.channels; c++, out++)
        pack_step(&f, first, count, c, 1, step, out, sums);
    for (size_t column = 0; column < count; column++)
        panel[column] = qm_integer_bias(filters, first + column, sums[column]);
}

INLINE void pack_integers(const qm_filters *f, size_t first, size_t count, size_t width,
                          size_t step, int32_t *panel)
{
    if (f->filter_stride == 1 && f->taps == 1) {
        pack_rows(f, first, count, width, step, panel);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int8_t *out = (int8_t *)(panel + width) + i * step;
        if (!is_in_order(f, step))
            pack_any_filter(f, first + i, step, width * step, out, panel + i);
        else if (f->taps == 1)
            pack_filter_in_order(f, first + i, 1, step, width * step, out, panel + i);
        else
            pack_filter_in_order(f, first + i, f->taps, step, width * step, out, panel + i);
    }
}

INLINE void gather_floats(const float *from, size_t stride, size_t count, float *to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = qm_flush(from[i * stride]);
}

static void pack_float_columns(const qm_filters *filters, size_t first, size_t columns,
                               size_t width, float *panel)
{
    for (size_t column = 0; column < columns; column++)
        panel[column] = float_bias(filters, first + column);
    const qm_filters f = *filters;
    const float *weights = (const float *)f.weights + first * f.filter_stride;
    float *rows = panel + width;
    if (f.taps == 1 && f.channel_stride == 1) {
        qm_transpose(columns, f.channels, sizeof *rows, weights, f.filter_stride, rows, width);
        gather_floats(rows, 1, f.channels * width, rows);
        return;
    }
    for (size_t c = 0; c < f.channels; c++) {
        for (size_t tap = 0; tap < f.taps; tap++) {
            const float *from = weights + c * f.channel_stride + tap;
            float *to = rows + (tap * f.channels + c) * width;
            if (f.filter_stride == 1)
                gather_floats(from, 1, columns, to);
            else
                gather_floats(from, f.filter_stride, columns, to);
        }
    }
}

void qm_pack_panel(const qm_filters *filters, size_t first, qm_tile tile, void *panel)
{
    const size_t left = filters->count - first;
    const size_t columns = left < tile.columns ? left : tile.columns;
    const size_t width = round_up(columns, tile.lanes);
    if (filters->integer || columns < width)
        __builtin_memset(panel, 0, panel_bytes(filters, tile, width));
    if (!filters->integer) {
        pack_float_columns(filters, first, columns, width, panel);
        return;
    }
    if (tile.step == 4)
        pack_integers(filters, first, columns, width, 4, panel);
    else if (tile.step == 2)
        pack_integers(filters, first, columns, width, 2, panel);
    else
        pack_integers(filters, first, columns, width, 1, panel);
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
    return block.order == QM_BLOCK_NIBBLES ? c % 16 / 4 * 8 + c / 16 * 4 + c % 4 : c;
}

/* A row has the low parts of channels 0 to 7 and 16 to 23, their high parts, and then the rest. */
static void place_nibbles(int32_t weight, size_t c, size_t tap, int8_t *row)
{
    const int32_t high = (weight + 8) >> 4;
    row += c % 16 / 8 * 64 + c / 16 * 16 + c % 8 * 2 + tap % 2;
    row[0] = (int8_t)(weight - 16 * high);
    row[32] = (int8_t)high;
}

/* Packs it as channel `c` of a block. */
static void pack_integer_filter(const qm_filters *filters, size_t filter, qm_block block, size_t c,
                                uint32_t *words)
{
    uint32_t sum = 0, *rows = words + block.channels;
    for (size_t tap = 0; tap < filters->taps; tap++) {
        const uint32_t weight =
            (uint32_t)qm_integer_weight(filters, filter * filters->filter_stride + tap);
        if (block.order == QM_BLOCK_NIBBLES)
            place_nibbles((int32_t)weight, c, tap, (int8_t *)(rows + tap / 2 * block.channels));
        else
            ((uint8_t *)rows)[tap * block.channels + c] = (uint8_t)weight;
        sum += weight;
    }
    words[word_of(block, c)] = (uint32_t)qm_integer_bias(filters, filter, sum);
}

void qm_pack_depthwise(const qm_filters *filters, qm_block block, void *packed)
{
    __builtin_memset(packed, 0, qm_depthwise_bytes(filters, block));
    for (size_t filter = 0; filter < filters->count; filter++) {
        const size_t c = filter % block.channels;
        const size_t start = (filter - c) * channel_bytes(filters, block) / 4;
        if (filters->integer) {
            const size_t half = block.channels / 2;
            pack_integer_filter(filters, filter, block, c, (uint32_t *)packed + start);
            if (block.order == QM_BLOCK_NIBBLES && filters->count - (filter - c) <= half)
                pack_integer_filter(filters, filter, block, c + half, (uint32_t *)packed + start);
            continue;
        }
        float *words = (float *)packed + start + c;
        words[0] = float_bias(filters, filter);
        for (size_t tap = 0; tap < filters->taps; tap++)
            words[(1 + tap) * block.channels] =
                qm_flush(((const float *)filters->weights)[filter * filters->filter_stride + tap]);
    }
}
