/* Tiles of integer products that have 6 rows of two vectors, and their usual output stage. */
#ifndef QM_KERNELS_X86_PRODUCTS_X86_H
#define QM_KERNELS_X86_PRODUCTS_X86_H

#include "kernels/vector/vec.h"

enum { ROWS = 6, VECTORS = 2, COLUMNS = VECTORS * LANES };

typedef struct {
    vfloat scales[VECTORS];
    vcodes codes;
} usual_stage;

INLINE usual_stage load_stage(const qm_requant *requant, size_t channel)
{
    const float *scale = requant->scale + channel;
    return (usual_stage){{V(loadu_ps)(scale), V(loadu_ps)(scale + LANES)},
                         codes_of(requant->zero_point, requant->min, requant->max)};
}

/* Two rows fill a vector of bytes. */
INLINE vint encode_rows(const vint *first, const vint *second, const usual_stage *stage)
{
    const vint quad[QUAD] = {
        scale_usually(first[0], stage->scales[0]), scale_usually(first[1], stage->scales[1]),
        scale_usually(second[0], stage->scales[0]), scale_usually(second[1], stage->scales[1])};
    return narrow(quad, stage->codes);
}

#endif
