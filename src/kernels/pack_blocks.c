#include "kernels/blocks.h"

enum { GROUP_BYTES = QM_BLOCK_COLUMNS * QM_BLOCK_STEP };

/* Takes four bytes of a row at a time. */
static void pack_codes(const uint8_t *from, size_t bytes, size_t bits, uint8_t *to)
{
    for (const uint8_t *end = from + bytes; from < end; from += QM_BLOCK_STEP, to += GROUP_BYTES)
        for (size_t i = 0; i < QM_BLOCK_STEP; i++)
            to[i] = (uint8_t)(bits == 8 ? from[i] ^ 0x80
                                        : qm_packed_code(from, i, 4) |
                                              qm_packed_code(from, i + QM_BLOCK_STEP, 4) << 4);
}

void qm_pack_blocks(const qm_block_matrix *w, size_t first, void *panel)
{
    const size_t stride = qm_weight_block_bytes(w->block, w->bits), bytes = w->block * w->bits / 8;
    __builtin_memset(panel, 0, w->blocks * stride);
    for (size_t column = 0; column < QM_BLOCK_COLUMNS && first + column < w->rows; column++) {
        for (size_t b = 0; b < w->blocks; b++) {
            qm_weight_block *head = (void *)((uint8_t *)panel + b * stride);
            const size_t at = (first + column) * w->blocks + b;
            head->scales[column] = qm_load_real(w->scales, at);
            head->zero_points[column] =
                (int8_t)(qm_block_zero_point(w, first + column, b) - (w->bits == 8 ? 128 : 0));
            pack_codes(w->codes + at * bytes, bytes, w->bits,
                       (uint8_t *)(head + 1) + column * QM_BLOCK_STEP);
        }
    }
}
