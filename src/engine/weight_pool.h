/* The memory of an engine's packed weights. Every run streams through all of it, which is up to a
 * third faster on huge pages, and most single matrices are too small to get those. */
#ifndef QM_ENGINE_WEIGHT_POOL_H
#define QM_ENGINE_WEIGHT_POOL_H

#include "base/memory.h"

/* A zeroed one is empty. */
typedef struct {
    QM_VEC(void *) blocks;
    uint8_t *next;
    size_t left;  /* from `next` on */
    size_t taken; /* in all */
} qm_weight_pool;

/* Aligned to a cache line, and not cleared. NULL if there is no memory. */
void *qm_weight_pool_take(qm_weight_pool *pool, size_t bytes);
void qm_weight_pool_free(qm_weight_pool *pool);

#endif
