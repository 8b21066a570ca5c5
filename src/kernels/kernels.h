/* The kernels' contracts, and the table from which they are called.
 *
 * Kernels are freestanding: no allocation, no I/O, no threads. The scalar form of each defines its
 * result. Integer kernels give the same bytes in every form; float kernels may differ in their last
 * bits between forms, but never with how the work is cut up. None touches a byte outside the
 * arrays that it is given, unless it names QM_READ_AHEAD. Tensors are channels-last, and
 * activations are uint8 or float32. */
#ifndef QM_KERNELS_KERNELS_H
#define QM_KERNELS_KERNELS_H

#include <stdbool.h>

#include "kernels/requant.h"
#include "kernels/spans.h"

typedef struct {
    float min, max;
} qm_bounds;

/* ---- Matrix products ---- */

/* How a product kernel wants its weights. A panel holds up to `columns` output channels, padded to
 * a multiple of `lanes`: first their biases, then the weights as [depth / step][channel][step]. */
typedef struct {
    uint8_t rows;                 /* that it computes at once; a multiple of it runs best */
    uint8_t columns, lanes, step; /* the step is 1, 2 or 4 */
    bool has_spans;               /* then what spans.h describes follows the weights */
} qm_tile;

/* c = a * panel, for any number of rows and one panel. Strides count elements. */
typedef struct {
    size_t rows, columns;
    size_t depth; /* a multiple of the tile's step */
    const void *a, *panel;
    void *c;
    size_t a_stride, c_stride;
    /* For integer weights with zero points, else NULL: each sum loses row_sums[m] * zero_points[n].
     * `zero_points` is a per-channel array, like those of a qm_requant. */
    const int32_t *row_sums, *zero_points;
#ifndef QM_GENERATED /* code that qmill writes has none of the rest */
    /* For integer sums that become floats, else NULL: each is multiplied by row_scales[m], and then
     * gets offsets[n], unless that is NULL. */
    const float *row_scales, *offsets;
    /* What the form's `measure` gave for each row of `a` and this centre. NULL is slower. */
    const int32_t *energies;
    size_t energy_stride;
    int32_t centre;
#endif
} qm_gemm;

/* Sums wrap at 32 bits. `channel` is the panel's first entry in `requant`. */
typedef void qm_gemm_u8_fn(const qm_gemm *gemm, const qm_requant *requant, size_t channel);
typedef void qm_gemm_f32_fn(const qm_gemm *gemm, qm_bounds bounds);
typedef void qm_widen_fn(size_t count, const uint8_t *x, int16_t *y);

typedef struct {
    qm_gemm_u8_fn *run;
    qm_tile tile;
    qm_widen_fn *widen;     /* if set, `run` takes `a` as the int16 that this makes */
    qm_measure_fn *measure; /* set if the tile has spans */
} qm_gemm_u8_form;

/* ---- Sliding windows ---- */

/* A row of output pixels. Channel c of pixel p is made from in[p * step + offsets[tap] + c]. */
typedef struct {
    size_t pixels, channels, taps, step;
    const size_t *offsets;
    const void *in;
    void *out;
} qm_sweep;

typedef enum {
    QM_BLOCK_PLAIN, /* for floats */
    /* The row of a tap has a byte per channel, and no more room than that. */
    QM_BLOCK_BYTES,
    /* For x86/depthwise_avx2.c: a row has the low and the high parts of two taps' weights. */
    QM_BLOCK_NIBBLES
} qm_block_order;

/* How a depthwise kernel wants its weights: in blocks of `channels`, each with a row of biases and
 * then room for a row for each tap. Rows have a 32-bit word per channel. */
typedef struct {
    uint8_t channels;
    qm_block_order order;
} qm_block;

/* The bytes past its input that a SIMD form may read, and ignores. */
enum { QM_READ_AHEAD = 32 };

/* Needs QM_READ_AHEAD. */
typedef void qm_depthwise_u8_fn(const qm_sweep *sweep, const int32_t *packed,
                                const qm_requant *requant);
typedef void qm_depthwise_f32_fn(const qm_sweep *sweep, const float *packed, qm_bounds bounds);
typedef void qm_max_pool_fn(const qm_sweep *sweep);
/* Requantizes bias + sum by channel 0 of `requant`. */
typedef void qm_average_u8_fn(const qm_sweep *sweep, int32_t bias, const qm_requant *requant);
typedef void qm_average_f32_fn(const qm_sweep *sweep);

/* ---- Elementwise; the output may be one of the inputs ---- */

/* Needs qm_add_fits(params). */
typedef void qm_add_u8_fn(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                          const qm_add_params *params);
typedef void qm_add_fixed_u8_fn(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                                const qm_fixed_add *add);
/* Requantizes (a - zeros[0]) * (b - zeros[1]) by channel 0 of `requant`. */
typedef void qm_multiply_u8_fn(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *y,
                               const int32_t zeros[2], const qm_requant *requant);
typedef void qm_binary_f32_fn(size_t count, const float *a, const float *b, float *y,
                              qm_bounds bounds);
typedef void qm_lookup_fn(size_t count, const uint8_t *x, uint8_t *y, const uint8_t table[256]);
typedef void qm_quantize_fn(size_t count, const float *x, uint8_t *y, float scale,
                            int32_t zero_point);
typedef void qm_dequantize_fn(size_t count, const uint8_t *x, float *y, float scale,
                              int32_t zero_point);
/* Widens *range to cover every element that is not NaN. */
typedef void qm_range_fn(size_t count, const float *x, qm_bounds *range);

/* Whether the ratios are near enough for a multiply-add in double to be exact, which is how a form
 * without a fused instruction gets the same result. */
static inline bool qm_add_fits(const qm_add_params *params)
{
    const float a = params->a_ratio, b = params->b_ratio, spread = 0x1p18F;
    return a * spread >= b && b * spread >= a && a * spread >= 1 && b * spread >= 1 && a < spread;
}

/* y[column][row] = x[row][column], for elements of 1 or 4 bytes. Strides count elements. */
void qm_transpose(size_t rows, size_t columns, size_t element_size, const void *x, size_t x_stride,
                  void *y, size_t y_stride);

/* Copies `bytes` from each row, without a call for each short one. Strides count bytes. */
void qm_copy_strided(size_t rows, size_t bytes, const void *x, size_t x_stride, void *y,
                     size_t y_stride);

/* Makes rows of `length` bytes from pieces of other rows. Each piece picks from the 16 bytes
 * at `from`: byte i of the 16 at `to` gets the one that picks[i] names, unless that is 0x80. The
 * pieces of one `to` follow each other, and together they pick all of its bytes. */
enum { QM_PIECE = 16, QM_NO_PICK = 0x80 };
typedef struct {
    uint8_t picks[QM_PIECE];
    uint32_t from, to;
} qm_piece;
typedef struct {
    size_t rows, length, piece_count, element_size;
    const qm_piece *pieces;
    const int32_t *starts; /* of each row in x, in elements */
} qm_shuffle;
/* Needs QM_READ_AHEAD. */
typedef void qm_shuffle_fn(const qm_shuffle *shuffle, const uint8_t *x, uint8_t *y);
/* The pieces of a row whose element i is element sources[i] of another. Returns how many, or 0 if
 * they are more than `most` or the row is shorter than one. */
size_t qm_cut_pieces(const int32_t *sources, size_t count, size_t element_size, qm_piece *pieces,
                     size_t most);
/* y[i][plane] = x[plane][i], for three planes of bytes that are `stride` apart. */
typedef void qm_interleave_fn(size_t count, const uint8_t *x, size_t stride, uint8_t *y);

/* ---- The table ---- */

typedef enum { QM_ISA_SCALAR, QM_ISA_AVX2, QM_ISA_AVX512_VNNI, QM_ISA_NEON, QM_ISA_COUNT } qm_isa;
extern const char *const qm_isa_names[QM_ISA_COUNT];

typedef struct {
    qm_isa isa;
    qm_gemm_u8_form gemm_u8;
    qm_gemm_u8_form gemm_u8_paired; /* if set, it is faster, but needs qm_pairs_are_safe() */
    qm_gemm_f32_fn *gemm_f32;
    qm_tile gemm_f32_tile;
    const struct qm_winograd *winograd_u8, *winograd_f32; /* may be NULL */

    qm_depthwise_u8_fn *depthwise_u8;
    qm_block depthwise_u8_block;
    const struct qm_strips *strips; /* if set, it takes the place of depthwise_u8 */
    qm_depthwise_f32_fn *depthwise_f32;
    qm_block depthwise_f32_block;
    qm_max_pool_fn *max_pool_u8, *max_pool_f32;
    qm_average_u8_fn *average_u8;
    qm_average_f32_fn *average_f32;

    qm_add_u8_fn *add_u8;
    qm_add_fixed_u8_fn *add_fixed_u8;
    qm_multiply_u8_fn *multiply_u8;
    qm_binary_f32_fn *add_f32, *multiply_f32;
    qm_lookup_fn *lookup;
    qm_quantize_fn *quantize;
    qm_dequantize_fn *dequantize;
    qm_range_fn *range;
    qm_shuffle_fn *shuffle;
    qm_interleave_fn *interleave;
} qm_kernels;

/* Whether it is built in, and this processor and system can run it. */
bool qm_isa_available(qm_isa isa);
qm_isa qm_isa_best(void);
/* Needs qm_isa_available(isa). */
qm_kernels qm_kernels_for(qm_isa isa);

#endif
