/* A matrix product on the kernels, cut into tasks. Convolutions and matrix products both use it. */
#ifndef QM_ENGINE_STEPS_MULTIPLIER_H
#define QM_ENGINE_STEPS_MULTIPLIER_H

#include "engine/steps/weights.h"

typedef struct {
    qm_weights weights;
    qm_gemm_u8_form form; /* if they are integers */
    qm_tile tile;
    size_t depth;               /* padded */
    size_t panels, panel_bytes; /* for one group */
} qm_multiplier;

/* Each completes a multiplier whose weights have been read and described. This one is for weights
 * that every run packs anew. */
void qm_multiplier_init(qm_multiplier *m, const qm_kernels *kernels);
/* This one packs every group's weights, which follow each other, or finds them packed already. */
qm_status qm_multiplier_pack(qm_plan *plan, const qm_node *node, qm_multiplier *m, size_t groups,
                             const uint8_t **out);

/* How a product is cut into tasks: blocks of rows, times parts of the panels. */
typedef struct {
    size_t block_rows, blocks, part_panels, parts;
    size_t patch_bytes;   /* of the scratch: where a task may gather its rows */
    size_t scratch_bytes; /* with what qm_multiply() needs after that */
} qm_cut;

/* What qm_multiply() needs for a block of rows. */
size_t qm_multiplier_scratch(const qm_multiplier *m, size_t rows);
qm_cut qm_multiplier_cut(const qm_multiplier *m, const qm_runtime *runtime, size_t rows,
                         size_t repeats);

/* One task's share. Rows of `a` can be read to the padded depth. */
typedef struct {
    const void *a;
    const uint8_t *packed;
    void *c; /* at the group's first channel */
    size_t rows, a_stride, c_stride;
    size_t channel; /* the group's first */
    size_t part;
    const float *row_scales; /* for integer sums that become floats; may be NULL */
} qm_share;

void qm_multiply(const qm_multiplier *m, const qm_cut *cut, const qm_share *share,
                 const qm_runtime *runtime, size_t worker);

#endif
