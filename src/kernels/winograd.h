/* A 3x3 convolution with a stride of 1, by Winograd's tiles. F(2x2, 3x3) takes 16 products for four
 * output pixels and F(4x4, 3x3) takes 36 for sixteen, where the plain way takes 9 for each.
 *
 * In integers, the filters' transform is scaled to whole numbers, by 4 or by 576, and the sums
 * wrap. The odd part of that factor has an inverse modulo 2^32, so only its low bits are lost, and
 * the sums are exactly those of gemm_u8. The transformed operands need 16 bits. So there is no
 * scalar form, and it exists only on instruction sets that add two such products to a lane.
 *
 * In floats, rounding errors are in proportion to the largest input of the tile. */
#ifndef QM_KERNELS_WINOGRAD_H
#define QM_KERNELS_WINOGRAD_H

#include "kernels/pack.h"

enum {
    QM_SMALL_TILE = 2,
    QM_LARGE_TILE = 4,
    QM_POINT_GAP = 32,
    QM_TILE_CENTRE = 128 /* is taken off the inputs */
};

static inline size_t qm_tile_points(size_t side)
{
    return (side + 2) * (side + 2);
}

/* The sum of products must fit in the bits that are left. */
static inline size_t qm_tile_most_channels(size_t side)
{
    return (INT32_MAX >> (side == QM_SMALL_TILE ? 2 : 6)) / (9 * QM_TILE_CENTRE * -INT8_MIN);
}

typedef struct {
    size_t side, count, channels;
    const void *const *inputs; /* [tile][point]: where its channel 0 is */
    void *const *outputs;      /* [tile][pixel]: where its channel 0 goes, or NULL */
    void *transformed; /* room for [point][tile][channel], as int16 or float, and the gaps */
    void *sums; /* room for a panel's columns at each point of each tile; aligned to a cache line */
} qm_tiles;

/* From one point to the next. The gap keeps them from falling into one set of the cache. */
static inline size_t qm_point_stride(const qm_tiles *tiles)
{
    return tiles->count * tiles->channels + QM_POINT_GAP;
}

/* The `columns` output channels from `channel` on. */
typedef struct {
    const void *weights;
    size_t columns, channel;
    const qm_requant *requant; /* for integers */
    qm_bounds bounds;          /* for floats */
} qm_tile_panel;

typedef struct qm_winograd {
    void (*transform)(const qm_tiles *tiles);
    void (*multiply)(const qm_kernels *kernels, const qm_tiles *tiles, const qm_tile_panel *panel);
    size_t width;         /* the filters in a panel */
    size_t channel_step;  /* the input's channels are a multiple of it */
    bool has_small_tiles; /* else they work, but do not pay */
} qm_winograd;

/* NULL if the instruction set has none. */
static inline const qm_winograd *qm_winograd_for(const qm_kernels *kernels, bool integer)
{
    return integer ? kernels->winograd_u8 : kernels->winograd_f32;
}

size_t qm_winograd_panel_bytes(const qm_filters *filters, size_t side, size_t width);
/* Packs up to `width` filters from `first` on. Integers become their biases and then
 * int16[point][channel / 2][filter][2]; floats become a panel of gemm_f32 for each point. */
void qm_pack_winograd_panel(const qm_filters *filters, size_t side, size_t width, size_t first,
                            void *panel);

#endif
