/* Each lane is a column, so no sum runs across lanes, and a block's scales apply to whole vectors.
 */
#include "kernels/blocks.h"

#include "kernels/vector/vec.h"

enum {
    VECTORS = QM_BLOCK_COLUMNS / LANES,
    ROWS = 4,
    NARROW_DEPTH = 32, /* of 4-bit weights, whose products add up within 16 bits */
    AHEAD = 2048       /* bytes to prefetch; with one row, memory sets the pace */
};

INLINE vfloat load_padded(const float *x, size_t at, size_t count)
{
    return at < count ? load_floats(x + at, count - at) : _mm256_setzero_ps();
}

static void quantize(size_t count, const float *x, size_t block, void *inputs)
{
    qm_input_block *head = inputs;
    for (size_t first = 0; first < count; first += block) {
        int8_t *codes = (int8_t *)(head + 1);
        vfloat sizes = _mm256_setzero_ps();
        for (size_t i = first; i < first + block; i += LANES)
            sizes = _mm256_max_ps(_mm256_andnot_ps(_mm256_set1_ps(-0.0F), load_padded(x, i, count)),
                                  sizes);
        const float most = largest_lane(sizes);
        const float factor = most > QM_LEAST_INPUT ? INT8_MAX / most : 0;
        vint sums = zero_ints();
        for (size_t i = 0; i < block; i += LANES) {
            const vint whole =
                _mm256_max_epi32(_mm256_cvtps_epi32(load_padded(x, first + i, count) * factor),
                                 _mm256_set1_epi32(-INT8_MAX));
            const __m128i words =
                _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
            _mm_storel_epi64((void *)(codes + i), _mm_packs_epi16(words, words));
            sums = _mm256_add_epi32(sums, whole);
        }
        *head = (qm_input_block){most / INT8_MAX, sum_of_lanes(_mm256_cvtepi32_ps(sums))};
        head = (void *)(codes + block);
    }
}

/* The codes of one block, for a tile of `rows` rows that are `stride` bytes apart. */
typedef struct {
    const uint8_t *x, *w;
    size_t rows, stride;
} operands;

INLINE vint spread_step(operands o, size_t row, size_t k)
{
    return _mm256_broadcastd_epi32(_mm_loadu_si32(o.x + row * o.stride + k));
}

INLINE vint widen_pairs(vint sums, vint pairs)
{
    return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

/* In assembly, or GCC computes all the products first and spills the sums. */
INLINE vint add_pairs(vint sums, vint w, vint x)
{
    vint products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(w), "x"(x));
    return sums;
}

INLINE void add_nibbles(operands o, size_t first, size_t depth, vint sums[][VECTORS])
{
    const vint mask = _mm256_set1_epi8(15);
    vint pairs[ROWS][VECTORS] = {0};
    UNROLL
    for (size_t step = 0; step < depth / QM_BLOCK_STEP; step++) {
        const uint8_t *group =
            o.w + first * QM_BLOCK_COLUMNS / 2 + step / 2 * VECTORS * sizeof(vint);
        vint w[VECTORS];
        if (step % 2 == 0)
            __builtin_prefetch(group + AHEAD);
        UNROLL
        for (size_t v = 0; v < VECTORS; v++)
            w[v] = _mm256_srli_epi16(load_ints(group + v * sizeof(vint)), step % 2 ? 4 : 0) & mask;
        UNROLL
        for (size_t m = 0; m < o.rows; m++) {
            const vint x = spread_step(o, m, first + step * QM_BLOCK_STEP);
            pairs[m][0] = add_pairs(pairs[m][0], w[0], x);
            pairs[m][1] = add_pairs(pairs[m][1], w[1], x);
        }
    }
    UNROLL
    for (size_t i = 0; i < o.rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] =
            widen_pairs(sums[i / VECTORS][i % VECTORS], pairs[i / VECTORS][i % VECTORS]);
}

/* With the weight's sign moved to the input, two products are at most 2 * 128 * 127. */
INLINE void add_bytes(operands o, size_t depth, vint sums[][VECTORS])
{
    for (size_t k = 0; k < depth; k += QM_BLOCK_STEP) {
        __builtin_prefetch(o.w + k * QM_BLOCK_COLUMNS + AHEAD);
        UNROLL
        for (size_t v = 0; v < VECTORS; v++) {
            const vint w = load_ints(o.w + k * QM_BLOCK_COLUMNS + v * sizeof(vint));
            const vint size = _mm256_abs_epi8(w);
            UNROLL
            for (size_t m = 0; m < o.rows; m++)
                sums[m][v] = widen_pairs(
                    sums[m][v],
                    _mm256_maddubs_epi16(size, _mm256_sign_epi8(spread_step(o, m, k), w)));
        }
    }
}

INLINE void sum_block(operands o, size_t block, size_t bits, vint sums[][VECTORS])
{
    if (bits == 8)
        add_bytes(o, block, sums);
    else if (block < NARROW_DEPTH)
        add_nibbles(o, 0, QM_SMALLEST_BLOCK, sums);
    else
        for (size_t k = 0; k < block; k += NARROW_DEPTH)
            add_nibbles(o, k, NARROW_DEPTH, sums);
}

INLINE void multiply_tile(const qm_block_product *p, size_t row, size_t rows, size_t block,
                          size_t bits)
{
    const size_t input_bytes = sizeof(qm_input_block) + block, stride = p->blocks * input_bytes;
    const uint8_t *x = (const uint8_t *)p->inputs + row * stride, *w = p->panel;
    vfloat totals[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        totals[i / VECTORS][i % VECTORS] =
            load_padded(p->bias, i % VECTORS * LANES, p->bias ? p->columns : 0);
    for (const uint8_t *end = x + stride; x < end;
         x += input_bytes, w += qm_weight_block_bytes(block, bits)) {
        const qm_weight_block *head = (const void *)w;
        vint sums[ROWS][VECTORS] = {0};
        __builtin_prefetch(w + AHEAD);
        sum_block((operands){x + sizeof(qm_input_block), w + sizeof *head, rows, stride}, block,
                  bits, sums);
        UNROLL
        for (size_t i = 0; i < rows * VECTORS; i++) {
            const size_t m = i / VECTORS, v = i % VECTORS;
            const qm_input_block *input = (const void *)(x + m * stride);
            const vfloat zero_points = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(
                _mm_loadl_epi64((const void *)(head->zero_points + v * LANES))));
            const vfloat sum = _mm256_fnmadd_ps(zero_points, _mm256_set1_ps(input->sum),
                                                _mm256_cvtepi32_ps(sums[m][v]));
            totals[m][v] = _mm256_fmadd_ps(
                sum, _mm256_loadu_ps(head->scales + v * LANES) * input->scale, totals[m][v]);
        }
    }
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++) {
        const size_t m = i / VECTORS, column = i % VECTORS * LANES;
        if (column < p->columns)
            store_floats(p->y + (row + m) * p->y_stride + column, p->columns - column,
                         totals[m][i % VECTORS]);
    }
}

INLINE void multiply_rows(const qm_block_product *p, size_t block, size_t bits)
{
    size_t row = 0;
    for (; row + ROWS <= p->rows; row += ROWS)
        multiply_tile(p, row, ROWS, block, bits);
    for (; row < p->rows; row++)
        multiply_tile(p, row, 1, block, bits);
}

static void multiply(const qm_block_product *p)
{
    if (p->bits == 8)
        multiply_rows(p, p->block, 8);
    else if (p->block == NARROW_DEPTH)
        multiply_rows(p, NARROW_DEPTH, 4);
    else
        multiply_rows(p, p->block, 4);
}

const qm_block_kernels qm_blocks_avx2 = {quantize, multiply};
