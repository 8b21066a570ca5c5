/* y = x * W + bias, for float32 activations and a constant matrix. Each form of the weights has a
 * file beside this one, which says how they are packed and how the activations meet them. */
#ifndef QM_ENGINE_LINEAR_LINEAR_H
#define QM_ENGINE_LINEAR_LINEAR_H

#include "engine/steps/weights.h"
#include "kernels/blocks.h"
#include "ops/dynamic.h"

typedef struct qm_linear qm_linear;

/* The most rows that a form multiplies at once. */
enum { QM_BAND_ROWS = 96 };

/* One task's share: some rows, times the panels from `first` to `end`. */
typedef struct {
    const uint8_t *x; /* staged, if the form stages */
    float *y;         /* at column 0 */
    size_t rows, first, end;
    void *scratch;
} qm_linear_share;

typedef struct {
    const char *kernel;
    void (*pack)(const qm_linear *l, size_t first_column, void *panel);
    /* Turns a row of x into what `multiply` reads; NULL if that is the row itself. The range is
     * that of all rows, if the layer asks for it. */
    void (*stage)(const qm_linear *l, const qm_kernels *kernels, const float *x, qm_bounds range,
                  void *staged);
    void (*multiply)(const qm_linear *l, const qm_kernels *kernels, const qm_linear_share *share);
} qm_linear_form;

struct qm_linear {
    const qm_linear_form *form;
    size_t depth, columns;
    size_t width, panel_bytes; /* a panel's columns, and its size */
    size_t row_bytes;          /* of a staged row */
    size_t scratch_bytes;      /* for each worker */
    bool needs_range;
    const float *bias; /* may be NULL */
    uint8_t *packed;
    union {
        struct {
            qm_coded_matrix weights;
            qm_gemm_u8_form gemm;
        } dynamic;
        qm_block_matrix blocks;
        struct {
            qm_filters filters;
            qm_tile tile;
        } floats;
    };
};

/* ---- The forms. Each leaves `bias` and `packed` to the caller. ---- */

/* int8 weights whose zero points are 0, with activations that are quantized by each run. */
bool qm_dynamic_fits(const qm_coded_matrix *w);
bool qm_dynamic_can_pair(const qm_coded_matrix *w, const qm_kernels *kernels);
qm_linear qm_dynamic_linear(const qm_coded_matrix *w, bool per_token, bool paired,
                            const qm_kernels *kernels);
qm_linear qm_block_linear(const qm_block_matrix *w, size_t depth, bool int8_inputs);
/* `columns` rows of `depth` weights, or the transpose of that. */
qm_linear qm_float_linear(const void *weights, qm_dtype dtype, size_t depth, size_t columns,
                          bool by_columns, const qm_kernels *kernels);

/* ---- Using them ---- */

/* Packs the weights of all of a node's layers, or finds them packed already. */
qm_status qm_linear_pack(qm_plan *plan, const qm_node *node, qm_linear *layers, size_t count);
/* `staged` has room for rows * row_bytes. */
void qm_linear_run(const qm_linear *l, const qm_runtime *runtime, const float *x, size_t rows,
                   void *staged, float *y);

static inline size_t qm_panel_columns(const qm_linear *l, size_t first_column)
{
    return QM_MIN(l->width, l->columns - first_column);
}

#endif
