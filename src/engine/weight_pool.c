#include "engine/weight_pool.h"

#include <stdlib.h>

#include "base/os.h"

enum { MOST_SPARE_BYTES = 64 << 20 };

/* A small model gets no more than it asks for. After that, blocks grow with what has been taken. */
static bool add_block(qm_weight_pool *pool, size_t bytes)
{
    const bool small = pool->taken + bytes < QM_HUGE_PAGE;
    const size_t spare = QM_MIN(pool->taken, MOST_SPARE_BYTES);
    const size_t size = small ? bytes : qm_round_up(bytes + spare, QM_HUGE_PAGE);
    void *block = qm_os_alloc(small ? QM_CACHE_LINE : QM_HUGE_PAGE, size);
    if (!block || !QM_PUSH(pool->blocks, block)) {
        free(block);
        return false;
    }
    pool->next = block;
    pool->left = size;
    return true;
}

void *qm_weight_pool_take(qm_weight_pool *pool, size_t bytes)
{
    if (bytes > PTRDIFF_MAX / 2)
        return NULL;
    bytes = qm_round_up(QM_MAX(bytes, 1), QM_CACHE_LINE);
    if (bytes > pool->left && !add_block(pool, bytes))
        return NULL;
    void *memory = pool->next;
    pool->next += bytes;
    pool->left -= bytes;
    pool->taken += bytes;
    return memory;
}

void qm_weight_pool_free(qm_weight_pool *pool)
{
    for (size_t i = 0; i < pool->blocks.count; i++)
        free(pool->blocks.items[i]);
    free((void *)pool->blocks.items);
    *pool = (qm_weight_pool){0};
}
