/* Places all tensors in one block. Each takes the lowest gap that is free when it is written, which
 * also tends to reuse memory that is still in the cache. */
#include <stdlib.h>

#include "engine/plan.h"

typedef QM_VEC(qm_slot *) slot_list; /* by offset */

static size_t room(const qm_slot *slot)
{
    return qm_round_up(qm_tensor_bytes(&slot->tensor), QM_CACHE_LINE);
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
            const qm_slot *slot = i < step->in_count ? step->in[i] : step->out[i - step->in_count];
            if (slot)
                slot->base->last_step = s;
        }
    }
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        plan->outputs[i]->base->last_step = plan->steps.count;
}

static bool place(slot_list *live, qm_slot *slot, size_t step, size_t *end)
{
    size_t kept = 0;
    for (size_t i = 0; i < live->count; i++)
        if (live->items[i]->last_step >= step)
            live->items[kept++] = live->items[i];
    live->count = kept;

    size_t at = 0;
    for (slot->offset = 0; at < kept && live->items[at]->offset - slot->offset < room(slot); at++)
        slot->offset = live->items[at]->offset + room(live->items[at]);
    if (slot->offset + room(slot) > PTRDIFF_MAX / 2 || !QM_PUSH(*live, slot))
        return false;
    memmove(live->items + at + 1, live->items + at, (kept - at) * sizeof *live->items);
    live->items[at] = slot;
    *end = QM_MAX(*end, slot->offset + room(slot));
    return true;
}

qm_status qm_plan_memory(qm_plan *plan)
{
    find_lifetimes(plan);
    slot_list live = {0};
    bool placed = true;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const qm_step *step = plan->steps.items[s];
        for (size_t i = 0; placed && i < step->out_count; i++)
            placed = !needs_room(step->out[i]) || place(&live, step->out[i], s, &plan->slot_bytes);
    }
    free(live.items);

    qm_runtime *runtime = &plan->runtime;
    const size_t scratch_bytes = runtime->scratch_stride * qm_threads_count(runtime->threads);
    plan->memory =
        placed ? qm_alloc_aligned(plan->slot_bytes + plan->shared_bytes + scratch_bytes) : NULL;
    if (!plan->memory)
        return QM_FAIL(runtime->err, QM_ERR_NOMEM, "out of memory for %zu bytes of tensors",
                       plan->slot_bytes);
    runtime->shared_scratch = plan->memory + plan->slot_bytes;
    runtime->scratch = runtime->shared_scratch + plan->shared_bytes;
    /* Products read the padding at the end of a patch, though its weights are zero. */
    memset(runtime->scratch, 0, scratch_bytes);
    for (size_t s = 0; s < plan->steps.count; s++) {
        const qm_step *step = plan->steps.items[s];
        for (size_t i = 0; i < step->out_count; i++)
            if (needs_room(step->out[i]))
                step->out[i]->tensor.data = plan->memory + step->out[i]->offset;
    }
    return QM_OK;
}
