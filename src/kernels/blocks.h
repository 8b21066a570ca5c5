/* Products of weights and inputs that both have a scale for each block along the depth.
 *
 * The rules of kernels.h hold here too. Processors with AVX-512 run the AVX2 forms. */
#ifndef QM_KERNELS_BLOCKS_H
#define QM_KERNELS_BLOCKS_H

#include "kernels/kernels.h"
#include "kernels/reals.h"

enum { QM_SMALLEST_BLOCK = 16, QM_LARGEST_BLOCK = 256 };

/* Weights as MatMulNBits has them: a row of whole blocks for each output. Codes are unsigned and
 * fill each byte from its low bits. A weight is (code - zero point) * scale. */
typedef struct {
    size_t rows, blocks, block, bits;
    const uint8_t *codes;
    qm_reals scales;
    const uint8_t *zero_points; /* packed like codes, each row in whole bytes; NULL: the middle */
} qm_block_matrix;

static inline bool qm_is_block_size(int64_t size)
{
    return size >= QM_SMALLEST_BLOCK && size <= QM_LARGEST_BLOCK && (size & (size - 1)) == 0;
}

static inline size_t qm_packed_size(size_t count, size_t bits)
{
    return (count * bits + 7) / 8;
}

static inline int32_t qm_packed_code(const uint8_t *codes, size_t at, size_t bits)
{
    return codes[at * bits / 8] >> at * bits % 8 & ((1 << bits) - 1);
}

/* The place holds zeros before. */
static inline void qm_pack_code(uint8_t *codes, size_t at, size_t bits, int32_t code)
{
    codes[at * bits / 8] |= (uint8_t)(code << at * bits % 8);
}

static inline int32_t qm_block_zero_point(const qm_block_matrix *w, size_t row, size_t block)
{
    if (!w->zero_points)
        return 1 << (w->bits - 1);
    return qm_packed_code(w->zero_points + row * qm_packed_size(w->blocks, w->bits), block,
                          w->bits);
}

/* ---- Panels, for 4 and 8 bits ---- */

enum { QM_BLOCK_COLUMNS = 16, QM_BLOCK_STEP = 4 };

/* A panel has this for each block, and after each the block's codes as [depth / 4][column][4].
 * Codes of 8 bits and their zero points are stored less 128. Of 4 bits, the low halves of a group's
 * bytes are four weights, and the high halves the next four. */
typedef struct {
    float scales[QM_BLOCK_COLUMNS];
    int8_t zero_points[QM_BLOCK_COLUMNS];
} qm_weight_block;

static inline size_t qm_weight_block_bytes(size_t block, size_t bits)
{
    return sizeof(qm_weight_block) + QM_BLOCK_COLUMNS * block * bits / 8;
}

/* Packs up to QM_BLOCK_COLUMNS rows from `first` on. */
void qm_pack_blocks(const qm_block_matrix *w, size_t first, void *panel);

/* A row of inputs has this for each block, and after each the block's codes, from -127 to 127. */
typedef struct {
    float scale, sum; /* the sum is that of the codes */
} qm_input_block;

/* Smaller inputs count as zeros, since their scale would have no reciprocal. */
#define QM_LEAST_INPUT 1e-30F

typedef struct {
    size_t rows, columns; /* at most QM_BLOCK_COLUMNS of the latter */
    size_t blocks, block, bits;
    const void *inputs, *panel;
    const float *bias; /* may be NULL */
    float *y;
    size_t y_stride;
} qm_block_product;

typedef struct {
    /* Makes a row of inputs, and fills its last block with zeros. All forms give the same bytes. */
    void (*quantize)(size_t count, const float *x, size_t block, void *inputs);
    void (*multiply)(const qm_block_product *product);
} qm_block_kernels;

/* Needs qm_isa_available(isa). */
const qm_block_kernels *qm_block_kernels_for(qm_isa isa);
extern const qm_block_kernels qm_blocks_scalar, qm_blocks_avx2;

#endif
