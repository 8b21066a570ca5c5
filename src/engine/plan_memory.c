/* Places all tensors in one block. Each takes the lowest gap that is free when it is written, which
 * also tends to reuse memory that is still in the cache. */
#include <stdlib.h>

#include "engine/plan.h"

/* Beyond this many, the smallest gap is given up, so that a search takes bounded time. */
enum { MOST_GAPS = 256 };

typedef struct {
    size_t start, end;
} gap;

/* By offset. No two adjoin, and the last reaches to the largest size that a block may have. */
typedef struct {
    gap items[MOST_GAPS + 1];
    size_t count;
} gap_list;

static size_t room(const qm_slot *slot)
{
    return qm_round_up(qm_tensor_bytes(&slot->tensor) + QM_READ_AHEAD, QM_CACHE_LINE);
}

static bool needs_room(const qm_slot *slot)
{
    return slot && slot->kind == QM_SLOT_ARENA && slot->base == slot;
}

static void find_lifetimes(qm_plan *plan)
{
    for (size_t s = 0; s < plan->steps.count; s++) {
        const qm_step *step = plan->steps.items[s];
        for (size_t i = 0; i < step->in_count + step->out_count; i++) {
            const qm_slot *slot = qm_step_slot(step, i);
            if (slot)
                slot->base->last_step = s;
        }
    }
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        plan->outputs[i]->base->last_step = plan->steps.count;
    for (size_t id = 0; plan->handed && id < plan->graph->value_ids; id++)
        if (plan->handed[id])
            plan->handed[id]->base->last_step = plan->steps.count;
}

static size_t width(gap g)
{
    return g.end - g.start;
}

static void remove_gap(gap_list *gaps, size_t at)
{
    memmove(gaps->items + at, gaps->items + at + 1, (--gaps->count - at) * sizeof(gap));
}

static bool take_room(gap_list *gaps, qm_slot *slot)
{
    size_t at = 0;
    while (at < gaps->count && width(gaps->items[at]) < room(slot))
        at++;
    if (at == gaps->count)
        return false;
    slot->offset = gaps->items[at].start;
    gaps->items[at].start += room(slot);
    if (width(gaps->items[at]) == 0)
        remove_gap(gaps, at);
    return true;
}

static void return_room(gap_list *gaps, const qm_slot *slot)
{
    gap freed = {slot->offset, slot->offset + room(slot)};
    size_t at = 0;
    while (at < gaps->count && gaps->items[at].end < freed.start)
        at++;
    while (at < gaps->count && gaps->items[at].start <= freed.end) {
        freed = (gap){QM_MIN(freed.start, gaps->items[at].start),
                      QM_MAX(freed.end, gaps->items[at].end)};
        remove_gap(gaps, at);
    }
    memmove(gaps->items + at + 1, gaps->items + at, (gaps->count++ - at) * sizeof(gap));
    gaps->items[at] = freed;
    if (gaps->count <= MOST_GAPS)
        return;
    size_t smallest = 0;
    for (size_t i = 1; i < gaps->count; i++)
        smallest = width(gaps->items[i]) < width(gaps->items[smallest]) ? i : smallest;
    remove_gap(gaps, smallest);
}

static bool place_slots(qm_plan *plan)
{
    gap_list gaps = {{{0, PTRDIFF_MAX / 2}}, 1};
    for (size_t s = 0; s < plan->steps.count; s++) {
        const qm_step *step = plan->steps.items[s];
        for (size_t i = 0; i < step->out_count; i++) {
            if (!needs_room(step->out[i]))
                continue;
            if (!take_room(&gaps, step->out[i]))
                return false;
            plan->slot_bytes = QM_MAX(plan->slot_bytes, step->out[i]->offset + room(step->out[i]));
        }
        /* A slot that the step has twice is returned twice, which changes nothing. */
        for (size_t i = 0; i < step->in_count + step->out_count; i++) {
            const qm_slot *slot = qm_step_slot(step, i);
            if (slot && needs_room(slot->base) && slot->base->last_step == s)
                return_room(&gaps, slot->base);
        }
    }
    return true;
}

/* Fresh pages are slow to touch, so a block of about the right size is kept. One that has been
 * outgrown is likely to be again, as by a decoder's cache, and gets room to spare. */
static bool reserve(qm_plan *plan, size_t bytes)
{
    enum { MOST_EXCESS = 16 };
    const bool outgrown = plan->memory && plan->capacity < bytes;
    if (plan->memory && !outgrown && plan->capacity / MOST_EXCESS <= bytes)
        return true;
    free(plan->memory);
    plan->capacity = outgrown ? bytes + bytes / 2 : bytes;
    plan->memory = qm_alloc_aligned(plan->capacity);
    if (plan->memory) /* so that checkers of memory take no offence at what kernels read ahead */
        memset(plan->memory, 0, bytes);
    return plan->memory != NULL;
}

qm_status qm_plan_memory(qm_plan *plan)
{
    find_lifetimes(plan);
    const bool placed = place_slots(plan);
    qm_runtime *runtime = &plan->runtime;
    const uint64_t scratch_bytes =
        (uint64_t)runtime->scratch_stride * qm_threads_count(runtime->threads);
    const uint64_t bytes = scratch_bytes + plan->slot_bytes + plan->shared_bytes;
    if (!placed || bytes > PTRDIFF_MAX || !reserve(plan, (size_t)bytes))
        return QM_FAIL(runtime->err, QM_ERR_NOMEM, "out of memory for %zu bytes of tensors",
                       plan->slot_bytes);
    runtime->shared_scratch = plan->memory + plan->slot_bytes;
    runtime->scratch = runtime->shared_scratch + plan->shared_bytes;
    /* Products read the padding at the end of a patch, though its weights are zero. */
    memset(runtime->scratch, 0, (size_t)scratch_bytes);
    for (size_t s = 0; s < plan->steps.count; s++) {
        const qm_step *step = plan->steps.items[s];
        for (size_t i = 0; i < step->out_count; i++)
            if (needs_room(step->out[i]))
                step->out[i]->tensor.data = plan->memory + step->out[i]->offset;
    }
    return QM_OK;
}
