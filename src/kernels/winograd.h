/* A 3x3 convolution with a stride of 1, by Winograd's tiles. F(2x2, 3x3) takes 16 products for four
 * output pixels and F(4x4, 3x3) takes 36 for sixteen, where the plain way takes 9 for each.
 *
 * The filters' transform is scaled to whole numbers, by 4 or by 576, and the sums wrap. The odd
 * part of that factor has an inverse modulo 2^32, so only its low bits are lost, and the sums are
 * exactly those of gemm_u8. The transformed operands need 16 bits. So there is no scalar form, and
 * it exists only on instruction sets that multiply those about as fast as bytes. */
#ifndef QM_KERNELS_WINOGRAD_H
#define QM_KERNELS_WINOGRAD_H

#include "kernels/pack.h"

enum {
    QM_SMALL_TILE = 2,
    QM_LARGE_TILE = 4,
    QM_TILE_COLUMNS = 16, /* filters in a panel; the input's channels are a multiple of it too */
    QM_TILE_CENTRE = 128  /* is taken off the inputs */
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
    int16_t *transformed;      /* room for all channels of all points */
    int32_t *sums; /* room for QM_TILE_COLUMNS at each point of each tile; 32-byte aligned */
} qm_tiles;

typedef struct {
    void (*transform)(const qm_tiles *tiles);
    /* After `transform`, for the `columns` output channels from `channel` on. */
    void (*multiply)(const qm_tiles *tiles, const void *panel, size_t columns,
                     const qm_requant *requant, size_t channel);
} qm_winograd;

/* NULL if the instruction set has none. */
const qm_winograd *qm_winograd_for(qm_isa isa);

size_t qm_winograd_panel_bytes(size_t side, size_t channels);
/* Packs up to QM_TILE_COLUMNS filters from `first` on: their biases, and then their transformed
 * weights as int16 [point][channel / 2][filter][2]. */
void qm_pack_winograd_panel(const qm_filters *filters, size_t side, size_t first, void *panel);

#endif
