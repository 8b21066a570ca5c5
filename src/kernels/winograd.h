/* A 3x3 convolution with a stride of 1, by Winograd's F(2x2, 3x3): 16 products for a tile of four
 * output pixels, where the plain way takes 36. With the filters' transform doubled, all of it is
 * done in integers, and the sums are exactly those of gemm_u8.
 *
 * The transformed operands need 16 bits. So it has no scalar form, and exists only on instruction
 * sets that multiply those about as fast as bytes. */
#ifndef QM_KERNELS_WINOGRAD_H
#define QM_KERNELS_WINOGRAD_H

#include "kernels/pack.h"

enum {
    QM_TILE_PIXELS = 2 * 2,
    QM_TILE_POINTS = 4 * 4,
    QM_TILE_COLUMNS = 16, /* filters in a panel; the input's channels are a multiple of it too */
    /* Four times the sum of products must fit in 32 bits. */
    QM_TILE_MOST_CHANNELS = INT32_MAX / (4 * 9 * 255 * 128)
};

typedef struct {
    size_t count, channels;
    const uint8_t *patches; /* [tile][point][channel] */
    void *const *outputs;   /* [tile][pixel]: where its channel 0 goes, or NULL */
    int16_t *transformed;   /* room for the patches in 16 bits */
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

size_t qm_winograd_panel_bytes(size_t channels);
/* Packs up to QM_TILE_COLUMNS filters from `first` on: their biases, and then their transformed
 * weights as int16 [point][channel / 2][filter][2]. */
void qm_pack_winograd_panel(const qm_filters *filters, size_t first, void *panel);

#endif
