/* Matrix products, and convolutions. */
#ifndef QM_KERNELS_LAYERS_PRODUCTS_H
#define QM_KERNELS_LAYERS_PRODUCTS_H

#include "kernels/arm/shortcut.h"
#include "kernels/layers/slide.h"
#include "kernels/scalar/products.h"
#if QM_ARM_DSP
#include "kernels/arm/depthwise_dsp.h"
#include "kernels/arm/gemm_dsp.h"
#endif

/* The pixels that a product reads before it writes the first of them. */
enum { QM_PIXELS_AT_ONCE = 2 };

/* A panel has the biases of four filters, and then their weights as [depth / 4][filter][4]. */
typedef struct {
    size_t filters, depth; /* of one group; the depth is padded to a multiple of 4 */
    const void *panels;
    const qm_requant *requant;
    qm_shortcut shortcut;
} qm_matrix;

/* With this much scratch, the Arm form takes two rows at once, which is faster. */
static inline size_t qm_wide_bytes(const qm_matrix *matrix)
{
    return QM_PIXELS_AT_ONCE * matrix->depth * sizeof(int16_t);
}

/* `wide` is that scratch, or NULL. */
static inline void qm_apply_matrix(const qm_matrix *matrix, const qm_gemm *gemm, size_t channel,
                                   void *wide)
{
#if QM_ARM_DSP
    qm_gemm_u8_dsp(gemm, matrix->requant, matrix->shortcut, channel, wide);
#else
    (void)wide;
    qm_gemm_u8_scalar(gemm, matrix->requant, channel, QM_QUAD, QM_QUAD);
#endif
}

/* A fully connected layer, or a pointwise convolution, whose depth needs no padding. */
static inline void qm_dense(const qm_matrix *matrix, size_t rows, const uint8_t *x, void *y,
                            void *scratch, size_t scratch_bytes)
{
    const qm_gemm gemm = {.rows = rows,
                          .columns = matrix->filters,
                          .depth = matrix->depth,
                          .a = x,
                          .panel = matrix->panels,
                          .c = y,
                          .a_stride = matrix->depth,
                          .c_stride = matrix->filters};
    qm_apply_matrix(matrix, &gemm, 0, scratch_bytes < qm_wide_bytes(matrix) ? NULL : scratch);
}

typedef struct {
    qm_slide slide;
    size_t groups;
    const qm_matrix *matrix;    /* the panels of each group follow those of the one before */
    const int32_t *zero_points; /* of the weights, by channel; NULL if all are 0 */
} qm_convolution;

static inline int32_t qm_sum_patch(const qm_slide *slide, const uint8_t *patch, size_t channels)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < channels * (size_t)(slide->rows.kernel * slide->columns.kernel); i++)
        sum += (uint32_t)(patch[i] - slide->padding);
    return (int32_t)sum;
}

/* The scratch with which a convolution runs fastest. It can do with that for one patch. */
static inline size_t qm_convolution_bytes(const qm_matrix *matrix)
{
    return QM_PIXELS_AT_ONCE * matrix->depth + qm_wide_bytes(matrix);
}

static inline void qm_convolve(const qm_convolution *layer, const uint8_t *x, void *y,
                               uint8_t *scratch, size_t scratch_bytes)
{
    const qm_slide *slide = &layer->slide;
    const qm_matrix *matrix = layer->matrix;
    const size_t pixels = qm_output_pixels(slide), channels = slide->channels / layer->groups;
    const size_t size = matrix->requant->kind == QM_REQUANT_NONE ? 4 : 1;
    const size_t group_bytes =
        (matrix->filters + QM_QUAD - 1) / QM_QUAD * QM_QUAD * (sizeof(int32_t) + matrix->depth);
    const size_t most = scratch_bytes < qm_convolution_bytes(matrix) ? 1 : QM_PIXELS_AT_ONCE;
    int32_t row_sums[QM_PIXELS_AT_ONCE];
    qm_gemm gemm = {.columns = matrix->filters,
                    .depth = matrix->depth,
                    .a = scratch,
                    .a_stride = matrix->depth,
                    .c_stride = layer->groups * matrix->filters,
                    .row_sums = layer->zero_points ? row_sums : NULL,
                    .zero_points = layer->zero_points};
    for (size_t pixel = 0; pixel < pixels; pixel += gemm.rows) {
        gemm.rows = pixels - pixel < most ? pixels - pixel : most;
        for (size_t group = 0; group < layer->groups; group++) {
            uint8_t *patch = scratch;
            for (size_t row = 0; row < gemm.rows; row++, patch += matrix->depth) {
                qm_gather_patch(slide, x + group * channels, qm_spot_of(slide, pixel + row),
                                channels, patch);
                row_sums[row] = layer->zero_points ? qm_sum_patch(slide, patch, channels) : 0;
            }
            gemm.panel = (const uint8_t *)matrix->panels + group * group_bytes;
            gemm.c = (uint8_t *)y + (pixel * gemm.c_stride + group * matrix->filters) * size;
            qm_apply_matrix(matrix, &gemm, group * matrix->filters, gemm.rows > 1 ? patch : NULL);
        }
    }
}

typedef struct {
    qm_slide slide;
    const size_t *offsets; /* of the taps in the input, and then of those in a patch */
    const void *blocks;
    const qm_requant *requant;
    qm_shortcut shortcut;
} qm_depthwise_layer;

static inline void qm_sweep_depthwise(const qm_depthwise_layer *layer, const qm_sweep *sweep)
{
#if QM_ARM_DSP
    if (sweep->channels % QM_QUAD == 0) {
        qm_depthwise_u8_dsp(sweep, layer->blocks, layer->requant, layer->shortcut);
        return;
    }
#endif
    qm_depthwise_u8_scalar(sweep, layer->blocks, layer->requant);
}

/* One filter for each channel. Where a window passes an edge, `patch` takes its taps. */
static inline void qm_depthwise(const qm_depthwise_layer *layer, const uint8_t *x, void *y,
                                uint8_t *patch)
{
    const qm_slide *slide = &layer->slide;
    const size_t size = layer->requant->kind == QM_REQUANT_NONE ? 4 : 1;
    qm_sweep sweep = {.channels = slide->channels,
                      .taps = (size_t)(slide->rows.kernel * slide->columns.kernel),
                      .step = (size_t)slide->columns.stride * slide->channels};
    for (size_t pixel = 0; pixel < qm_output_pixels(slide); pixel += sweep.pixels) {
        const qm_spot spot = qm_spot_of(slide, pixel);
        sweep.out = (uint8_t *)y + pixel * slide->channels * size;
        sweep.pixels = qm_run_inside(&slide->rows, spot.row) > 0
                           ? (size_t)qm_run_inside(&slide->columns, spot.column)
                           : 0;
        if (sweep.pixels > 0) {
            sweep.offsets = layer->offsets;
            sweep.in =
                x + qm_pixel_at(slide, spot.image, qm_tap_source(&slide->rows, false, spot.row, 0),
                                qm_tap_source(&slide->columns, false, spot.column, 0));
        } else {
            qm_gather_patch(slide, x, spot, slide->channels, patch);
            sweep.pixels = 1;
            sweep.offsets = layer->offsets + sweep.taps;
            sweep.in = patch;
        }
        qm_sweep_depthwise(layer, &sweep);
    }
}

#endif
