/* Where indices point. Each gather reads the places that its scatter writes, so they share this. */
#ifndef QM_OPS_PLACES_H
#define QM_OPS_PLACES_H

#include "ops/rules.h"

/* Blocks of neighbouring elements of input 0, in the order of the indices at input 1. */
typedef struct {
    size_t *blocks; /* in the call's scratch memory; block b starts at element b * length */
    size_t count, length;
} qm_places;

/* A way to index: `shape` checks the inputs and gives the shape of all that they point to. */
typedef struct {
    qm_status (*shape)(const qm_call *call, qm_shape *out);
    qm_status (*find)(const qm_call *call, qm_places *out);
} qm_indexing;

/* An index for each element, along `axis`. */
extern const qm_indexing qm_by_element;
/* A tuple of indices for each block, after `batch_dims` shared axes. */
extern const qm_indexing qm_by_tuple;

/* Copies the chosen slices of an axis, in that order. The positions have been checked. */
void qm_take(void *out, const qm_tensor *x, int axis, const size_t *chosen, size_t count);

#endif
